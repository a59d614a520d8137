"""Where each `serve` runs, so that `tollbar reload` can signal it and learn the outcome."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from tollbar.store.base import Connection
from tollbar.store.schema import set_meta

_PREFIX = "serving:"


class Reloaded(Struct, frozen=True):
    began_at: float
    succeeded: bool
    lines: list[str]
    """What changed, or why nothing did."""


class Served(Struct, frozen=True):
    """Each worker keeps one."""

    machine: str
    pid: int
    """Of the process that takes SIGHUP."""
    url: str
    reloaded: Reloaded | None = None


def this_machine() -> str:
    """Its name first. Equal only where a process id means the same process."""
    name = socket.gethostname()
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        name += f" {boot} {os.stat('/proc/self/ns/pid').st_ino}"  # noqa: PTH116
    return name


def save_served(db: Connection, worker: int, served: Served, live: set[int]) -> None:
    for gone in _all(db).keys() - live:
        db.delete("meta", key=f"{_PREFIX}{gone}")
    set_meta(db, f"{_PREFIX}{worker}", msgspec.json.encode(served).decode())


def served_by(db: Connection, live: set[int]) -> list[Served]:
    return [served for worker, served in _all(db).items() if worker in live]


def _all(db: Connection) -> dict[int, Served]:
    rows = db.rows("SELECT key, value FROM meta WHERE substr(key, 1, ?) = ?", len(_PREFIX), _PREFIX)
    return {int(k.removeprefix(_PREFIX)): msgspec.json.decode(v, type=Served) for k, v in rows}
