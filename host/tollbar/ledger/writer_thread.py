"""The thread in which the ledger waits for the disk."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class WriterThread:
    """Runs jobs in order, with less CPU for each than a `ThreadPoolExecutor` takes."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._jobs = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="tollbar-ledger", daemon=True)
        self._thread.start()
        self._is_closed = False

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        if self._is_closed:
            raise RuntimeError("the ledger is closed")
        future = self._loop.create_future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        """Blocks until the jobs that it was given have ended."""
        self._is_closed = True
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while taken := self._jobs.get():
            self._do(*taken)
            del taken  # A job can hold megabytes of results.

    def _do(self, job: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        try:
            answer = future.set_result, job()
        except Exception as error:
            answer = future.set_exception, error
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(_deliver, future, *answer)


def _deliver(future: asyncio.Future[Any], resolve: Callable[[Any], None], value: Any) -> None:
    if not future.done():
        resolve(value)
