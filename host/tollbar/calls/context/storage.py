"""`ctx.storage`."""

import asyncio
import copy
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from anyio import to_thread

from tollbar.runtime.stored_values import from_text, to_text
from tollbar.store import Store
from tollbar.store.storage import delete_value, read_items, read_value, swap_value, write_value
from tollbar_sdk import ToolError

T = TypeVar("T")
Locks = WeakValueDictionary[tuple[str, ...], asyncio.Lock]

KEY_CHARACTERS = 512


class Storage:
    def __init__(self, store: Store, locks: Locks, project: str, package: str, limit: int) -> None:
        self._store = store
        self._locks = locks
        self._space = project, package
        self._limit = limit

    async def get(self, key: str, default: Any = None, *, type: Any = Any) -> Any:
        text = await self._store.lookup(read_value, self._address(key))
        return default if text is None else from_text(text, type)

    async def set(self, key: str, value: Any) -> None:
        await self._write(write_value, self._address(key), self._encode(value))

    async def delete(self, key: str) -> bool:
        return await self._write(delete_value, self._address(key))

    async def items(
        self, prefix: str = "", *, type: Any = Any, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, Any]]:
        def read() -> list[tuple[str, Any]]:
            with self._store.read() as db:
                rows = read_items(db, self._address(prefix), limit, reverse)
            return [(key, from_text(text, type)) for key, text in rows]

        return await to_thread.run_sync(read)

    async def update(
        self, key: str, change: Callable[[Any], T], default: Any = None, *, type: Any = Any
    ) -> T:
        # Compare and swap, so that package code never runs while the store is locked. The lock
        # here only spares this worker's calls from retrying against each other.
        address = self._address(key)
        async with self._locks.setdefault(address, asyncio.Lock()):
            while True:
                old = await self._store.lookup(read_value, address)
                value = change(copy.deepcopy(default) if old is None else from_text(old, type))
                if await self._write(swap_value, address, old, self._encode(value)):
                    return value

    def _address(self, key: str) -> tuple[str, str, str]:
        if len(key) > KEY_CHARACTERS or not key.isprintable():
            raise ToolError(f"A storage key is at most {KEY_CHARACTERS} printable characters.")
        return *self._space, key

    def _encode(self, value: Any) -> str:
        if len((text := to_text(value)).encode()) > self._limit:
            raise ToolError(f"A stored value is over the limit result-bytes ({self._limit}).")
        return text

    async def _write(self, change: Callable[..., bool], *arguments: Any) -> bool:
        return await to_thread.run_sync(self._store.transact, lambda db: change(db, *arguments))
