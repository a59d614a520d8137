"""The store in one SQLite file."""

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tollbar.errors import SetupError, Unavailable
from tollbar.store import schema
from tollbar.store.base import Connection, Row, Store, T, in_parts, timed_out, unavailable
from tollbar.store.locks import Held, Roster

IDLE_CONNECTIONS = 4
CACHE_KIB = 512
"""For each connection. The system caches the file too, and more makes no call faster."""
LEAST_VERSION = (3, 35)


def path_of(location: str | os.PathLike[str]) -> Path:
    # Path.expanduser raises for a user that does not exist.
    return Path(os.path.expanduser(location)).resolve()  # noqa: PTH111


class SqliteConnection(Connection):
    def __init__(self, path: Path, seconds: float = 10) -> None:
        self.is_sound = True
        self._patience = seconds
        self.raw = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            uri=True,
            timeout=seconds,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            self.raw.execute("PRAGMA synchronous = FULL")
            self.raw.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        except sqlite3.Error:
            self.raw.close()
            raise

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self.raw.execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: Any) -> int:
        return self.raw.execute(sql, parameters).rowcount

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)]

    def scan(self, table: str) -> Iterator[list[Row]]:
        return in_parts(self.raw.execute(f"SELECT * FROM {table}"))

    def wait_at_most(self, seconds: float) -> None:
        if abs(seconds - self._patience) > 0.05:
            self._patience = seconds
            self.rows(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def take_time(self) -> None:
        """No statement is timed here, only the wait for a turn."""

    def lock(self, table: str, ids: Collection[str]) -> None:
        """A write transaction already excludes every other."""

    def define(self, sql: str) -> None:
        self.raw.execute(sql)

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type='table'")}

    def _part_size(self, left: int) -> int:
        # Few sizes, because each is a statement of its own, which stays compiled in memory.
        return left if left < 8 else 1 << (super()._part_size(left).bit_length() - 1)


class SqliteStore(Store):
    path: Path

    def __init__(self, location: str, seconds: float) -> None:
        self.name = location
        self._seconds = seconds
        self.path = path_of(location)
        self._file, self._queue = str(self.path), f"{self.path}-lock"
        self._roster = Roster(self.path)
        self._readers: deque[SqliteConnection] = deque()
        self._writers: deque[SqliteConnection] = deque()
        self._writing = threading.Lock()
        self._enlistment = ExitStack()
        self._served: os.stat_result | None = None

    def open(self, *, create: bool, migrate: bool = True) -> None:
        if sqlite3.sqlite_version_info < LEAST_VERSION:
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs "
                f"{'.'.join(map(str, LEAST_VERSION))} or newer: use a newer Python, or PostgreSQL."
            )
        try:
            version = 0
            if self.path.exists():
                with self.read() as db:
                    version = schema.check_version(db, self.name, create=create)
                    # A backup that is served as it stands is not in WAL mode yet.
                    in_wal = db.value("PRAGMA journal_mode") == "wal"
            elif not create:
                raise schema.missing_store(self.name)
            if migrate and version < len(schema.MIGRATIONS):
                if not create:
                    schema.check_unserved(self.name, self._roster.live())
                with self.defining() as db:
                    schema.migrate(db, self.name)
            if version and create and not in_wal:
                self._use_wal()
        except (OSError, Unavailable) as error:
            raise self.cannot_open(error) from None

    def cannot_open(self, error: Exception) -> SetupError:
        cause = error.__cause__ or error
        return SetupError(
            f"Cannot open the store {self.name} ({getattr(cause, 'strerror', None) or cause}): "
            "give --db a Tollbar store, or a new file in a folder that you can write."
        )

    def close(self) -> None:
        self._enlistment.close()
        self._served = None
        self._drop_idle()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connection(self._readers) as db, db.raw:
            db.run("BEGIN")
            yield db

    @contextmanager
    def write(self, seconds: float | None = None) -> Iterator[Connection]:
        seconds = self._seconds if seconds is None else max(0, seconds)
        deadline = time.monotonic() + seconds
        self._check_in_place()
        if not self._writing.acquire(timeout=seconds):
            raise timed_out(self._seconds) from TimeoutError("another writer holds the store")
        try:
            db = self._take(self._writers)
            try:
                with self._turn(max(0, deadline - time.monotonic())), db.raw:
                    db.wait_at_most(max(0, deadline - time.monotonic()))
                    db.run("BEGIN IMMEDIATE")
                    yield db
            except sqlite3.Error as error:
                raise self._failure(error, db) from error
            finally:
                _put_back(db, self._writers)
        finally:
            self._writing.release()

    @contextmanager
    def defining(self) -> Iterator[Connection]:
        # In this order: a host that starts meanwhile makes the file before it enlists.
        if self._roster.live() and not self.path.exists():
            raise SetupError(
                f"A host is still serving the store that was at {self.name}: stop it first."
            )
        # Not opened if it is there: closing any descriptor of a file frees SQLite's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        if not self.path.stat().st_size:
            self._use_wal()
        with self.write() as db:
            yield db

    async def lookup(self, query: Callable[..., T], *arguments: Any) -> T:
        # A WAL reader never waits for a writer, and a read by key is quicker than a thread hop.
        db = self._take(self._readers)
        try:
            return query(db, *arguments)
        except sqlite3.Error as error:
            raise self._failure(error, db) from error
        finally:
            _put_back(db, self._readers)

    def enlist(self) -> int:
        with self._turn(self._seconds):
            self._served = self.path.stat()
            return self._enlistment.enter_context(self._roster.enlisted())

    def live_workers(self, db: Connection) -> set[int]:
        return self._roster.live()

    def _check_in_place(self) -> None:
        """Open connections follow a moved file, and would never see a revoke in its successor."""
        if self._served is None:
            return
        try:
            in_place = os.path.samestat(self._served, os.stat(self._file))  # noqa: PTH116
        except OSError:
            in_place = False
        if not in_place:
            self._drop_idle()
            raise unavailable() from OSError(f"{self.name} was moved or replaced: restart the host")

    def _drop_idle(self) -> None:
        for idle in (self._readers, self._writers):
            with suppress(IndexError):
                while True:
                    idle.pop().raw.close()

    def _use_wal(self) -> None:
        with self._turn(self._seconds), self._connection(self._writers) as db:
            db.rows("PRAGMA journal_mode = WAL")

    def _turn(self, seconds: float) -> Held:
        try:
            return Held(self._queue, seconds)
        except TimeoutError as error:
            raise timed_out(self._seconds) from error
        except OSError as error:
            raise unavailable() from error

    @contextmanager
    def _connection(self, idle: deque[SqliteConnection]) -> Iterator[SqliteConnection]:
        db = self._take(idle)
        try:
            yield db
        except sqlite3.Error as error:
            raise self._failure(error, db) from error
        finally:
            _put_back(db, idle)

    def _take(self, idle: deque[SqliteConnection]) -> SqliteConnection:
        try:
            return idle.pop()
        except IndexError:
            self._check_in_place()
        try:
            return SqliteConnection(self.path, self._seconds)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error, db: SqliteConnection | None = None) -> Unavailable:
        if db:
            # A connection that was opened read-only stays so: a new one lets the host recover.
            db.is_sound = False
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        return timed_out(self._seconds) if busy else unavailable()


def _put_back(db: SqliteConnection, idle: deque[SqliteConnection]) -> None:
    if db.is_sound and len(idle) < IDLE_CONNECTIONS:
        idle.append(db)
    else:
        db.raw.close()
