"""Queries over receipts and episodes. Each takes the condition that says what its reader sees."""

from tollbar.store.base import Connection, Row, Where
from tollbar.store.receipts import COLUMNS, Receipt, receipt_from

CHANGED = "COALESCE(finished_at, started_at)"
SURFACE = Where("surface")


def newest_receipts(
    db: Connection,
    where: Where,
    limit: int = 2**62,
    *,
    by: str = "started_at",
    name: Where = SURFACE,
) -> list[Receipt]:
    """Without their answers. `name` is what the reader is told of each one's surface."""
    columns = [{"surface": name.sql, "answer": "NULL"}.get(each, each) for each in COLUMNS]
    query = (
        f"SELECT {', '.join(columns)} FROM receipts WHERE {where.sql} "
        f"ORDER BY {by} DESC, id DESC LIMIT ?"
    )
    return [receipt_from(r) for r in db.rows(query, *name.parameters, *where.parameters, limit)]


def count_receipts(db: Connection, where: Where, group: Where) -> list[Row]:
    """For each value of the group, kind and status: those, how many, and when the last began."""
    return db.rows(
        f"SELECT {group.sql}, kind, status, COUNT(*), MAX(started_at) FROM receipts "
        f"WHERE {where.sql} GROUP BY 1, 2, 3",
        *group.parameters,
        *where.parameters,
    )


def first_and_last(db: Connection, where: Where) -> tuple[float, float] | None:
    edge = f"SELECT started_at FROM receipts WHERE {where.sql} ORDER BY started_at"
    first = db.value(f"{edge} LIMIT 1", *where.parameters)
    return None if first is None else (first, db.value(f"{edge} DESC LIMIT 1", *where.parameters))


def spend_by_span(db: Connection, where: Where, seconds: int) -> list[Row]:
    """For each span with a receipt: its number, its calls, its denials and its cost."""
    # The databases share no FLOOR, and one truncates a cast where the other rounds it.
    whole = "CAST(started_at AS BIGINT)"
    return db.rows(
        f"SELECT ({whole} - CASE WHEN {whole} > started_at THEN 1 ELSE 0 END) / {seconds}, "
        "COUNT(*), COUNT(CASE WHEN status = 'denied' THEN 1 END), SUM(cost) "
        f"FROM receipts WHERE {where.sql} GROUP BY 1",
        *where.parameters,
    )


def newest_episodes(db: Connection, where: Where, limit: int) -> list[Row]:
    """The id, creation time, head and log length of each."""
    return db.rows(
        f"SELECT id, created_at, head, log_length FROM episodes WHERE {where.sql} "
        "ORDER BY created_at DESC, id DESC LIMIT ?",
        *where.parameters,
        limit,
    )


def episodes_of(project: str, holder: str) -> Where:
    """A condition on `episodes`: those in which the holder has called, or has a session."""
    either = " UNION ".join(
        f"SELECT episode FROM {table} WHERE project = ? AND holder = ?"
        for table in ("usage", "credentials")
    )
    return Where(f"id IN ({either})", [project, holder] * 2)


def last_call(db: Connection, episode: str) -> float | None:
    at: float | None = db.value("SELECT MAX(started_at) FROM receipts WHERE episode = ?", episode)
    return at
