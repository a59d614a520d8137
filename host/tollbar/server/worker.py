"""One process that serves."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from tollbar.errors import SetupError, Unavailable
from tollbar.host import Host
from tollbar.server.binding import url_of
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
            clients = Clients(host.app, settings.limits)
            os.register_at_fork(after_in_child=partial(_detach, listener, clients))
            _run(runner, _serve(host, clients, listener, ready, signals))
        except Unavailable as error:
            cause = str(error.__cause__).partition("\n")[0]
            raise SetupError(f"The host cannot write to its store ({cause}): check --db.") from None


def _run(runner: asyncio.Runner, work: Coroutine[Any, Any, None]) -> None:
    """`sys.exit` in one of a package's callbacks stops the loop, which then carries on."""
    serving = runner.get_loop().create_task(work)

    async def wait() -> None:
        await serving

    while not serving.done():
        try:
            runner.run(wait())
        except SystemExit as error:
            log.error("A package called sys.exit, which the host ignores.", exc_info=error)
    if isinstance(serving.exception(), SystemExit):
        raise SetupError("A package ended the host as it started: see the log above.")


def _detach(listener: socket.socket, clients: Clients) -> None:
    """A process that a package forks must obey signals, and hold none of the host's sockets."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    nothing = os.open(os.devnull, os.O_RDWR)
    # Replaced and not closed, since objects that the child inherited still know these numbers.
    for descriptor in (listener.fileno(), *clients.descriptors()):
        if descriptor >= 0:
            os.dup2(nothing, descriptor, inheritable=False)
    os.close(nothing)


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
            host._note_url(url_of(listener))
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
