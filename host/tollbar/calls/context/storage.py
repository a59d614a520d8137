"""`ctx.storage`."""

import asyncio
import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
from anyio import to_thread

from tollbar.packages.results import encode
from tollbar.packages.tables import construct, is_model
from tollbar.store import Store
from tollbar.store.storage import delete_value, read_items, read_value, swap_value, write_value
from tollbar_sdk import ToolError

T = TypeVar("T")
Locks = WeakValueDictionary[tuple[str, ...], asyncio.Lock]

KEY_CHARACTERS = 512
MASK = b'"**********"'


class Storage:
    def __init__(self, store: Store, locks: Locks, project: str, package: str, limit: int) -> None:
        self._store = store
        self._locks = locks
        self._space = project, package
        self._limit = limit

    async def get(self, key: str, default: Any = None, *, type: Any = Any) -> Any:
        text = await self._store.lookup(read_value, self._address(key))
        return default if text is None else _decode(text, type)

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
            return [(key, _decode(text, type)) for key, text in rows]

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
                value = change(copy.deepcopy(default) if old is None else _decode(old, type))
                if await self._write(swap_value, address, old, self._encode(value)):
                    return value

    def _address(self, key: str) -> tuple[str, str, str]:
        if len(key) > KEY_CHARACTERS or not key.isprintable():
            raise ToolError(f"A storage key is at most {KEY_CHARACTERS} printable characters.")
        return *self._space, key

    def _encode(self, value: Any) -> str:
        encoded = encode(value)
        if MASK in encoded:
            _refuse_masked(value)
        if len(encoded) > self._limit:
            raise ToolError(f"A stored value is over the limit result-bytes ({self._limit}).")
        return encoded.decode()

    async def _write(self, change: Callable[..., bool], *arguments: Any) -> bool:
        def write() -> bool:
            with self._store.write() as db:
                return change(db, *arguments)

        return await to_thread.run_sync(write)


def _decode(text: str, type: Any) -> Any:
    return msgspec.json.decode(text, type=type, dec_hook=_as_model)


def _as_model(cls: Any, value: Any) -> Any:
    if is_model(cls):
        return cls.model_validate_json(msgspec.json.encode(value), by_alias=True, by_name=True)
    return construct(cls, value)


def _refuse_masked(value: Any) -> None:
    """pydantic writes a secret as stars, so storing it would lose it."""
    if hasattr(value, "get_secret_value"):
        raise TypeError("A pydantic secret would be stored as stars: store its plain value.")
    if isinstance(value, Mapping) or is_model(type(value)):
        value = list(dict(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            _refuse_masked(item)
