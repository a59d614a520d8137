"""Receipts summed in one pass, for all that an episode's page shows."""

import time
from typing import NamedTuple

from tollbar.admin.context import Transaction
from tollbar.admin.history.visibility import Where
from tollbar.store.meters import DAY_SECONDS


class Usage(NamedTuple):
    kind: str
    surface: str
    lineage: str
    spend: int
    today: int
    status: str | None = None
    """`None` for what was pruned, which has a spend but no calls."""
    calls: int = 0
    last: float | None = None


def read_usage(tx: Transaction, where: Where) -> list[Usage]:
    sums = (
        "SELECT kind, surface, lineage, CAST(SUM(cost) AS BIGINT), "
        "CAST(SUM(CASE WHEN started_at >= ? THEN cost ELSE 0 END) AS BIGINT)"
    )
    rest = f"WHERE {where.sql} GROUP BY surface, kind, lineage"
    queries = (
        f"{sums}, status, COUNT(*), MAX(started_at) FROM receipts {rest}, status",
        f"{sums} FROM pruned_spend {rest}",
    )
    midnight = time.time() // DAY_SECONDS * DAY_SECONDS
    return [
        Usage(*row) for query in queries for row in tx.db.rows(query, midnight, *where.parameters)
    ]
