"""What the last host to start found, for commands that run beside it."""

import os
from collections import Counter

import msgspec
from msgspec import Struct

from tollbar.store.base import Connection
from tollbar.store.schema import set_meta


class Boot(Struct, frozen=True):
    workspace_root: str | None = None
    quarantined: dict[str, list[str]] = {}
    """The faults of each package that is quarantined in every project, by its id."""
    in_projects: dict[str, dict[str, list[str]]] = {}
    """By project, the same for the packages that could not start there."""
    dormant: list[str] = []
    versions: dict[str, str] = {}
    """Each installed package's version, by its id. A module that was handed over has none."""


def save_boot(db: Connection, boot: Boot) -> None:
    set_meta(db, "boot", msgspec.json.encode(boot).decode())


def last_boot(db: Connection) -> Boot | None:
    text = db.value("SELECT value FROM meta WHERE key = 'boot'")
    return None if text is None else msgspec.json.decode(text, type=Boot)


def save_stuck(db: Connection, worker: int, package: str, threads: int) -> None:
    if threads:
        row = {"worker": worker, "package": package, "threads": threads}
        db.upsert("stuck_threads", "worker, package", **row)
    else:
        db.delete("stuck_threads", worker=worker, package=package)


def stuck_threads(db: Connection, live_workers: set[int]) -> Counter[str]:
    """By package, the plain functions that are still running after their timeout."""
    stuck: Counter[str] = Counter()
    for worker, package, threads in db.rows("SELECT worker, package, threads FROM stuck_threads"):
        if worker in live_workers:
            stuck[package] += threads
    return stuck


def write_probe(db: Connection, *, large: bool) -> None:
    """A write that shows whether the store takes any. A full disk may still take a small one."""
    set_meta(db, "probe", os.urandom(32 * 1024 if large else 8).hex())


def save_url(db: Connection, url: str) -> None:
    set_meta(db, "url", url)


def last_url(db: Connection) -> str | None:
    """Where `serve` last answered, for the links that commands print."""
    url: str | None = db.value("SELECT value FROM meta WHERE key = 'url'")
    return url
