"""The ledger's rules, applied to one batch in one transaction."""

import time
from collections.abc import Sequence

from msgspec import Struct

from tollbar.errors import (
    BudgetExhausted,
    TaskConflict,
    TaskIndeterminate,
    TaskRunning,
    TollbarError,
)
from tollbar.gate import Caller
from tollbar.gate.grants import overspent
from tollbar.ledger.outcome import Outcome, keep, recall
from tollbar.store import Connection, Store
from tollbar.store.meters import Meter, read_meters, save_meters
from tollbar.store.receipts import Receipt, read_pruned, read_receipts, save_receipts

Verdict = Outcome | TollbarError | None
"""`None` lets the call run. An outcome is a replay or a denial; an error is a refused replay."""


class Charge(Struct, frozen=True):
    caller: Caller
    receipt: Receipt
    meters: set[str]
    veto: TollbarError | None = None


def charge_all(store: Store, db: Connection, charges: Sequence[Charge]) -> list[Verdict]:
    db.lock("episodes", {charge.receipt.episode for charge in charges})
    chosen = {charge.receipt.id for charge in charges if charge.receipt.chosen}
    earlier, pruned = read_receipts(db, chosen), read_pruned(db, chosen)
    meters = read_meters(db, {key for charge in charges for key in charge.meters})
    before, now = dict(meters), time.time()
    written: dict[str, Receipt] = {}
    verdicts: list[Verdict] = []
    for charge in charges:
        receipt = charge.receipt
        verdict: Verdict = None
        if receipt.id in pruned:
            verdict = TaskConflict("This task id was used before, and its receipt has been pruned.")
        elif first := written.get(receipt.id) or earlier.get(receipt.id):
            verdict = _replay(store, db, charge, first, now)
        if verdict is None:
            verdict = _spend(charge, meters, now)
            written[receipt.id] = receipt
        verdicts.append(verdict)
    save_meters(db, {key: meter for key, meter in meters.items() if meter is not before[key]})
    save_receipts(db, written.values())
    return verdicts


def _replay(store: Store, db: Connection, charge: Charge, first: Receipt, now: float) -> Verdict:
    again = charge.receipt
    same_call = (first.kind, first.surface, first.digest) == (
        again.kind,
        again.surface,
        again.digest,
    )
    if not (first.chosen and same_call and charge.caller.made(first)):
        return TaskConflict("This task id was used for another call: choose a new one.")
    status = first.status
    if status == "running":
        status = first.status_at(now, {again.worker} | store.live_workers(db))
    if status == "running":
        return TaskRunning("This task is still running: send it again later for its result.")
    if status == "indeterminate":
        return TaskIndeterminate(
            "This task is indeterminate: it began, but timed out or its host died. It is never "
            "run again: check whether it took effect, then use a new task id."
        )
    return None if status == "denied" else recall(first)


def _spend(charge: Charge, meters: dict[str, Meter], now: float) -> Outcome | None:
    receipt = charge.receipt
    refusal = charge.veto or _overspend(charge, meters, now)
    if refusal is None:
        for key in charge.meters:
            meters[key] = meters[key].plus(receipt.cost, now)
        return None
    denial = Outcome(receipt.id, "denied", error=refusal)
    receipt.cost = 0
    conclude(receipt, denial, now)
    return denial


def _overspend(charge: Charge, meters: dict[str, Meter], now: float) -> BudgetExhausted | None:
    cost = charge.receipt.cost
    for grant, spend in overspent(charge.caller.credential, charge.meters, meters, cost, now):
        remedy = "wait for midnight UTC" if grant.daily else "ask for a larger budget"
        return BudgetExhausted(
            f"denied:budget: the grant {grant} has a budget of {grant.budget} and a spend of "
            f"{spend}, and this call costs {cost}. Do not retry: {remedy}."
        )
    return None


def conclude(receipt: Receipt, outcome: Outcome, now: float) -> None:
    receipt.status = outcome.status
    receipt.finished_at = now
    receipt.error = type(outcome.error).__name__ if outcome.error else None
    receipt.answer = keep(outcome) if receipt.chosen else None
