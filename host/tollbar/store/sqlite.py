"""The store in one SQLite file."""

import os
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tollbar.errors import SetupError, Unavailable
from tollbar.store import schema
from tollbar.store.base import Connection, Row, Store, T
from tollbar.store.locks import Roster, held

IDLE_CONNECTIONS = 4
WAIT_SECONDS = 10


class SqliteConnection(Connection):
    def __init__(self, path: Path) -> None:
        self.raw = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            self.raw.execute("PRAGMA synchronous = FULL")
        except sqlite3.Error:
            self.raw.close()
            raise

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self.raw.execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: Any) -> int:
        return self.raw.execute(sql, parameters).rowcount

    def lock(self, table: str, ids: Collection[str]) -> None:
        """A write transaction already excludes every other."""

    def define(self, sql: str) -> None:
        self.raw.execute(sql)

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type='table'")}


class SqliteStore(Store):
    path: Path

    def __init__(self, location: str) -> None:
        self.name = location
        self.path = Path(location).expanduser().resolve()
        self._queue = self.path.with_name(f"{self.path.name}-lock")
        self._roster = Roster(self.path)
        self._readers: deque[SqliteConnection] = deque()
        self._writers: deque[SqliteConnection] = deque()
        self._writing = threading.Lock()
        self._enlistment = ExitStack()

    def open(self, *, create: bool) -> None:
        try:
            if not self.path.exists():
                if not create:
                    raise schema.missing_store(self.name)
                os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
            with self.read() as db:
                version = schema.check_version(db, self.name, create=create)
            if version < len(schema.MIGRATIONS):
                with held(self._queue), self._connection(self._writers) as db:
                    db.rows("PRAGMA journal_mode = WAL")
                with self.write() as db:
                    schema.migrate(db, self.name)
        except (OSError, Unavailable) as error:
            cause = error.strerror if isinstance(error, OSError) else error.__cause__
            raise SetupError(
                f"Cannot open the store {self.name} ({cause}): "
                "give --db a Tollbar store, or a new file in a folder that you can write."
            ) from None

    def close(self) -> None:
        self._enlistment.close()
        for idle in (self._readers, self._writers):
            while idle:
                idle.pop().raw.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connection(self._readers) as db, db.raw:
            db.run("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        if not self._writing.acquire(timeout=WAIT_SECONDS):
            raise _unavailable() from TimeoutError("another writer holds the store")
        try:
            with self._connection(self._writers) as db, self._turn(), db.raw:
                db.run("BEGIN IMMEDIATE")
                yield db
        finally:
            self._writing.release()

    async def lookup(self, query: Callable[..., T], *arguments: Any) -> T:
        # A WAL reader never waits for a writer, and a read by key is quicker than a thread hop.
        with self._connection(self._readers) as db:
            return query(db, *arguments)

    def enlist(self) -> int:
        with self._turn():
            return self._enlistment.enter_context(self._roster.enlisted())

    def live_workers(self, db: Connection) -> set[int]:
        return self._roster.live()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(held(self._queue))
            except OSError as error:
                raise _unavailable() from error
            yield

    @contextmanager
    def _connection(self, idle: deque[SqliteConnection]) -> Iterator[SqliteConnection]:
        db, sound = None, True
        try:
            try:
                db = idle.pop()
            except IndexError:
                db = SqliteConnection(self.path)
            yield db
        except sqlite3.Error as error:
            # A connection that was opened read-only stays so: a new one lets the host recover.
            sound = False
            raise _unavailable() from error
        finally:
            if db is not None and sound and len(idle) < IDLE_CONNECTIONS:
                idle.append(db)
            elif db is not None:
                db.raw.close()


def _unavailable() -> Unavailable:
    return Unavailable("The store cannot be used right now: try again shortly.")
