from tests.support.packages import make_package
from tests.support.shop import call
from tollbar.ledger import ledger

FAN = """
import asyncio

@tool
async def leaf() -> None: ...

@tool
async def out(ctx: Context) -> None:
    await asyncio.gather(*(ctx.call("fan_leaf") for _ in range(20)))
"""


def test_calls_that_queue_together_share_a_transaction(start, tmp_path, monkeypatch):
    batches, charge_all = [], ledger.charge_all

    def counting(store, db, charges):
        batches.append(len(charges))
        return charge_all(store, db, charges)

    monkeypatch.setattr(ledger, "charge_all", counting)
    # On PostgreSQL the calls would reach the queue as their look-ups end, one by one.
    running = start(make_package(tmp_path, "fan", FAN), db=tmp_path / "tollbar.db")
    assert call(running.acting_as("owner"), "fan_out").status_code == 200
    assert batches == [1, 20]
