"""Calls and cost by the hour. The ledger keeps them with each charge, and pruning leaves them."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from tollbar.store.base import Connection, Row, Where
from tollbar.store.history import Sight
from tollbar.store.receipts import Receipt


class Totals(Struct):
    calls: int = 0
    """Those that ran, failures included."""
    cost: int = 0
    failures: int = 0
    denials: int = 0

    def add(self, other: "Totals") -> None:
        self.calls += other.calls
        self.cost += other.cost
        self.failures += other.failures
        self.denials += other.denials


HOUR_SECONDS = 3600
BRIEF_SECONDS = 1
"""A call that takes no longer is dated by its start, which saves a statement at its end."""
_GROUPINGS = {
    "episode": "episode",
    "kind": "kind",
    "user": "user_name",
    "agent": "agent_name",
    "client": "client",
    "day": "hour / 24",
}
_KEY = "episode, hour, holder, lineage, kind, surface, private, client"
_COUNTS = Totals.__struct_fields__
_ADD = (
    f"INSERT INTO usage ({_KEY}, project, user_name, agent_name, {', '.join(_COUNTS)}, last_at) "
    f"VALUES {{values}} ON CONFLICT ({_KEY}) DO UPDATE SET last_at = "
    "CASE WHEN excluded.last_at > usage.last_at THEN excluded.last_at ELSE usage.last_at END, "
    + ", ".join(f"{count} = usage.{count} + excluded.{count}" for count in _COUNTS)
)


def ends_in_usage(receipt: Receipt) -> bool:
    """Whether the end of this call changes its row."""
    seconds = (receipt.finished_at or 0) - receipt.started_at
    return receipt.status != "completed" or seconds > BRIEF_SECONDS


def count_usage(
    db: Connection,
    judged: Sequence[Receipt],
    ended: Sequence[Receipt],
    refunded: Sequence[Receipt],
) -> None:
    """`judged` were just charged or denied, and `refunded` are as they were charged.

    All their episodes must be locked.
    """
    rows: dict[Row, tuple[Row, Totals]] = {}
    last_at: dict[Row, float] = {}

    def totals(r: Receipt, ran_at: float = 0) -> Totals:
        hour = int(r.started_at // HOUR_SECONDS)
        key = r.episode, hour, r.holder, r.lineage, r.kind, r.surface, r.private, r.client
        last_at[key] = max(last_at.get(key, 0.0), ran_at)
        return rows.setdefault(key, ((r.project, r.user_name, r.agent_name), Totals()))[1]

    for receipt in judged:
        if receipt.status == "denied":
            totals(receipt).denials += 1
        else:
            totals(receipt, receipt.started_at).add(Totals(1, receipt.cost))
    for receipt in ended:
        totals(receipt, receipt.finished_at or 0).failures += receipt.status != "completed"
    for receipt in refunded:
        totals(receipt).add(Totals(calls=-1, cost=-receipt.cost, denials=1))
    db.run_values(
        _ADD,
        [(*key, *names, *structs.astuple(n), last_at[key]) for key, (names, n) in rows.items()],
    )


def last_calls(db: Connection, episode: str, prefix: str, *, except_kind: str) -> Iterable[Row]:
    """Each surface whose name starts so, and when the episode last ran it. It is only sent."""
    query = (
        "SELECT surface, MAX(last_at) FROM usage WHERE episode = ? AND surface >= ? "
        "AND surface < ? AND kind != ? AND calls > 0 GROUP BY surface"
    )
    return db.send(query, episode, prefix, f"{prefix}\U0010ffff", except_kind)


def last_calls_before(db: Connection, sight: Sight, time: float, except_kind: str) -> list[Row]:
    """Each episode and surface with its last call, from the rows that are wholly before a time."""
    name, hour = sight.surface(), int(time // HOUR_SECONDS)
    where = sight.where().also("kind != ? AND calls > 0", except_kind)
    where = where.also("(hour < ? OR last_at < ?)", hour, time)
    query = f"SELECT episode, {name.sql}, MAX(last_at) FROM usage WHERE {where.sql} GROUP BY 1, 2"
    return db.rows(query, *name.parameters, *where.parameters)


def sum_usage(
    db: Connection,
    sight: Sight,
    by: Sequence[str],
    since: float | None = None,
    until: float | None = None,
) -> dict[Row, Totals]:
    """The totals for each distinct value of the groupings. The period is widened to whole hours."""
    first = None if since is None else math.floor(since / HOUR_SECONDS)
    last = None if until is None else math.ceil(until / HOUR_SECONDS)
    where = sight.where().between("hour", first, last)
    groups = [sight.surface() if name == "surface" else Where(_GROUPINGS[name]) for name in by]
    columns = [*(group.sql for group in groups), *(f"SUM({count})" for count in _COUNTS)]
    numbers = ", ".join(str(number + 1) for number in range(len(groups)))
    rows = db.rows(
        f"SELECT {', '.join(columns)} FROM usage WHERE {where.sql} GROUP BY {numbers}",
        *(value for group in groups for value in group.parameters),
        *where.parameters,
    )
    return {row[: len(by)]: Totals(*row[len(by) :]) for row in rows}
