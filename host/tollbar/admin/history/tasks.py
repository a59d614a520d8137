"""A caller's own calls that have a chosen task id. Auditing shows no more of them."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import Section, Transaction
from tollbar.admin.history.paging import cursor_at, past
from tollbar.admin.history.receipts import seconds
from tollbar.admin.history.visibility import Where, in_sight, owns
from tollbar.store import marks
from tollbar.store.receipts import SELECT_BRIEF, Receipt, Status, read_receipts, receipt_from

_CHANGED = "COALESCE(finished_at, started_at)"


class TaskPage(Struct, frozen=True):
    receipts: Sequence[Receipt]
    next: str | None
    total: int


class Tasks(Section):
    """Each receipt has its status as it stands now."""

    def get(self, invocation_id: str) -> Receipt | None:
        with self._context.read() as tx:
            receipt = read_receipts(tx.db, [invocation_id]).get(invocation_id)
            if receipt is None or not (receipt.chosen and owns(self._context.gate, tx, receipt)):
                return None
            receipt.status = receipt.status_at(time.time(), self._context.live_workers(tx))
            return receipt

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
            where = in_sight(self._context.gate, tx, own=True).also("chosen = 1")
            if context is not None:
                where = where.also("COALESCE(context, episode) = ?", context)
            if since is not None:
                where = where.also(f"{_CHANGED} >= ?", seconds(since))
            running = self._running(tx, where)
            where = _in_statuses(where, statuses, running)
            count = f"SELECT COUNT(*) FROM receipts WHERE {where.sql}"
            total, rest = tx.db.value(count, *where.parameters), past(where, _CHANGED, cursor)
            query = f"{SELECT_BRIEF} WHERE {rest.sql} ORDER BY {_CHANGED} DESC, id DESC LIMIT ?"
            rows = tx.db.rows(query, *rest.parameters, limit + 1)
            page, room = [], self._context.registry.settings.limits.result_bytes
            for receipt in map(receipt_from, rows[:limit]):
                if receipt.error or answers:
                    receipt = read_receipts(tx.db, [receipt.id])[receipt.id]
                if receipt.status == "running" and receipt.id not in running:
                    receipt.status = "indeterminate"
                page.append(receipt)
                if (room := room - len(receipt.answer or "")) <= 0:
                    break
        more = len(rows) > len(page)
        return TaskPage(page, cursor_at(changed_at(page[-1]), page[-1].id) if more else None, total)

    def _running(self, tx: Transaction, where: Where) -> Sequence[str]:
        query = f"{SELECT_BRIEF} WHERE status = 'running' AND {where.sql}"
        now, live = time.time(), self._context.live_workers(tx)
        receipts = map(receipt_from, tx.db.rows(query, *where.parameters))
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
