"""Episodes: what was spent in them, by which grants, and when."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from msgspec import Struct, structs

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.budgets import LiveSession, live_sessions
from tollbar.admin.history.paging import LARGEST_PAGE, check_limit, cursor_at, past
from tollbar.admin.history.receipts import between
from tollbar.admin.history.visibility import (
    audits,
    episodes_in_sight,
    find_episode,
    in_episode,
    in_sight,
    shown_name,
)
from tollbar.errors import InvalidRequest
from tollbar.store import chain
from tollbar.store.base import Row, Where
from tollbar.store.chain import Verification
from tollbar.store.history import (
    count_receipts,
    first_and_last,
    newest_episodes,
    newest_receipts,
    spend_by_span,
)
from tollbar.store.meters import DAY_SECONDS
from tollbar.store.receipts import Status
from tollbar.store.usage import sum_usage

WIDTHS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, DAY_SECONDS)
"""The seconds that a bucket may span, short of several days."""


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
    counted_calls: int = 0
    """With those that were pruned, and the repeated denials that left no receipt."""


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
            where = past(episodes_in_sight(tx), "created_at", cursor)
            if search:
                part = search.lower() if search.isprintable() else " "
                where = where.also("REPLACE(LOWER(id), ?, '') != LOWER(id)", part)
            rows = newest_episodes(tx.db, where, limit + 1)
            page = rows[:limit]
            last = cursor_at(page[-1][1], page[-1][0]) if len(rows) > limit else None
            return EpisodePage(self._summaries(tx, page) if page else [], last)

    def get(self, id: str) -> Episode:
        with self._context.read() as tx:
            where, name = in_episode(tx, id), shown_name(tx)
            (row,) = newest_episodes(tx.db, Where("id = ?", [id]), 1)
            kept, used = count_receipts(tx.db, where, name), sum_usage(tx.db, where, [name, _KIND])
            return Episode(
                **structs.asdict(_summary(row, kept, used)),
                statuses=self._statuses(tx, where, kept),
                surfaces=_by_surface(kept, used),
                sessions=live_sessions(tx, id),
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
            where = between(in_episode(tx, id), since, until)
            if (edges := first_and_last(tx.db, where)) is None:
                return SpendChart(WIDTHS[0], [])
            width = _width(*edges, buckets)
            rows = spend_by_span(tx.db, where, width)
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
        where = Where() if audits(tx) else in_sight(tx)
        where, episode = where.among("episode", [row[0] for row in rows]), Where("episode")
        kept, used = defaultdict(list), defaultdict(list)
        for each in count_receipts(tx.db, where, episode):
            kept[each[0]].append(each)
        for each in sum_usage(tx.db, where, [episode, _KIND]):
            used[each[0]].append(each)
        return [_summary(row, kept[row[0]], used[row[0]]) for row in rows]

    def _statuses(self, tx: Transaction, where: Where, kept: Sequence[Row]) -> dict[str, int]:
        statuses = {s: sum(row[3] for row in kept if row[2] == s) for s in get_args(Status)}
        if statuses["running"]:
            statuses["running"] = 0
            now, live = time.time(), self._context.live_workers(tx)
            for receipt in newest_receipts(tx.db, where.also("status = 'running'")):
                statuses[receipt.status_at(now, live)] += 1
        return statuses


_KIND = Where("kind")


def _summary(row: Row, kept: Sequence[Row], used: Sequence[Row]) -> EpisodeInfo:
    """`kept` is from `count_receipts`, and `used` from `sum_usage` with two groups."""
    id, created_at, head, log_length = row
    last_call = max((last for *_, last in kept), default=None)
    return EpisodeInfo(
        id=id,
        created_at=moment(created_at),
        calls=sum(count for *_, count, _ in kept),
        spend=sum(cost for *_, cost, _, _ in used),
        last_call_at=None if last_call is None else moment(last_call),
        head=head,
        log_length=log_length,
        counted_calls=sum(calls + denials for _, _, calls, _, _, denials in used),
    )


def _by_surface(kept: Sequence[Row], used: Sequence[Row]) -> Sequence[SurfaceUse]:
    calls: Counter[tuple[str, str]] = Counter()
    for name, kind, _, count, _ in kept:
        calls[kind, name] += count
    spend = {(kind, name): cost for name, kind, _, cost, _, _ in used if cost or calls[kind, name]}
    order = sorted(spend, key=lambda key: (-spend[key], -calls[key], key))
    return [SurfaceUse(*key, calls[key], spend[key]) for key in order]


def _width(first: float, last: float, buckets: int) -> int:
    for width in WIDTHS:
        if last // width - first // width < buckets:
            return width
    return DAY_SECONDS * int((last - first) // (DAY_SECONDS * (buckets - 1)) + 1)
