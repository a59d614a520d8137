"""Keeps `sys.exit` in a package's task from ending the host.

asyncio lets `SystemExit` and `KeyboardInterrupt` out of any task and out of the loop itself.
"""

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any

runs_package_code: ContextVar[bool] = ContextVar("tollbar.runs_package_code", default=False)
"""Set in a task that runs package code, and so inherited by the tasks that it starts."""


class Exited(Exception):
    pass


class _Factory:
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __call__(self, loop: Any, work: Any, **options: Any) -> Any:
        guard = _contained(work) if runs_package_code.get() else work
        if self._inner:
            task = self._inner(loop, guard, **options)
        else:
            given = {key: value for key, value in options.items() if value is not None}
            task = asyncio.Task(guard, loop=loop, **given)
        if guard is not work:
            # A task that is cancelled before it starts never reaches the inner coroutine.
            task.add_done_callback(lambda _: work.close())
        return task


def contain_exits() -> None:
    """For the running loop. Tasks of a product that embeds the host are left as they are."""
    loop = asyncio.get_running_loop()
    if not isinstance(factory := loop.get_task_factory(), _Factory):
        loop.set_task_factory(_Factory(factory))


async def _contained(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise Exited(f"a task raised {error!r}") from error
