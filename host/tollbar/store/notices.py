"""What a worker polls for, to tell its clients of changes made on any host."""

import time

from tollbar.store.base import Connection, Row

URI_CHARACTERS = 1000
SUBSCRIPTIONS_KEPT = 1000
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


def subscribe(db: Connection, holder: str, session: str, uri: str) -> None:
    """For MCP's older revisions, whose stream may be open on another host. The oldest give way."""
    row = {"holder": holder, "session": session, "uri": uri, "at": time.time()}
    db.upsert("subscriptions", "holder, session, uri", **row)
    db.run(
        "DELETE FROM subscriptions WHERE holder = ? AND at <= "
        "(SELECT at FROM subscriptions WHERE holder = ? ORDER BY at DESC LIMIT 1 OFFSET ?)",
        *(holder, holder, SUBSCRIPTIONS_KEPT),
    )


def unsubscribe(db: Connection, holder: str, session: str, uri: str) -> None:
    db.delete("subscriptions", holder=holder, session=session, uri=uri)


def subscribers(db: Connection, uri: str) -> set[Row]:
    """The holder and the session of each."""
    return set(db.rows("SELECT holder, session FROM subscriptions WHERE uri = ?", uri))
