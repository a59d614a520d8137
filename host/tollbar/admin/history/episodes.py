"""Episodes: what was spent in them, by which grants, and when."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from msgspec import Struct, structs

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.budgets import LiveSession, live_sessions
from tollbar.admin.history.paging import LARGEST_PAGE, check_limit, cursor_at, past
from tollbar.admin.history.receipts import between
from tollbar.admin.history.usage import Usage, read_usage
from tollbar.admin.history.visibility import Where, audits, find_episode, in_sight
from tollbar.errors import InvalidRequest
from tollbar.store import chain, marks
from tollbar.store.base import Row
from tollbar.store.chain import Verification
from tollbar.store.meters import DAY_SECONDS
from tollbar.store.receipts import SELECT_BRIEF, Status, receipt_from

WIDTHS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, DAY_SECONDS)
"""The seconds that a bucket may span, short of several days."""
_SELECT = "SELECT id, created_at, head, log_length FROM episodes"


class EpisodeInfo(Struct, frozen=True, kw_only=True, rename="camel"):
    """Its figures count only the calls whose receipts the caller may see."""

    id: str
    created_at: datetime
    calls: int
    """The receipts that are kept, denied ones too."""
    spend: int
    """Pruning does not lower it."""
    last_call_at: datetime | None
    head: str | None
    log_length: int


class EpisodePage(Struct, frozen=True):
    episodes: Sequence[EpisodeInfo]
    next: str | None


class SurfaceUse(Struct, frozen=True):
    kind: str
    name: str
    calls: int
    spend: int


class Episode(EpisodeInfo, frozen=True, kw_only=True):
    statuses: dict[str, int]
    surfaces: Sequence[SurfaceUse]
    """The costliest first."""
    sessions: Sequence[LiveSession]


class Bucket(Struct, frozen=True):
    at: datetime
    calls: int
    denied: int
    spend: int


class SpendChart(Struct, frozen=True, rename="camel"):
    bucket_seconds: int
    buckets: Sequence[Bucket]
    """From the first kept receipt to the last, without gaps."""


class Episodes(Section):
    def list(self, *, search: str = "", limit: int = 100, cursor: str | None = None) -> EpisodePage:
        """Newest first. `search` is a part of the id, in any letter case."""
        check_limit(limit)
        with self._context.read() as tx:
            where = past(Where("project = ?", [tx.project.id]), "created_at", cursor)
            if not audits(tx):
                where = where.also("id = ?", find_episode(tx, None))
            if search:
                part = search.lower() if search.isprintable() else " "
                where = where.also("REPLACE(LOWER(id), ?, '') != LOWER(id)", part)
            query = f"{_SELECT} WHERE {where.sql} ORDER BY created_at DESC, id DESC LIMIT ?"
            rows = tx.db.rows(query, *where.parameters, limit + 1)
            page = rows[:limit]
            last = cursor_at(page[-1][1], page[-1][0]) if len(rows) > limit else None
            return EpisodePage(self._summaries(tx, page) if page else [], last)

    def get(self, id: str) -> Episode:
        with self._context.read() as tx:
            (row,) = tx.db.rows(f"{_SELECT} WHERE id = ?", find_episode(tx, id))
            where = in_sight(self._context.gate, tx).also("episode = ?", id)
            usage = read_usage(tx, where)
            last = max((use.last for use in usage if use.last is not None), default=None)
            calls, spend = sum(use.calls for use in usage), sum(use.spend for use in usage)
            return Episode(
                **structs.asdict(_summary(row, calls, spend, last)),
                statuses=self._statuses(tx, where, usage),
                surfaces=_by_surface(usage),
                sessions=live_sessions(self._context.gate, tx, id, usage),
            )

    def spend(
        self,
        id: str,
        *,
        buckets: int = 60,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> SpendChart:
        """Spend over time, in at most `buckets` spans of a round length."""
        if not 2 <= buckets <= LARGEST_PAGE:
            raise InvalidRequest(f"`buckets` is a whole number from 2 to {LARGEST_PAGE}.")
        with self._context.read() as tx:
            where = in_sight(self._context.gate, tx).also("episode = ?", find_episode(tx, id))
            where = between(where, since, until)
            edge = f"SELECT started_at FROM receipts WHERE {where.sql} ORDER BY started_at"
            first = tx.db.value(f"{edge} LIMIT 1", *where.parameters)
            if first is None:
                return SpendChart(WIDTHS[0], [])
            last = tx.db.value(f"{edge} DESC LIMIT 1", *where.parameters)
            width = _width(first, last, buckets)
            # The databases share no FLOOR, and one truncates a cast where the other rounds it.
            whole = "CAST(started_at AS BIGINT)"
            rows = tx.db.rows(
                f"SELECT ({whole} - CASE WHEN {whole} > started_at THEN 1 ELSE 0 END) / {width}, "
                "COUNT(*), COUNT(CASE WHEN status = 'denied' THEN 1 END), SUM(cost) "
                f"FROM receipts WHERE {where.sql} GROUP BY 1",
                *where.parameters,
            )
        found = {number: (calls, denied, int(cost)) for number, calls, denied, cost in rows}
        numbers = range(min(found), max(found) + 1)
        return SpendChart(
            width, [Bucket(moment(n * width), *found.get(n, (0, 0, 0))) for n in numbers]
        )

    def verify(self, id: str, *, head: str | None = None) -> Verification:
        """Recompute the log's chain. It must also hold `head`, a ref that you noted earlier."""
        with self._context.read() as tx:
            return chain.verify(tx.db, find_episode(tx, id), head)

    def _summaries(self, tx: Transaction, rows: Sequence[Row]) -> Sequence[EpisodeInfo]:
        ids = [row[0] for row in rows]
        where = in_sight(self._context.gate, tx).also(f"episode IN ({marks(ids)})", *ids)
        rest = f"WHERE {where.sql} GROUP BY episode"
        query = f"SELECT episode, COUNT(*), SUM(cost), MAX(started_at) FROM receipts {rest}"
        kept = {row[0]: row[1:] for row in tx.db.rows(query, *where.parameters)}
        query = f"SELECT episode, SUM(cost) FROM pruned_spend {rest}"
        pruned: dict[str, int] = dict(tx.db.rows(query, *where.parameters))
        summaries = []
        for row in rows:
            calls, spend, last = kept.get(row[0], (0, 0, None))
            summaries.append(_summary(row, calls, int(spend + pruned.get(row[0], 0)), last))
        return summaries

    def _statuses(self, tx: Transaction, where: Where, usage: Sequence[Usage]) -> dict[str, int]:
        statuses = {s: sum(u.calls for u in usage if u.status == s) for s in get_args(Status)}
        if statuses["running"]:
            statuses["running"] = 0
            now, live = time.time(), self._context.live_workers(tx)
            query = f"{SELECT_BRIEF} WHERE status = 'running' AND {where.sql}"
            for row in tx.db.rows(query, *where.parameters):
                statuses[receipt_from(row).status_at(now, live)] += 1
        return statuses


def _summary(row: Row, calls: int, spend: int, last_call: float | None) -> EpisodeInfo:
    id, created_at, head, log_length = row
    return EpisodeInfo(
        id=id,
        created_at=moment(created_at),
        calls=calls,
        spend=spend,
        last_call_at=None if last_call is None else moment(last_call),
        head=head,
        log_length=log_length,
    )


def _by_surface(usage: Sequence[Usage]) -> Sequence[SurfaceUse]:
    calls: Counter[tuple[str, str]] = Counter()
    spend: Counter[tuple[str, str]] = Counter()
    for use in usage:
        calls[use.kind, use.surface] += use.calls
        spend[use.kind, use.surface] += use.spend
    order = sorted(spend, key=lambda key: (-spend[key], -calls[key], key))
    return [SurfaceUse(*key, calls[key], spend[key]) for key in order]


def _width(first: float, last: float, buckets: int) -> int:
    for width in WIDTHS:
        if last // width - first // width < buckets:
            return width
    return DAY_SECONDS * int((last - first) // (DAY_SECONDS * (buckets - 1)) + 1)
