"""What the rest of the host may ask of a database."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from tollbar.errors import SetupError, Unavailable

T = TypeVar("T")
Row = tuple[Any, ...]

ROWS_PER_STATEMENT = 500
"""Keeps a statement under both databases' limits on parameters."""
ROWS_PER_SCAN = 64
BYTES_PER_SCAN = 4 * 1024 * 1024
"""A scan yields what it has at either of these, because one row can hold megabytes."""


def new_id() -> str:
    """An id that is never reused. Ids sort by time, so their index grows at one end."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def unavailable() -> Unavailable:
    return Unavailable("The store cannot be used right now: try again shortly.")


def timed_out(seconds: float) -> Unavailable:
    return Unavailable(
        f"The store did not answer within the limit store-seconds ({seconds:g}): try again shortly."
    )


def marks(values: Sized) -> str:
    """A placeholder for each value."""
    return ",".join("?" * len(values))


def in_parts(rows: Iterable[Row]) -> Iterator[list[Row]]:
    part: list[Row] = []
    size = 0
    for row in rows:
        part.append(row)
        size += sum(len(value) for value in row if isinstance(value, str))
        if size >= BYTES_PER_SCAN or len(part) >= ROWS_PER_SCAN:
            yield part
            part, size = [], 0
    if part:
        yield part


class Where(Struct, frozen=True):
    """A condition, or any other piece of SQL, with its parameters."""

    sql: str = "1 = 1"
    parameters: Sequence[Any] = ()

    def also(self, sql: str, *parameters: Any) -> "Where":
        return Where(f"{self.sql} AND {sql}", (*self.parameters, *parameters))

    def matching(self, **columns: str | None) -> "Where":
        """Each column equals its value, where one is given."""
        where = self
        for column, value in columns.items():
            if value is not None:
                # Nothing stored is unprintable, and PostgreSQL cannot even compare with a NUL.
                where = where.also(f"{column} = ?", value if value.isprintable() else "\n")
        return where

    def where(self, other: "Where") -> "Where":
        return self.also(other.sql, *other.parameters)

    def among(self, column: str, values: Collection[Any]) -> "Where":
        return (
            self.also(f"{column} IN ({marks(values)})", *values) if values else self.also("1 = 0")
        )

    def between(self, column: str, since: float | None, until: float | None) -> "Where":
        where = self if since is None else self.also(f"{column} >= ?", since)
        return where if until is None else where.also(f"{column} < ?", until)


class Connection(ABC):
    """Runs SQL that both databases understand, with `?` for each parameter."""

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Row]: ...

    @abstractmethod
    def run(self, sql: str, *parameters: Any) -> int:
        """Return how many rows changed."""

    @abstractmethod
    def columns(self, table: str) -> list[str]: ...

    @abstractmethod
    def scan(self, table: str) -> Iterator[list[Row]]:
        """A whole table, some rows at a time. Read it to its end before the next."""

    @abstractmethod
    def take_time(self) -> None:
        """Lift the limit store-seconds from this transaction, for work on the whole store."""

    @abstractmethod
    def lock(self, table: str, ids: Collection[str]) -> None:
        """Keep other writers that lock these rows waiting until this transaction ends."""

    @abstractmethod
    def define(self, sql: str) -> None:
        """Run a schema statement, written with the types TEXT, INTEGER and REAL."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    def send(self, sql: str, *parameters: Any) -> Iterable[Row]:
        """Run a statement in its turn. In `Store.transact`, only reading its rows waits for it."""
        return self.rows(sql, *parameters)

    def row(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def insert(self, table: str, on_conflict: str = "", /, **row: Any) -> bool:
        """Return whether a row was written. `on_conflict` is what follows `ON CONFLICT`."""
        clause = f" ON CONFLICT {on_conflict}" if on_conflict else ""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks(row)}){clause}"
        return self.run(sql, *row.values()) > 0

    def upsert(self, table: str, key: str, /, **row: Any) -> None:
        """`key` lists the columns of the primary key."""
        updates = ", ".join(f"{column} = excluded.{column}" for column in row)
        self.insert(table, f"({key}) DO UPDATE SET {updates}", **row)

    def delete(self, table: str, /, **key: Any) -> int:
        where = " AND ".join(f"{column} = ?" for column in key)
        return self.run(f"DELETE FROM {table} WHERE {where}", *key.values())

    def run_values(self, sql: str, rows: Sequence[Row]) -> None:
        """Run a statement whose `{values}` stands for many rows: one round trip, not one a row."""
        while rows:
            size = self._part_size(len(rows))
            self.send(_for_rows(sql, len(rows[0]), size), *chain.from_iterable(rows[:size]))
            rows = rows[size:]

    def rows_in(self, sql: str, keys: Collection[str], each: str = "?") -> list[Row]:
        """Run a query whose `{keys}` stands for many keys."""
        return list(self.ask_in(sql, keys, each))

    def ask_in(self, sql: str, keys: Collection[str], each: str = "?") -> Iterator[Row]:
        """`rows_in` by `send`: queries that are asked before any is read share a round trip."""
        parts, left = [], list(keys)
        while left:
            size = self._part_size(len(left))
            parts.append(self.send(_for_keys(sql, each, size), *left[:size]))
            del left[:size]
        return chain.from_iterable(parts)

    def _part_size(self, left: int) -> int:
        return min(left, ROWS_PER_STATEMENT)


@lru_cache(maxsize=128)
def _for_rows(sql: str, width: int, count: int) -> str:
    return sql.replace("{values}", ",".join([f"({marks(range(width))})"] * count))


@lru_cache(maxsize=128)
def _for_keys(sql: str, each: str, count: int) -> str:
    return sql.replace("{keys}", ",".join([each] * count))


class Store(ABC):
    """A database's errors leave as `Unavailable`. All but `lookup` blocks."""

    name: str
    """For messages: it holds no password."""
    path: Path | None = None

    @abstractmethod
    def open(self, *, create: bool, migrate: bool = True) -> None:
        """Check the schema's version, and migrate an older one. With `create`, make the store."""

    @abstractmethod
    def cannot_open(self, error: Exception) -> SetupError:
        """The operator's sentence for an `OSError` or an `Unavailable`."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one snapshot."""

    @abstractmethod
    def write(self, seconds: float | None = None) -> AbstractContextManager[Connection]:
        """A transaction that is durable once it ends. `lock` rows before deciding on them.

        It waits for its turn no longer than `seconds`, or else the limit store-seconds.
        """

    def transact(self, work: Callable[[Connection], T], seconds: float | None = None) -> T:
        """A `write` in few round trips: one whenever `work` reads an answer, and one to commit.

        Up to its first answer, `work` must be safe to run twice.
        """
        with self.write(seconds) as db:
            return work(db)

    @abstractmethod
    def defining(self) -> AbstractContextManager[Connection]:
        """A write that may make the store or change its schema, and excludes others that do."""

    @abstractmethod
    async def lookup(self, query: Callable[..., T], *arguments: Any) -> T:
        """Run `query(connection, *arguments)`, which must be a read of a few rows by key."""

    @abstractmethod
    def enlist(self) -> int:
        """Take a worker id that `live_workers` reports until `close`, or this process's death."""

    @abstractmethod
    def live_workers(self, db: Connection) -> set[int]: ...
