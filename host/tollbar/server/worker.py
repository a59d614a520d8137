"""One process that serves."""

import asyncio
import gc
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tollbar.errors import SetupError, Unavailable
from tollbar.host import Host
from tollbar.server.clients import Clients
from tollbar.server.exporting import exporting
from tollbar.server.logs import logging_to_stderr
from tollbar.server.signals import stopped_by_signals
from tollbar.settings import Settings

log = logging.getLogger("tollbar.server")

YOUNG_OBJECTS = 10_000
"""Python's 700 is less than the calls in flight hold, so it would search those for garbage."""


def work(settings: Settings, listener: socket.socket, ready: Callable[[], None]) -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    host = Host(config=settings)
    with (
        logging_to_stderr(settings, host.scrub),
        # Outside the others, so that a repeated SIGTERM cannot cut their clean-up short.
        ExitStack() as signals,
        _running(settings.limits.stop_seconds) as runner,
        exporting(),
    ):
        try:
            runner.run(_serve(host, Clients(host.app, settings.limits), listener, ready, signals))
        except Unavailable as error:
            cause = str(error.__cause__).partition("\n")[0]
            raise SetupError(f"The host cannot write to its store ({cause}): check --db.") from None


async def _serve(
    host: Host,
    clients: Clients,
    listener: socket.socket,
    ready: Callable[[], None],
    signals: ExitStack,
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal() -> None:
        if not stop.is_set():
            loop.call_soon_threadsafe(stop.set)

    async with host:
        signals.enter_context(stopped_by_signals(on_signal))
        # What boot made lives as long as the process, so no collection need walk it again.
        gc.freeze()
        try:
            await clients.accept(listener)
            ready()
            await stop.wait()
        finally:
            stop.set()
        log.info("Stopping, once the calls in flight have finished.")
        await clients.stop_accepting()
    await clients.close()


@contextmanager
def _running(seconds: float) -> Iterator[asyncio.Runner]:
    """A handler that timed out may still run, and Python would wait for its thread for ever."""
    closed = threading.Event()

    def abandon_stragglers() -> None:
        if closed.wait(seconds):
            threading.main_thread().join()
            time.sleep(seconds)
        stuck = any(thread.is_alive() and not thread.daemon for thread in threading.enumerate())
        if stuck:
            os._exit(0)

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        yield runner
        threading.Thread(target=abandon_stragglers, daemon=True).start()
    closed.set()


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()
