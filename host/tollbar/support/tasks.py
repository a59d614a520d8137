"""The owners of work that runs in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Self

import anyio
from anyio.abc import TaskGroup

log = logging.getLogger("tollbar")

AsyncFunction = Callable[..., Awaitable[Any]]


class Background:
    """An anyio task group for a long-lived object, which one task may open and another close.

    A failure is logged and ends no other work. Closing cancels what is left, and waits for it.
    """

    _group: TaskGroup
    _holder: asyncio.Task[None]

    async def __aenter__(self) -> Self:
        opened = anyio.Event()

        async def hold() -> None:
            async with anyio.create_task_group() as self._group:
                opened.set()
                await anyio.sleep_forever()

        # A task group must be left by the task that entered it, so it gets a task of its own.
        self._holder = asyncio.create_task(hold())
        with anyio.CancelScope(shield=True):
            await opened.wait()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._holder])

    def cancel(self) -> None:
        self._group.cancel_scope.cancel()

    def start(self, work: AsyncFunction, *arguments: Any) -> anyio.CancelScope:
        """Cancelling the returned scope ends this work alone."""
        scope = anyio.CancelScope()

        async def run() -> None:
            with scope:
                await _logging_failure(work, arguments)

        self._group.start_soon(run)
        return scope


class TaskSet:
    """For the tasks of each request: starting one in an anyio group takes a tenth of a call's CPU.

    A failure is logged and ends no other work. Leaving cancels what is left, and does not wait.
    """

    __slots__ = ("_tasks",)

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def start(self, work: AsyncFunction, *arguments: Any) -> asyncio.Task[None]:
        task = asyncio.create_task(_logging_failure(work, arguments))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def all_ended(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)


async def _logging_failure(work: AsyncFunction, arguments: tuple[Any, ...]) -> None:
    try:
        await work(*arguments)
    except Exception:
        log.exception("Work in the background failed.")
