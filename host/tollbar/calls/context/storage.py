"""`ctx.storage`."""

import asyncio
import copy
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
from anyio import to_thread

from tollbar.errors import ToolError
from tollbar.packages.results import encode
from tollbar.store import Connection, Store

T = TypeVar("T")
Locks = WeakValueDictionary[tuple[str, ...], asyncio.Lock]

KEY_CHARACTERS = 512
_ONE = "project = ? AND package = ? AND key = ?"
_INSERT = "INSERT INTO storage VALUES (?, ?, ?, ?) ON CONFLICT (project, package, key) DO "


class Storage:
    def __init__(self, store: Store, locks: Locks, project: str, package: str, limit: int) -> None:
        self._store = store
        self._locks = locks
        self._space = project, package
        self._limit = limit

    async def get(self, key: str, default: Any = None, *, type: Any = Any) -> Any:
        text = await self._store.lookup(_read, self._address(key))
        return default if text is None else msgspec.json.decode(text, type=type)

    async def set(self, key: str, value: Any) -> None:
        sql = _INSERT + "UPDATE SET value = excluded.value"
        await self._write(sql, *self._address(key), self._encode(value))

    async def delete(self, key: str) -> bool:
        return await self._write(f"DELETE FROM storage WHERE {_ONE}", *self._address(key))

    async def items(
        self, prefix: str = "", *, type: Any = Any, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, Any]]:
        # No key holds the last code point, which is not printable.
        bounds = (*self._address(prefix), prefix + chr(0x10FFFF))
        sql = (
            "SELECT key, value FROM storage WHERE project = ? AND package = ? AND key >= ? "
            f"AND key < ? ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT ?"
        )

        def read() -> list[tuple[str, Any]]:
            with self._store.read() as db:
                rows = db.rows(sql, *bounds, 2**62 if limit is None else min(max(limit, 0), 2**62))
            return [(key, msgspec.json.decode(text, type=type)) for key, text in rows]

        return await to_thread.run_sync(read)

    async def update(
        self, key: str, change: Callable[[Any], T], default: Any = None, *, type: Any = Any
    ) -> T:
        # Compare and swap, so that package code never runs while the store is locked. The lock
        # here only spares this worker's calls from retrying against each other.
        address = self._address(key)
        async with self._locks.setdefault(address, asyncio.Lock()):
            while True:
                old = await self._store.lookup(_read, address)
                if old is None:
                    value = change(copy.deepcopy(default))
                    swapped = await self._write(_INSERT + "NOTHING", *address, self._encode(value))
                else:
                    value = change(msgspec.json.decode(old, type=type))
                    sql = f"UPDATE storage SET value = ? WHERE {_ONE} AND value = ?"
                    swapped = await self._write(sql, self._encode(value), *address, old)
                if swapped:
                    return value

    def _address(self, key: str) -> tuple[str, ...]:
        if len(key) > KEY_CHARACTERS or not key.isprintable():
            raise ToolError(f"A storage key is at most {KEY_CHARACTERS} printable characters.")
        return *self._space, key

    def _encode(self, value: Any) -> str:
        encoded = encode(value)
        if len(encoded) > self._limit:
            raise ToolError(f"A stored value is over the limit result-bytes ({self._limit}).")
        return encoded.decode()

    async def _write(self, sql: str, *parameters: str) -> bool:
        def write() -> bool:
            with self._store.write() as db:
                return db.run(sql, *parameters) > 0

        return await to_thread.run_sync(write)


def _read(db: Connection, address: tuple[str, ...]) -> str | None:
    text: str | None = db.value(f"SELECT value FROM storage WHERE {_ONE}", *address)
    return text
