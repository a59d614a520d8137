"""Writing the audit trail."""

import threading
import time
from collections import Counter
from typing import Any

import msgspec

from tollbar.store.base import Connection, Row, Store, Where, new_id

NO_PROJECT = ""
"""Stands for the project in an entry about the whole host."""


def record(
    db: Connection,
    project: str,
    action: str,
    subject: str,
    /,
    *,
    actor: str | None = None,
    client: str | None = None,
    package: str | None = None,
    private: bool = False,
    **detail: Any,
) -> None:
    """`actor` is `user:NAME`, `agent:NAME`, or `None` for the system.

    `private` says that the entry's package or source is not the whole project's, so that its name
    is withheld from auditors.
    """
    db.insert(
        "audit",
        id=new_id(),
        project=project,
        at=time.time(),
        actor=actor,
        client=client,
        action=action,
        subject=subject,
        package=package,
        private=int(private),
        detail=msgspec.json.encode(detail).decode(),
    )


def read_entries(db: Connection, where: Where, withheld: Where, limit: int) -> list[Row]:
    """Newest first. The last column says whether the entry meets the condition `withheld`."""
    return db.rows(
        "SELECT id, at, project, actor, client, action, subject, package, detail, "
        f"CASE WHEN {withheld.sql} THEN 1 ELSE 0 END FROM audit "
        f"WHERE {where.sql} ORDER BY id DESC LIMIT ?",
        *withheld.parameters,
        *where.parameters,
        limit,
    )


class FailedSignIns:
    """Counts in memory, so that a stranger cannot make the host write once a request."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._counts: Counter[tuple[str, str]] = Counter()

    def count(self, error: Exception, project: str = NO_PROJECT) -> None:
        with self._lock:
            self._counts[project, type(error).__name__] += 1

    def flush(self) -> None:
        """Write one entry a project. Blocks. If the store fails, the counts wait for next time."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
        if not counts:
            return
        try:
            with self._store.write() as db:
                for project in sorted({project for project, _ in counts}):
                    own = {why: count for (of, why), count in counts.items() if of == project}
                    record(db, project, "sign-in.failed", "", count=sum(own.values()), reasons=own)
        except BaseException:
            with self._lock:
                self._counts += counts
            raise
