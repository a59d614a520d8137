"""The calls in flight on this worker."""

import asyncio
from typing import Any

from tollbar.errors import TooManyRequests, Unavailable
from tollbar.support.tasks import TaskSet


class InFlight:
    def __init__(self, limit: int) -> None:
        self.tasks = TaskSet()
        self._limit = limit
        self._counts: dict[str | None, int] = {}
        self._abandoned: set[asyncio.Task[Any]] = set()
        self._draining = False

    def begin(self, root_credential: str | None) -> None:
        """Count a call against a minted credential. A nested one has none: its parent counts."""
        count = self._counts.get(root_credential, 0)
        if root_credential is not None and self._draining:
            raise Unavailable("The host is stopping: try again shortly.")
        if root_credential is not None and count >= self._limit:
            raise TooManyRequests(
                f"This session is at the limit calls-in-flight ({self._limit}): "
                "wait for some of its calls to finish."
            )
        self._counts[root_credential] = count + 1

    def end(self, root_credential: str | None) -> None:
        self._counts[root_credential] -= 1
        if not self._counts[root_credential]:
            del self._counts[root_credential]

    def abandon(self, task: asyncio.Task[Any]) -> None:
        """Keep a task that the host does not wait for when it stops."""
        self._abandoned.add(task)
        task.add_done_callback(self._abandoned.discard)

    async def drain(self) -> None:
        """Refuse new calls, and wait until each one in flight has ended."""
        self._draining = True
        with self.tasks:
            await self.tasks.all_ended()
