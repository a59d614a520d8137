"""Writing the audit trail."""

import threading
import time
from collections import Counter
from typing import Any

import msgspec

from tollbar.store.base import Connection, Store, new_id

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
    package: str | None = None,
    **detail: Any,
) -> None:
    """`actor` is `user:NAME`, `agent:NAME`, or `None` for the system.

    An entry that names a package or its surfaces gives `package`, so that it can be hidden with it.
    """
    db.run(
        "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        new_id(),
        project,
        time.time(),
        actor,
        action,
        subject,
        package,
        msgspec.json.encode(detail).decode(),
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
