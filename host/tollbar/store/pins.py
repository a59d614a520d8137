"""What each mounted server has said of itself, in each project."""

from typing import NamedTuple

from tollbar.store.base import Connection


class Pin(NamedTuple):
    accepted: str | None = None
    offered: str | None = None
    """Both are catalogs, as JSON. This is the latest that the server gave."""
    problem: str | None = None
    """Why the last attempt to reach it failed."""


def read_pins(db: Connection, project: str) -> dict[str, Pin]:
    query = "SELECT server, accepted, offered, problem FROM pins WHERE project = ?"
    return {server: Pin(*rest) for server, *rest in db.rows(query, project)}


def read_pin(db: Connection, project: str, server: str) -> Pin:
    query = "SELECT accepted, offered, problem FROM pins WHERE project = ? AND server = ?"
    return Pin(*db.row(query, project, server) or ())


def save_pin(db: Connection, project: str, server: str, pin: Pin) -> None:
    db.upsert("pins", "project, server", project=project, server=server, **pin._asdict())


def delete_pin(db: Connection, project: str, server: str) -> None:
    db.delete("pins", project=project, server=server)


def met_servers(db: Connection, project: str) -> set[str]:
    query = "SELECT server FROM pins WHERE project = ? AND accepted IS NOT NULL"
    return {server for (server,) in db.rows(query, project)}
