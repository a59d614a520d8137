"""The store in a PostgreSQL database that any number of hosts share."""

import asyncio
import logging
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import psycopg

from tollbar.errors import SetupError, Unavailable
from tollbar.store import schema
from tollbar.store.base import Connection, Store, T, timed_out, unavailable
from tollbar.store.postgres_connection import PostgresConnection, parse_url

log = logging.getLogger("tollbar.store")

TRANSACTIONS = 8
LOOKUPS = 4
"""Look-ups have threads of their own, so that no slow transaction or tool holds up a sign-in."""
WORKER_LOCKS = 0x746F6C6C
MIGRATION_LOCK = WORKER_LOCKS + 1
PRESENCE_SECONDS = 0.5


class PostgresStore(Store):
    def __init__(self, url: str, seconds: float) -> None:
        self.name, options = parse_url(url)
        self._seconds = seconds
        self._connect = partial(PostgresConnection, options, seconds)
        self._idle: deque[PostgresConnection] = deque()
        self._slots = threading.BoundedSemaphore(TRANSACTIONS)
        self._thread = threading.local()
        self._lookups = _lookup_threads()
        self._enlistment = ExitStack()

    def open(self, *, create: bool, migrate: bool = True) -> None:
        try:
            self._check_sessions()
            with self.read() as db:
                live = self.live_workers(db)
                encoding = db.value("SHOW server_encoding")
                version = schema.check_version(db, self.name, create=create)
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise SetupError(
                    f"The database {self.name} is encoded in {encoding}, which cannot hold all "
                    "text: make one with `createdb --encoding UTF8 --template template0`."
                )
            if migrate and version < len(schema.MIGRATIONS):
                if not create:
                    schema.check_unserved(self.name, live)
                with self.defining() as db:
                    schema.migrate(db, self.name)
        except Unavailable as error:
            raise self.cannot_open(error) from None

    def _check_sessions(self) -> None:
        """Workers' locks and prepared statements belong to a session, which a pooler may swap."""
        with self._connection(PostgresConnection.server_process) as (first, process):
            if process == first.raw.info.backend_pid:
                return
            with self._connection(lambda db: db.run("BEGIN")) as (second, _):
                swapped = second.server_process() == process or first.server_process() != process
        if swapped:
            raise SetupError(
                f"The store {self.name} is behind a pooler, such as PgBouncer, that shares server "
                "connections between transactions, so calls would be charged and then lost: "
                "connect directly, or set pool_mode = session."
            )

    def cannot_open(self, error: Exception) -> SetupError:
        cause = " ".join(str(error.__cause__ or error).partition("\n")[0].split())
        return SetupError(
            f"Cannot open the store {self.name} ({cause}): check --db, and that its user may "
            "connect to that database and create tables in it."
        )

    def close(self) -> None:
        self._enlistment.close()
        self._lookups.shutdown(wait=False)
        self._lookups = _lookup_threads()
        self._drop_idle()

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def write(self, seconds: float | None = None) -> AbstractContextManager[Connection]:
        return self._transaction("; ".join(self._begin(seconds)))

    def transact(self, work: Callable[[Connection], T], seconds: float | None = None) -> T:
        begin = self._begin(seconds)
        with self._slot(), self._connection(lambda db: db.transact(begin, work)) as (_, result):
            return result

    def _begin(self, seconds: float | None) -> list[str]:
        statements = ["BEGIN ISOLATION LEVEL READ COMMITTED"]
        if seconds is not None and seconds < 0.9 * self._seconds:
            statements.append(f"SET LOCAL statement_timeout = {max(100, int(seconds * 1000))}")
        return statements

    @contextmanager
    def defining(self) -> Iterator[Connection]:
        with self.write() as db:
            db.take_time()
            db.run(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK}, 0)")
            yield db

    async def lookup(self, query: Callable[..., T], *arguments: Any) -> T:
        def run() -> T:
            with self._connection(lambda db: query(db, *arguments)) as (_, found):
                return found

        try:
            async with asyncio.timeout(self._seconds):
                return await asyncio.get_running_loop().run_in_executor(self._lookups, run)
        except TimeoutError as error:
            raise timed_out(self._seconds) from error

    def enlist(self) -> int:
        try:
            presence = Presence(self._connect)
        except psycopg.Error as error:
            raise unavailable() from error
        self._enlistment.callback(presence.end)
        return presence.worker

    def live_workers(self, db: Connection) -> set[int]:
        query = (
            f"SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = {WORKER_LOCKS} "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        return {worker for (worker,) in db.rows(query)}

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._slot(), self._connection(lambda db: db.run(begin)) as (db, _):
            try:
                yield db
            except psycopg.Error:
                raise
            except BaseException:
                db.end("ROLLBACK")
                raise
            db.end("COMMIT")

    @contextmanager
    def _slot(self) -> Iterator[None]:
        # One for each thread, or threads that each need a second would wait for one another.
        if getattr(self._thread, "has_slot", False):
            yield
            return
        if not self._slots.acquire(timeout=self._seconds):
            raise timed_out(self._seconds) from TimeoutError(
                "every connection to the store is busy"
            )
        self._thread.has_slot = True
        try:
            yield
        finally:
            self._thread.has_slot = False
            self._slots.release()

    @contextmanager
    def _connection(
        self, first: Callable[[PostgresConnection], T]
    ) -> Iterator[tuple[PostgresConnection, T]]:
        """A connection, and what `first` gave on it. `first` must be safe to run twice."""
        db = None
        try:
            with suppress(IndexError):
                db = self._idle.pop()
            if db is not None:
                try:
                    result = first(db)
                except psycopg.Error:
                    if db.is_midway or not db.raw.broken:
                        raise
                    # It died while idle, as in a restart. The database itself may be well.
                    db.raw.close()
                    db = None
            if db is None:
                db = self._connect()
                result = first(db)
            yield db, result
        except psycopg.Error as error:
            # After a failover, the idle ones may all lead to a server that cannot write.
            self._drop_idle()
            slow = isinstance(error, psycopg.errors.QueryCanceled)
            if db is not None:
                if slow:
                    db.end_frozen_sessions()
                db.raw.close()
            raise (timed_out(self._seconds) if slow else unavailable()) from error
        finally:
            if db is not None and db.raw.info.transaction_status.name == "IDLE":
                self._idle.append(db)
            elif db is not None:
                db.raw.close()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().raw.close()


def _lookup_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(LOOKUPS, thread_name_prefix="tollbar-lookup")


class Presence:
    """Holds the lock that shows a worker to be alive, and takes it again after a restart."""

    def __init__(self, connect: Callable[[], PostgresConnection]) -> None:
        self.worker = secrets.randbits(31)
        self._connect = connect
        self._ending = threading.Event()
        self._keeper = threading.Thread(
            target=self._keep, args=(self._take(),), name="tollbar-presence", daemon=True
        )
        self._keeper.start()

    def end(self) -> None:
        self._ending.set()
        self._keeper.join(2 * PRESENCE_SECONDS)

    def _take(self) -> PostgresConnection:
        db = self._connect()
        try:
            # Shared, because the server may not have noticed yet that the last holder is gone.
            db.run(f"SELECT pg_advisory_lock_shared({WORKER_LOCKS}, {self.worker})")
        except psycopg.Error:
            db.raw.close()
            raise
        return db

    def _keep(self, db: PostgresConnection) -> None:
        while not self._ending.wait(PRESENCE_SECONDS):
            try:
                db.run("SELECT")
            except psycopg.Error as error:
                db.raw.close()
                log.error("The database is out of reach: %s", str(error).partition("\n")[0])
                db = self._take_again() or db
        with suppress(psycopg.Error):
            # Closing frees it too, but only once the server gets round to that.
            db.run("SELECT pg_advisory_unlock_all()")
        db.raw.close()

    def _take_again(self) -> PostgresConnection | None:
        while not self._ending.is_set():
            with suppress(psycopg.Error):
                db = self._take()
                log.warning("The database is in reach again.")
                return db
            self._ending.wait(PRESENCE_SECONDS / 2)
        return None
