"""Calls and cost by the hour. The ledger keeps them with each charge, and pruning leaves them."""

from collections.abc import Sequence

from tollbar.store.base import Connection, Row, Where
from tollbar.store.receipts import Receipt

HOUR_SECONDS = 3600
_KEY = "episode, hour, holder, lineage, kind, surface, private, client"
_COUNTS = ("calls", "cost", "failures", "denials")
_ADD = (
    f"INSERT INTO usage ({_KEY}, project, user_name, agent_name, {', '.join(_COUNTS)}) "
    f"VALUES {{values}} ON CONFLICT ({_KEY}) DO UPDATE SET "
    + ", ".join(f"{count} = usage.{count} + excluded.{count}" for count in _COUNTS)
)


def count_usage(db: Connection, judged: Sequence[Receipt], failed: Sequence[Receipt]) -> None:
    """`judged` were just charged or denied. All their episodes must be locked."""
    rows: dict[Row, tuple[Receipt, list[int]]] = {}

    def counts(r: Receipt) -> list[int]:
        hour = int(r.started_at // HOUR_SECONDS)
        key = r.episode, hour, r.holder, r.lineage, r.kind, r.surface, r.private, r.client
        return rows.setdefault(key, (r, [0, 0, 0, 0]))[1]

    for receipt in judged:
        row = counts(receipt)
        row[3 if receipt.status == "denied" else 0] += 1
        row[1] += receipt.cost
    for receipt in failed:
        counts(receipt)[2] += 1
    db.run_values(
        _ADD, [(*key, r.project, r.user_name, r.agent_name, *n) for key, (r, n) in rows.items()]
    )


def sum_usage(db: Connection, where: Where, groups: Sequence[Where]) -> list[Row]:
    """For each distinct value of the groups: those, then calls, cost, failures and denials."""
    columns = [*(group.sql for group in groups), *(f"SUM({count})" for count in _COUNTS)]
    numbers = ", ".join(str(number + 1) for number in range(len(groups)))
    return db.rows(
        f"SELECT {', '.join(columns)} FROM usage WHERE {where.sql} GROUP BY {numbers}",
        *(value for group in groups for value in group.parameters),
        *where.parameters,
    )
