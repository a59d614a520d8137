"""One process that serves."""

import asyncio
import gc
import logging
import socket
from collections.abc import Callable
from contextlib import ExitStack

from tollbar.errors import SetupError, Unavailable
from tollbar.host import Host
from tollbar.server.clients import Clients
from tollbar.server.exporting import exporting
from tollbar.server.logs import logging_to_stderr
from tollbar.server.signals import stopped_by_signals
from tollbar.settings import Settings

log = logging.getLogger("tollbar.server")


def work(settings: Settings, listener: socket.socket, ready: Callable[[], None]) -> None:
    host = Host(config=settings)
    with (
        logging_to_stderr(settings, host.scrub),
        # Outside the others, so that a repeated SIGTERM cannot cut their clean-up short.
        ExitStack() as signals,
        exporting(),
        asyncio.Runner(loop_factory=_new_loop) as runner,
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


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()
