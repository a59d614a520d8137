"""Recomputing an episode's log from what is stored."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from tollbar.store import log
from tollbar.store.base import Connection

ENTRIES_PER_READ = 500


class Verification(Struct, frozen=True, rename="camel"):
    episode: str
    ok: bool
    entries: int
    """How many are sound, counted from the first."""
    head: str | None
    """The ref of the last sound entry."""
    bad_index: int | None = None
    problem: str | None = None
    """A sentence that names the first bad entry."""


class _Broken(Exception):
    """Ends the sentence "Entry N ..."."""


class _Walk:
    def __init__(self, db: Connection, episode: str) -> None:
        self._db = db
        self._episode = episode
        self._seen: set[str] = set()
        self._size = 0
        self.head: str | None = None
        self.length = 0

    def run(self) -> None:
        db, episode = self._db, self._episode
        tip = log.read_tip(db, episode)
        query = "SELECT number, COUNT(*) FROM log_names WHERE episode = ? GROUP BY number"
        names: dict[int, int] = dict(db.rows(query, episode))
        for number, ref, text in self._rows():
            if number != self.length:
                raise _Broken("is missing")
            if number >= tip.length:
                raise _Broken(f"lies past the recorded length of {tip.length}")
            self._check(ref, text.encode(), names.pop(number, 0))
            if number == tip.length - 1 and ref != tip.head:
                raise _Broken("is recorded as the last, but is not the recorded head")
            self.head, self.length = ref, number + 1
        objects = db.value("SELECT COUNT(*) FROM log_objects WHERE episode = ?", episode)
        if tip != (self.head, self.length, self._size) or names or objects != len(self._seen):
            raise _Broken("is missing: the store records more than the entries before it hold")

    def _rows(self) -> Iterator[tuple[int, str, str]]:
        while rows := log.read_entries(self._db, self._episode, self.length, ENTRIES_PER_READ):
            yield from rows

    def _check(self, ref: str, content: bytes, names: int) -> None:
        if log.ref_of(content) != ref:
            raise _Broken("does not hash to its ref")
        try:
            entry = log.decode_entry(content)
        except (msgspec.DecodeError, RecursionError):
            raise _Broken("is not in the form of an entry") from None
        if (entry.episode, entry.index, entry.parent) != (self._episode, self.length, self.head):
            raise _Broken("does not follow the entry before it")
        if names != len(entry.objects):
            raise _Broken("has other names in its world than it set")
        self._size += len(content)
        for name, each in entry.objects.items():
            self._check_object(name, each)

    def _check_object(self, name: str, ref: str) -> None:
        query = "SELECT ref FROM log_names WHERE episode = ? AND name = ? AND number = ?"
        if not name.isprintable() or self._db.value(query, self._episode, name, self.length) != ref:
            raise _Broken(f"has another object for {name!r} in its world than it set")
        if ref in self._seen:
            return
        payload = log.read_payload(self._db, self._episode, ref)
        if payload is None:
            raise _Broken(f"has lost its object {name!r}")
        if log.ref_of(payload) != ref:
            raise _Broken(f"has an object, {name!r}, that does not hash to its ref")
        self._seen.add(ref)
        self._size += len(payload)


def verify(db: Connection, episode: str, known: str | None = None) -> Verification:
    """`known` is a head that was noted elsewhere: only it can reveal a log rewritten whole."""
    walk = _Walk(db, episode)
    try:
        walk.run()
        if known is not None and log.number_of(db, episode, known) is None:
            raise _Broken("is missing, or one before it was replaced: none has the ref you gave")
    except _Broken as cause:
        problem = f"Entry {walk.length} {cause}."
        return Verification(episode, False, walk.length, walk.head, walk.length, problem)
    return Verification(episode, True, walk.length, walk.head)
