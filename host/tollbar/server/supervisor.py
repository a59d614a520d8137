"""`--workers`: a parent that holds the socket, and keeps that many workers on it."""

import logging
import multiprocessing
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from tollbar.errors import SetupError
from tollbar.server.signals import stopped_by_signals
from tollbar.settings import Settings
from tollbar_sdk.errors import TollbarError

log = logging.getLogger("tollbar.server")

CRASHES = 5
"""This many within `CRASH_SECONDS`, in one worker's place, end the host."""
CRASH_SECONDS = 60
TICK_SECONDS = 0.2
READY = ""


class Worker:
    """It says `READY`, or why it cannot start, on a pipe. It stops when the pipe closes."""

    def __init__(self, settings: Settings, listener: socket.socket, crashes: list[float]) -> None:
        self.crashes = crashes
        self.said: str | None = None
        # Not forked: a child must inherit no thread, lock or database connection.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(settings, listener, theirs))
        with theirs:
            self.process.start()

    def listen(self) -> None:
        if self.said is None and self.pipe.poll():
            with suppress(EOFError, OSError):
                self.said = self.pipe.recv()
            if self.said == READY:
                log.info("Worker %s is ready.", self.process.pid)

    def ending(self) -> str:
        status = self.process.exitcode or 0
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        return f"Worker {self.process.pid} ended {how}"


class Supervisor:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._settings = settings
        self._listener = listener
        self._workers: list[Worker] = []
        self._stopping = False

    def run(self, ready: Callable[[], None]) -> int:
        with stopped_by_signals(self._stop):
            try:
                self._start()
                if not self._stopping:
                    ready()
                steady = self._keep()
            finally:
                drained = self._drain()
        return 0 if steady and drained else 1

    def _stop(self) -> None:
        self._stopping = True

    def _start(self) -> None:
        for _ in range(self._settings.workers):
            self._workers.append(Worker(self._settings, self._listener, []))
        while any(worker.said != READY for worker in self._workers):
            ended = self._watch()
            if self._stopping:
                return
            for worker in self._workers:
                if worker.said:
                    raise SetupError(worker.said)
            if ended:
                raise SetupError(
                    f"{ended[0].ending()} as the host started: see the log above, or look for a "
                    "package that ends its process on import."
                )

    def _keep(self) -> bool:
        """Replace the workers that end. False if that does not help."""
        while True:
            ended = self._watch()
            if self._stopping:
                return True
            for worker in ended:
                now = time.monotonic()
                crashes = [*(at for at in worker.crashes if now - at < CRASH_SECONDS), now]
                log.error("%s. %s", worker.ending(), worker.said or "Its calls are indeterminate.")
                if len(crashes) >= CRASHES:
                    log.critical(
                        "Stopping: a worker ended %s times within %s s.", CRASHES, CRASH_SECONDS
                    )
                    return False
                worker.pipe.close()
                self._workers.remove(worker)
                self._workers.append(Worker(self._settings, self._listener, crashes))

    def _watch(self) -> list[Worker]:
        """Wait a moment for news, and return the workers that have ended."""
        starting = [worker.pipe for worker in self._workers if worker.said is None]
        wait([*starting, *(worker.process.sentinel for worker in self._workers)], TICK_SECONDS)
        # In this order, so that the last words of one that has ended are heard.
        ended = [worker for worker in self._workers if not worker.process.is_alive()]
        for worker in self._workers:
            worker.listen()
        return ended

    def _drain(self) -> bool:
        self._listener.close()
        for worker in self._workers:
            worker.pipe.close()
        for worker in self._workers:
            worker.process.join()
        # The signal itself ends a worker that has not begun to serve, or has just finished.
        clean = (0, -signal.SIGTERM)
        return all(w.process.exitcode in clean for w in self._workers if w.said == READY)


def _work(settings: Settings, listener: socket.socket, parent: Connection) -> None:
    def say(word: str) -> None:
        with suppress(OSError):
            parent.send(word)

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        signal.raise_signal(signal.SIGTERM)

    # Ctrl-C reaches the whole process group. Until this worker serves, the parent acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    from tollbar.server.worker import work

    try:
        work(settings, listener, lambda: say(READY))
    except TollbarError as error:
        say(str(error))
        raise SystemExit(1) from None
