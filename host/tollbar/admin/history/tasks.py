"""A caller's own calls that have a chosen task id. Auditing shows no more of them."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import Section, Transaction
from tollbar.admin.history.paging import cursor_at, past
from tollbar.admin.history.receipts import seconds
from tollbar.admin.history.visibility import made_by
from tollbar.packages.surfaces import Tool, Workflow
from tollbar.store import marks
from tollbar.store.base import Where
from tollbar.store.history import CHANGED, count_receipts, newest_receipts
from tollbar.store.receipts import Receipt, Status, read_receipts


class TaskPage(Struct, frozen=True):
    receipts: Sequence[Receipt]
    next: str | None
    total: int


class Tasks(Section):
    """Each receipt has its status as it stands now."""

    def list(
        self,
        *,
        statuses: Collection[Status],
        context: str | None,
        since: datetime | None,
        answers: bool,
        limit: int,
        cursor: str | None,
    ) -> TaskPage:
        """The last changed first. A page with `answers` ends once it holds `result-bytes`."""
        with self._context.read() as tx:
            where = self._own(tx).also("chosen = 1")
            if context is not None:
                where = where.also("COALESCE(context, episode) = ?", context)
            if since is not None:
                where = where.also(f"{CHANGED} >= ?", seconds(since))
            running = self._running(tx, where)
            where = _in_statuses(where, statuses, running)
            total = sum(row[3] for row in count_receipts(tx.db, where, Where("chosen")))
            rows = newest_receipts(tx.db, past(where, CHANGED, cursor), limit + 1, by=CHANGED)
            page, room = [], self._context.registry.settings.limits.result_bytes
            for receipt in rows[:limit]:
                if receipt.error or answers:
                    receipt = read_receipts(tx.db, [receipt.id])[receipt.id]
                if receipt.status == "running" and receipt.id not in running:
                    receipt.status = "indeterminate"
                page.append(receipt)
                if (room := room - len(receipt.answer or "")) <= 0:
                    break
        more = len(rows) > len(page)
        return TaskPage(page, cursor_at(changed_at(page[-1]), page[-1].id) if more else None, total)

    def _own(self, tx: Transaction) -> Where:
        """`reads_answer`, as a condition."""
        assert tx.caller
        gate = self._context.gate
        either = [
            Where("kind = ?", [kind.kind]).among(
                "surface", [s.name for s in gate.list(tx.caller, kind)]
            )
            for kind in (Tool, Workflow)
        ]
        sql = " OR ".join(each.sql for each in either)
        return made_by(tx.caller).also(f"({sql})", *(p for e in either for p in e.parameters))

    def _running(self, tx: Transaction, where: Where) -> Sequence[str]:
        now, live = time.time(), self._context.live_workers(tx)
        receipts = newest_receipts(tx.db, where.also("status = 'running'"))
        return [each.id for each in receipts if each.status_at(now, live) == "running"]


def changed_at(receipt: Receipt) -> float:
    return receipt.started_at if receipt.finished_at is None else receipt.finished_at


def _in_statuses(where: Where, statuses: Collection[Status], running: Sequence[str]) -> Where:
    # The empty strings match nothing, and keep each list from being empty.
    ids, wanted = ["", *running], ["", *statuses]
    now = (
        f"CASE WHEN status = 'running' AND id NOT IN ({marks(ids)}) "
        "THEN 'indeterminate' ELSE status END"
    )
    return where.also(f"{now} IN ({marks(wanted)})", *ids, *wanted)
