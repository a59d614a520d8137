"""What never ran is never charged, and what ran is never lost."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.helpers import ledgers, mcp
from tests.helpers.packages import make_package
from tests.helpers.processes import wait_for
from tests.helpers.shop import call
from tollbar.ledger import denials

CODE = """
import asyncio, threading
release, fail_once = threading.Event(), []

@lifespan
async def state():
    if fail_once:
        raise RuntimeError(fail_once.pop())
    yield

@tool(requires=["p.use"], timeout=0.2)
def hang() -> None:
    release.wait(30)

@tool(requires=["p.use"], timeout=0.5)
def quick(ctx: Context) -> str:
    return "done"

@tool(requires=["p.use"], timeout=0.05)
async def slow() -> None:
    await asyncio.sleep(30)

@tool(requires=["p.use"])
async def outer(ctx: Context) -> None:
    await ctx.call("p_slow")
"""


@pytest.fixture
def package(tmp_path):
    module = make_package(tmp_path, "p", CODE)
    yield module
    module.release.set()


def test_a_call_that_gets_no_thread_is_free_and_can_be_retried(start, package, caplog):
    running = start(package, config={"limits": {"package-threads": 2}})
    for user in ("a", "b"):
        assert call(running.acting_as(user=user), "p_hang").status_code == 504
    client = running.acting_as(episode="other")
    assert call(client, "p_quick", "t").status_code == 503
    assert running.admin.receipts.list(episode="other").receipts == []
    assert "stuck" in caplog.text
    wait_for(lambda: any("stuck" in (each.notice or "") for each in running.admin.packages.list()))
    package.release.set()
    wait_for(lambda: call(client, "p_quick", "t").json().get("result") == "done")


def test_a_lifespan_that_fails_once_costs_nothing(start, package):
    running = start(package)
    running.admin.projects.create("lab", owner="owner")
    package.fail_once.append("down")
    client = running.acting_as("owner", "*=*:1", project="lab")
    assert call(client, "p_quick", "t").status_code == 503
    wait_for(lambda: call(client, "p_quick", "t").status_code == 200)


def test_a_nested_timeout_leaves_its_parent_indeterminate(start, package):
    running = start(package)
    call(running.acting_as(), "p_outer")
    assert [each.status for each in running.admin.receipts.list().receipts] == ["indeterminate"] * 2


def test_a_task_id_outside_ascii_replays_at_another_door(start, tmp_path):
    shop = ledgers.shop(tmp_path)
    client = start(shop).acting_as()
    client.post("/v1/tools/shop_buy", json={}, headers={"Idempotency-Key": "café-1".encode()})
    assert not mcp.call(client, "shop_buy", task_id="café-1")["isError"]
    assert len(shop.ran) == 1


def test_a_denial_stays_on_record_when_its_task_id_runs(start, package):
    running = start(package)
    for budget in (0, 1):
        call(running.acting_as("owner", f"*=*:{budget}"), "p_quick", "t")
    assert {each.status for each in running.admin.receipts.list().receipts} == {
        "denied",
        "completed",
    }


def test_repeated_denials_are_only_counted(start, package, monkeypatch):
    monkeypatch.setattr(denials, "BURST", 5)
    running = start(package)
    client = running.acting_as("owner", "*=*:0")
    assert {call(client, "p_quick").status_code for _ in range(40)} == {403}
    assert len(running.admin.receipts.list().receipts) < 20
    assert running.admin.episodes.get("work").denials == 40


def test_a_cost_has_a_limit_at_load(start, tmp_path):
    code = "@tool(requires=['p.use'], cost=2**62)\ndef dear() -> None: ..."
    listed = start(make_package(tmp_path, "p", code)).admin.packages.list()
    assert "cost" in next(each for each in listed if each.id == "p").faults[0].cause


def test_a_call_that_waits_for_a_locked_store_does_not_stall_the_loop(start, tmp_path):
    shop, file = ledgers.shop(tmp_path), tmp_path / "locked.db"
    running = start(shop, db=file)
    client = running.acting_as()
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = pool.submit(ledgers.call, client, "buy", item="tea")
        wait_for(running.host._store._writing.locked)
        assert "shop_buy" in mcp.tool_names(client)
        assert (waiting.done(), shop.ran) == (False, [])
        other.rollback()
        assert (waiting.result().status_code, shop.ran) == (200, ["tea"])


def test_an_outcome_outlasts_a_locked_store(start, tmp_path):
    shop, file = ledgers.shop(tmp_path), tmp_path / "locked.db"
    running = start(shop, db=file, config={"limits": {"store-seconds": 0.3}})
    client = running.acting_as()
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(file)) as other:
        waiting = pool.submit(ledgers.call, client, "wait", "t")
        wait_for(lambda: running.admin.receipts.list().receipts)
        other.execute("BEGIN IMMEDIATE")
        shop.release.set()
        assert waiting.result().status_code == 200
        assert ledgers.call(client, "buy").status_code == 503
        assert running.client().get("/v1/health").status_code == 503
    wait_for(lambda: ledgers.call(client, "wait", "t").status_code == 200)
    assert (shop.ran, running.client().get("/v1/health").status_code) == ([], 200)
