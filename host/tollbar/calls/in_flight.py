"""The calls in flight on this worker."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from typing import Any

import anyio

from tollbar.calls.deadlines import Deadlines
from tollbar.errors import TooManyRequests, Unavailable


class InFlight:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counts: Counter[str | None] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._landed: asyncio.Event | None = None
        self.deadlines = Deadlines()
        # anyio would work out anew for each scope which event loop is running.
        self.new_scope = type(anyio.CancelScope())

    def begin(self, root: str | None) -> None:
        """Count a call against a minted credential. A nested one has none: its parent counts."""
        if root is not None and self._landed:
            raise Unavailable("The host is stopping: try again shortly.")
        if root is not None and self._counts[root] >= self._limit:
            raise TooManyRequests(
                f"This session is at the limit calls-in-flight ({self._limit}): "
                "wait for some of its calls to finish."
            )
        self._counts[root] += 1

    def end(self, root: str | None) -> None:
        self._counts[root] -= 1
        if not self._counts[root]:
            del self._counts[root]
            if self._landed and not self._counts:
                self._landed.set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def drain(self) -> None:
        """Refuse new calls, and wait until each one in flight has its outcome."""
        self._landed = asyncio.Event()
        if self._counts:
            await self._landed.wait()
