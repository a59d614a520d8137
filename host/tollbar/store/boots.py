"""What the last host to start found, for commands that run beside it."""

import msgspec
from msgspec import Struct

from tollbar.store.base import Connection
from tollbar.store.schema import set_meta


class Boot(Struct, frozen=True):
    workspace_root: str | None = None
    quarantined: dict[str, list[str]] = {}
    """Each quarantined package's faults, by its id."""
    dormant: list[str] = []
    versions: dict[str, str] = {}
    """Each installed package's version, by its id. A module that was handed over has none."""


def save_boot(db: Connection, boot: Boot) -> None:
    set_meta(db, "boot", msgspec.json.encode(boot).decode())


def last_boot(db: Connection) -> Boot | None:
    text = db.value("SELECT value FROM meta WHERE key = 'boot'")
    return None if text is None else msgspec.json.decode(text, type=Boot)
