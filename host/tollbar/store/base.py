"""What the rest of the host may ask of a database."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from tollbar.errors import SetupError, Unavailable

T = TypeVar("T")
Row = tuple[Any, ...]

ROWS_PER_STATEMENT = 500
"""Keeps a statement under both databases' limits on parameters."""
ROWS_PER_SCAN = 64
"""Few, because one row can hold megabytes."""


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


class Connection(ABC):
    """Runs SQL that both databases understand, with `?` for each parameter."""

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Row]: ...

    @abstractmethod
    def run(self, sql: str, *parameters: Any) -> int:
        """Return how many rows changed."""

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

    def row(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def run_values(self, sql: str, rows: Sequence[Row]) -> None:
        """Run a statement whose `{values}` stands for many rows: one round trip, not one a row."""
        for part in self._parts(rows):
            values = ",".join([f"({marks(part[0])})"] * len(part))
            self.run(sql.replace("{values}", values), *chain.from_iterable(part))

    def rows_in(self, sql: str, keys: Collection[str]) -> list[Row]:
        """Run a query whose `{keys}` stands for many keys."""
        found = []
        for part in self._parts(list(keys)):
            found += self.rows(sql.replace("{keys}", marks(part)), *part)
        return found

    def _parts(self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        start = 0
        while start < len(items):
            size = self._part_size(min(len(items) - start, ROWS_PER_STATEMENT))
            yield items[start : start + size]
            start += size

    def _part_size(self, most: int) -> int:
        return most


class Store(ABC):
    """A database's errors leave as `Unavailable`. All but `lookup` blocks."""

    name: str
    """For messages: it holds no password."""
    path: Path | None = None

    @abstractmethod
    def open(self, *, create: bool) -> None:
        """Check the schema's version. With `create`, make or migrate the store."""

    @abstractmethod
    def cannot_open(self, error: Exception) -> SetupError:
        """The operator's sentence for an `OSError` or an `Unavailable`."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one snapshot."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once it ends. `lock` rows before deciding on them."""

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
