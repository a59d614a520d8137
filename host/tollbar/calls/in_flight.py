"""The calls in flight on this worker."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from tollbar.errors import TooManyRequests, Unavailable

T = TypeVar("T")


class InFlight:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._loop = asyncio.get_running_loop()
        self._counts: dict[str | None, int] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._abandoned: set[asyncio.Task[Any]] = set()
        self._draining = False

    def begin(self, owner: str | None) -> None:
        """Count a call against a minted credential. A nested one has none: its parent counts."""
        count = self._counts.get(owner, 0)
        if owner is not None and self._draining:
            raise Unavailable("The host is stopping: try again shortly.")
        if owner is not None and count >= self._limit:
            raise TooManyRequests(
                f"This session is at the limit calls-in-flight ({self._limit}): "
                "wait for some of its calls to finish."
            )
        self._counts[owner] = count + 1

    def end(self, owner: str | None) -> None:
        self._counts[owner] -= 1
        if not self._counts[owner]:
            del self._counts[owner]

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        # Not through the loop's task factory, which is for the tasks that packages start.
        task = asyncio.Task(work, loop=self._loop)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def abandon(self, task: asyncio.Task[Any]) -> None:
        """Keep a task that the host does not wait for when it stops."""
        self._abandoned.add(task)
        task.add_done_callback(self._abandoned.discard)

    async def drain(self) -> None:
        """Refuse new calls, and wait until each one in flight has ended."""
        self._draining = True
        await self.all_ended()

    async def all_ended(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
