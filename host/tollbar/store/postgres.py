"""The store in a PostgreSQL database that any number of hosts share."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio.to_thread
import psycopg

from tollbar.errors import SetupError, Unavailable
from tollbar.store import schema
from tollbar.store.base import Connection, Row, Store, T

IDLE_CONNECTIONS = 8
WORKER_LOCKS = 0x746F6C6C
MIGRATION_LOCK = WORKER_LOCKS + 1
TYPES = {" TEXT": ' TEXT COLLATE "C"', " INTEGER": " BIGINT", " REAL": " DOUBLE PRECISION"}


class PostgresConnection(Connection):
    def __init__(self, url: str) -> None:
        self.raw = psycopg.connect(url, autocommit=True, connect_timeout=5)

    def _execute(self, sql: str, parameters: tuple[Any, ...]) -> psycopg.Cursor[Row]:
        return self.raw.execute(sql.replace("%", "%%").replace("?", "%s"), parameters)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: Any) -> int:
        return self._execute(sql, parameters).rowcount

    def lock(self, table: str, ids: Collection[str]) -> None:
        # One order for all, or two batches deadlock. What the lock protects must be read by a
        # later statement: this one's snapshot is from before it waited.
        self.run(f"SELECT FROM {table} WHERE id = ANY(?) ORDER BY id FOR NO KEY UPDATE", list(ids))

    def define(self, sql: str) -> None:
        for portable, native in TYPES.items():
            sql = sql.replace(portable, native)
        self.run(sql)

    def tables(self) -> set[str]:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return {name for (name,) in self.rows(query)}


class PostgresStore(Store):
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.name = f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._url = url
        self._idle: deque[PostgresConnection] = deque()
        self._presence: PostgresConnection | None = None
        self._slots = threading.BoundedSemaphore(2 * IDLE_CONNECTIONS)

    def open(self, *, create: bool) -> None:
        try:
            with self.read() as db:
                version = schema.check_version(db, self.name, create=create)
            if version < len(schema.MIGRATIONS):
                with self.write() as db:
                    db.run(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK}, 0)")
                    schema.migrate(db, self.name)
        except Unavailable as error:
            cause = str(error.__cause__).partition("\n")[0]
            raise SetupError(f"Cannot open the store {self.name} ({cause}): check --db.") from None

    def close(self) -> None:
        if self._presence:
            self._presence.raw.close()
        self._drop_idle()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED") as db:
            yield db

    async def lookup(self, query: Callable[..., T], *arguments: Any) -> T:
        def run() -> T:
            with self._connection() as db:
                return query(db, *arguments)

        return await anyio.to_thread.run_sync(run)

    def enlist(self) -> int:
        worker = secrets.randbits(31)
        self._presence = PostgresConnection(self._url)
        self._presence.run(f"SELECT pg_advisory_lock({WORKER_LOCKS}, {worker})")
        return worker

    def live_workers(self, db: Connection) -> set[int]:
        query = f"SELECT objid FROM pg_locks WHERE locktype='advisory' AND classid={WORKER_LOCKS}"
        return {worker for (worker,) in db.rows(query)}

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._connection() as db:
            db.run(begin)
            try:
                yield db
            except BaseException:
                db.raw.rollback()
                raise
            db.raw.commit()

    @contextmanager
    def _connection(self) -> Iterator[PostgresConnection]:
        db = None
        with self._slots:
            try:
                try:
                    db = self._idle.pop()
                except IndexError:
                    db = PostgresConnection(self._url)
                yield db
            except psycopg.Error as error:
                if db:
                    db.raw.close()
                self._drop_idle()
                raise Unavailable(
                    "The store cannot be used right now: try again shortly."
                ) from error
            finally:
                if db and not db.raw.closed:
                    self._idle.append(db)

    def _drop_idle(self) -> None:
        idle, self._idle = self._idle, deque()
        for db in list(idle):
            db.raw.close()
