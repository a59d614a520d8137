"""The ledger's rules, applied to one batch in one transaction."""

import math
import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from tollbar.errors import BudgetExhausted, TaskConflict, TaskIndeterminate, TaskRunning
from tollbar.gate import Caller
from tollbar.gate.grants import Limit, capped_member, overspent
from tollbar.ledger.conditions import Charging, Condition
from tollbar.ledger.denials import DenialRate
from tollbar.ledger.outcome import Outcome, conclude, recall
from tollbar.settings import Settings
from tollbar.store import Store
from tollbar.store.base import Connection
from tollbar.store.charges import lock_spenders, read_standing
from tollbar.store.events import Event, announce
from tollbar.store.meters import period_end, period_numbers, save_meters
from tollbar.store.receipts import (
    Receipt,
    delete_receipt,
    finish_receipts,
    save_receipts,
    set_aside,
)
from tollbar.store.usage import count_usage, ends_in_usage
from tollbar_sdk.errors import TollbarError

Verdict = Outcome | TollbarError | None
"""`None` lets the call run. An outcome is a replay or a denial; an error leaves no receipt."""


class Charge(Struct):
    caller: Caller
    receipt: Receipt
    meters: set[str]
    limits: Sequence[Limit]
    refusal: TollbarError | None = None
    """A policy's."""
    conditions: Sequence[Condition] = ()
    unready: TollbarError | None = None
    """Why the call cannot run now. It is here only in case its task id has an earlier answer."""
    periods: Mapping[str, int] | None = None
    """Once it is charged: the periods whose spend it added to."""


