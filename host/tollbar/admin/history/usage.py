"""Who used what. It is read from hourly totals, so pruning changes none of it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from tollbar.admin.context import Section, moment
from tollbar.admin.history.receipts import seconds
from tollbar.admin.history.visibility import in_sight, shown_name
from tollbar.errors import InvalidRequest
from tollbar.store.base import Where
from tollbar.store.usage import HOUR_SECONDS, sum_usage

GROUPINGS = ("user", "agent", "client", "package", "tool", "day")
_COLUMNS = {"user": "user_name", "agent": "agent_name", "client": "client", "day": "hour / 24"}


class UsageRow(Struct, frozen=True, kw_only=True):
    """It has the fields by which it was grouped."""

    user: str | UnsetType = UNSET
    agent: str | UnsetType | None = UNSET
    client: str | UnsetType | None = UNSET
    package: str | UnsetType = UNSET
    tool: str | UnsetType = UNSET
    day: date | UnsetType = UNSET
    calls: int
    """Those that ran, failures included."""
    cost: int
    failures: int
    denials: int


class Usage(Section):
    def __call__(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        by: Sequence[str] = ("user",),
    ) -> Sequence[UsageRow]:
        """By day, and otherwise the heaviest first. The period is widened to whole hours."""
        by = list(dict.fromkeys([by] if isinstance(by, str) else by))
        if not by or not set(by) <= set(GROUPINGS):
            raise InvalidRequest(f"`by` is one or more of {', '.join(GROUPINGS)}.")
        first = None if since is None else int(seconds(since) // HOUR_SECONDS)
        last = None if until is None else int(-(-seconds(until) // HOUR_SECONDS))
        with self._context.read() as tx:
            groups = [Where(_COLUMNS[key]) if key in _COLUMNS else shown_name(tx) for key in by]
            rows = sum_usage(tx.db, in_sight(tx).between("hour", first, last), groups)
        totals: defaultdict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * 4)
        for row in rows:
            total = totals[tuple(map(_value, by, row))]
            total[:] = map(sum, zip(total, row[-4:], strict=True))
        found = [
            UsageRow(
                **dict(zip(by, key, strict=True)),
                calls=n[0],
                cost=n[1],
                failures=n[2],
                denials=n[3],
            )
            for key, n in sorted(totals.items(), key=repr)
        ]
        return sorted(found, key=lambda row: (str(row.day), -row.cost, -row.calls))


def _value(grouping: str, stored: Any) -> Any:
    if grouping == "day":
        return moment(stored * 24 * HOUR_SECONDS).date()
    return stored.partition("_")[0] if grouping == "package" else stored or None
