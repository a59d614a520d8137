"""What a worker polls for, to tell its clients of changes made on any host."""

import time

from tollbar.store.base import Connection, Row

RECENT_SECONDS = 10
"""Wider than the poll's interval, to allow for slow commits and for clocks that differ."""


def announce_change(db: Connection, project: str, package: str, uri: str) -> None:
    row = {"project": project, "uri": uri, "package": package, "at": time.time()}
    db.upsert("resource_changes", "project, uri", **row)


def recent_changes(db: Connection) -> list[Row]:
    """The project, package, URI and time of each."""
    query = "SELECT project, package, uri, at FROM resource_changes WHERE at > ?"
    return db.rows(query, time.time() - RECENT_SECONDS)


def project_states(db: Connection) -> dict[str, tuple[int, int]]:
    """Each project's revision, and its count of revocations."""
    rows = db.rows("SELECT id, revision, revocations FROM projects")
    return {id: (revision, revocations) for id, revision, revocations in rows}
