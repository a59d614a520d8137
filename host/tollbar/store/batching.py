"""Reads by key that share one query, if they are asked for in the same turn of the loop."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextvars import Context
from typing import Generic

from tollbar.store.base import Connection, Store, T


class BatchedLookup(Generic[T]):
    """It is no cache: a read never joins a query that has begun, whose answer may be too old."""

    def __init__(
        self, store: Store, query: Callable[[Connection, Collection[str]], Mapping[str, T]]
    ) -> None:
        self._store = store
        self._query = query
        self._asked: list[tuple[str, asyncio.Future[T | None]]] = []
        self._reading: set[asyncio.Task[None]] = set()

    def get(self, key: str) -> asyncio.Future[T | None]:
        loop = asyncio.get_running_loop()
        if not self._asked:
            self._reading.add(task := asyncio.Task(self._read(), loop=loop, context=Context()))
            task.add_done_callback(self._reading.discard)
        self._asked.append((key, future := loop.create_future()))
        return future

    async def _read(self) -> None:
        asked, self._asked = self._asked, []
        try:
            found = await self._store.lookup(self._query, {key for key, _ in asked})
        except Exception as error:
            for _, future in asked:
                if not future.done():
                    future.set_exception(error)
        else:
            for key, future in asked:
                if not future.done():
                    future.set_result(found.get(key))