class Batch:
    def __init__(
        self, store: Store, settings: Settings, db: Connection, denials: DenialRate
    ) -> None:
        self._settings = settings
        self._store = store
        self._db = db
        self._denials = denials
        self._judged: list[Receipt] = []
        self._new: dict[str, Receipt] = {}
        self._refunded: list[Receipt] = []
        self._changed_meters: set[str] = set()
        self._reads: dict[Hashable, Any] = {}
        self._now = time.time()

    def apply(
        self, charges: Sequence[Charge], finished: Sequence[Receipt], refunds: Sequence[Charge]
    ) -> list[Verdict]:
        db, metered = self._db, [*charges, *refunds]
        ended = list(filter(ends_in_usage, finished))
        self._lock(metered, ended)
        finish_receipts(db, finished)
        for charge in charges:
            for condition in charge.conditions:
                condition.send_queries(self._charging(charge))
        keys = {key for charge in metered for key in charge.meters}
        ids = {charge.receipt.id for charge in charges if charge.receipt.chosen}
        ids |= {charge.receipt.id for charge in refunds}
        self._meters, self._earlier, self._pruned = read_standing(db, keys, ids)
        self._now = time.time()  # Again, since the locks may have taken a while.
        self._periods = period_numbers(int(self._now))
        for charge in refunds:
            self._refund(charge)
        verdicts = [self._replay(c) or c.unready or self._judge(c) for c in charges]
        save_meters(db, {key: self._meters[key] for key in self._changed_meters})
        save_receipts(db, self._new.values())
        count_usage(db, self._judged, ended, self._refunded)
        return verdicts

    def _lock(self, charges: Sequence[Charge], ended: Sequence[Receipt]) -> None:
        members, episodes = set(), {receipt.episode for receipt in ended}
        for charge in charges:
            episodes.add(charge.receipt.episode)
            if member := capped_member(charge.caller.credential, charge.caller.index.project):
                members.add(member.id)
        lock_spenders(self._db, members, episodes)

    def _refund(self, charge: Charge) -> None:
        """Only while the store holds this very charge, since a commit in doubt is repeated."""
        denial = charge.receipt
        charged = self._earlier.get(denial.id)
        if not charged or (charged.status, charged.started_at) != ("running", denial.started_at):
            return
        for key in charge.meters:
            self._meters[key].refund(charged.cost, charge.periods or {})
        self._changed_meters |= charge.meters
        for condition in charge.conditions:
            condition.undo(self._db, charged)
        self._refunded.append(self._earlier.pop(denial.id))
        delete_receipt(self._db, denial.id)
        self._record_denial(charge)

    def _replay(self, charge: Charge) -> Verdict:
        again = charge.receipt
        if again.id in self._pruned:
            return TaskConflict("This task id was used before, and its receipt has been pruned.")
        if (first := self._new.get(again.id) or self._earlier.get(again.id)) is None:
            return None
        same = (first.kind, first.surface, first.digest) == (
            again.kind,
            again.surface,
            again.digest,
        )
        if not (first.chosen and same and charge.caller.made(first)):
            return TaskConflict("This task id was used for another call: choose a new one.")
        status = first.status
        if status == "running":
            status = first.status_at(self._now, {again.worker} | self._store.live_workers(self._db))
        if status == "running":
            return TaskRunning("This task is still running: send it again later for its result.")
        if status == "indeterminate":
            return TaskIndeterminate(
                "This task is indeterminate: it began, but timed out or its host died. It is never "
                "run again: check whether it took effect, then use a new task id."
            )
        return None if status == "denied" else recall(first)

    def _judge(self, charge: Charge) -> Outcome | None:
        receipt = charge.receipt
        refusal = charge.refusal or self._overspend(charge) or self._unmet(charge)
        self._judged.append(receipt)
        if refusal:
            denial = Outcome(receipt.id, "denied", error=refusal)
            conclude(receipt, denial, self._now)
            self._record_denial(charge)
            return denial
        for key in charge.meters:
            self._meters[key].add(receipt.cost, self._periods)
        self._changed_meters |= charge.meters
        charge.periods = self._periods
        self._record(receipt)
        return None

    def _unmet(self, charge: Charge) -> TollbarError | None:
        for condition in charge.conditions:
            if refusal := condition.refusal(self._charging(charge)):
                return refusal
        return None

    def _charging(self, charge: Charge) -> Charging:
        return Charging(self._db, self._now, charge.receipt, self._judged, self._reads)

    def _record_denial(self, charge: Charge) -> None:
        if self._denials.admits(charge.caller.root_credential, charge.receipt.surface):
            self._record(charge.receipt)

    def _record(self, receipt: Receipt) -> None:
        """Any receipt that has this id already is a denial, which stays on record under another."""
        if denial := self._new.pop(receipt.id, None):
            save_receipts(self._db, [denial])
        if denial := denial or self._earlier.pop(receipt.id, None):
            set_aside(self._db, denial)
        self._new[receipt.id] = receipt

    def _overspend(self, charge: Charge) -> BudgetExhausted | None:
        cost, now = charge.receipt.cost, self._now

        def room_at(limit: Limit) -> float:
            grant = limit.grant
            fits = cost <= (grant.budget or 0)
            return period_end(grant.period, now) if grant.period and fits else math.inf

        spent = overspent(charge.limits, self._meters, cost, now)
        if (worst := max(spent, key=lambda each: room_at(each[0]), default=None)) is None:
            return None
        limit, spend = worst
        remedy, wait = "Do not retry: ask for a larger budget", None
        if (when := room_at(limit)) < math.inf:
            wait = math.ceil(when - now)
            moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))
            remedy = f"Do not retry before {moment}, in {wait} s, when there is room again"
        error = BudgetExhausted(
            f"denied:budget: the {'allowance' if limit.allowance else 'grant'} {limit.grant} has a "
            f"budget of {limit.grant.budget} and a spend of {spend}, and this call costs {cost}. "
            f"{remedy}."
        )
        error.retry_after = wait
        if self._settings.webhooks:
            self._announce_spent(charge.receipt, limit)
        return error

    def _announce_spent(self, receipt: Receipt, limit: Limit) -> None:
        """Once for each budget and period, and at most hourly."""
        period = "hour" if limit.grant.period == "minute" else limit.grant.period
        text = f"{receipt.agent_name or receipt.user_name} has spent the budget {limit.grant}."
        data = {"user": receipt.user_name, "agent": receipt.agent_name or ""}
        data |= {"episode": receipt.episode, "grant": str(limit.grant)}
        once = f"{limit.key} {limit.grant} {self._periods.get(period or '')}"
        announce(self._db, self._settings, Event("budget.spent", receipt.project, text, data), once)
