"""Writing the audit trail."""

import time
from typing import Any

import msgspec

from tollbar.store.base import Connection, new_id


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
