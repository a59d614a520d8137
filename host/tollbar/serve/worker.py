"""The part of a process that serves."""

import asyncio
import gc
import logging
import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import anyio

from tollbar.errors import SetupError, Unavailable
from tollbar.host import Host
from tollbar.runtime.serving import Serving
from tollbar.serve.binding import url_of
from tollbar.serve.exporting import exporting
from tollbar.serve.logs import logging_to_stderr
from tollbar.serve.process import detach, run_past_exits, running
from tollbar.serve.server import HttpServer
from tollbar.serve.signals import stopped_by_signals
from tollbar.serve.supervisor import WorkerSetup
from tollbar.store.hosts import Reloaded, Served, this_machine
from tollbar.support.tasks import Background
from tollbar_sdk.errors import TollbarError

log = logging.getLogger("tollbar.server")

YOUNG_OBJECTS = 10_000
"""Python's 700 is less than the calls in flight hold, so it would search those for garbage."""
SWITCH_SECONDS = 0.0005
"""Beside a function that computes in a thread, a call waits this long at each of its many turns."""
RECORD_SECONDS = 1
NOTICE_SECONDS = 0.25
"""Lets the other old workers retire too, before a client is told to ask for its lists again."""


def _nothing() -> None:
    pass


class Worker:
    """`retire` and `record` are for other threads.

    It calls `ready` once it serves, `retired` once it takes no more requests after `retire`, and
    `stopping` on a signal. `outlast` returns when the process has nothing else to do.
    """

    def __init__(
        self,
        setup: WorkerSetup,
        *,
        ready: Callable[[Serving], None],
        retired: Callable[[], None] = _nothing,
        stopping: Callable[[], None] = _nothing,
        outlast: Callable[[], None] = _nothing,
    ) -> None:
        self.has_retired = False
        self._setup = setup
        self._ready, self._retired = ready, retired
        self._stopping, self._outlast = stopping, outlast
        self._retiring = False
        self._wake: Callable[[], object] = _nothing
        self._record: Callable[[Reloaded], None] | None = None
        self._unrecorded: Reloaded | None = None

    def run(self) -> None:
        gc.set_threshold(YOUNG_OBJECTS)
        sys.setswitchinterval(SWITCH_SECONDS)
        setup, settings = self._setup, self._setup.settings
        host = Host(config=settings)
        with (
            logging_to_stderr(settings, host.scrub),
            # Outside the others, so that a repeated SIGTERM cannot cut their clean-up short.
            ExitStack() as signals,
            # A copy, which it can close while a supervisor in this process keeps the socket open.
            setup.listener.dup() as listener,
            running(settings.limits.stop_seconds, self._outlast) as runner,
            exporting(),
        ):
            if self._outlast is _nothing:
                setup.listener.close()  # No supervisor shares this process.
            try:
                if setup.before:
                    from tollbar.serve.reloading import check_extensions

                    check_extensions(setup.before[0], settings)
                    host._must_serve = setup.before[1]
                server = HttpServer(host.app, settings.limits)
                ours = setup.listener, listener, setup.handover.giving, setup.handover.taking
                os.register_at_fork(
                    after_in_child=partial(detach, partial(_descriptors, ours, server))
                )
                run_past_exits(runner, self._serve(host, server, listener, signals))
            except Unavailable as error:
                cause = str(error.__cause__).partition("\n")[0]
                text = f"The host cannot write to its store ({cause}): check --db."
                raise SetupError(text) from None

    def retire(self) -> None:
        """Leave new requests to the other workers, finish those that have begun, and end."""
        self._retiring = True
        with suppress(RuntimeError):  # Its loop has closed.
            self._wake()

    def record(self, outcome: Reloaded) -> None:
        try:
            if self._record:
                self._record(outcome)
            self._unrecorded = None
        except TollbarError as error:
            if outcome is not self._unrecorded:
                log.warning("The outcome of the reload could not be written yet. %s", error)
            self._unrecorded = outcome

    async def _record_again(self) -> None:
        """`tollbar reload` is waiting for it."""
        while True:
            await asyncio.sleep(RECORD_SECONDS)
            if outcome := self._unrecorded:
                await anyio.to_thread.run_sync(self.record, outcome)

    async def _serve(
        self, host: Host, server: HttpServer, listener: socket.socket, signals: ExitStack
    ) -> None:
        loop, stop, leave = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

        def on_signal() -> None:
            self._stopping()
            with suppress(RuntimeError):  # Its loop has closed.
                loop.call_soon_threadsafe(stop.set)
                self._wake()

        self._wake = partial(loop.call_soon_threadsafe, leave.set)
        async with server, host:
            if self._retiring:
                return
            signals.enter_context(stopped_by_signals(on_signal))
            # What boot made lives as long as the process, so no collection need walk it again.
            gc.freeze()
            self._announce(host, url_of(listener))
            await server.accept(listener, self._setup.handover)
            self._ready(host._serving)
            async with Background() as background:
                background.start(self._record_again)
                await leave.wait()
            if not stop.is_set():
                async with anyio.create_task_group() as group:
                    group.start_soon(self._finish, host, server, group.cancel_scope)
                    await stop.wait()
                    group.cancel_scope.cancel()
            if stop.is_set():
                log.info("Stopping, once the calls in flight have finished.")
                host._end_streams()
                await server.stop_accepting()

    async def _finish(self, host: Host, server: HttpServer, waiting: anyio.CancelScope) -> None:
        await server.leave()
        self.has_retired = True
        self._retired()
        await asyncio.sleep(NOTICE_SECONDS)
        await host._retire(server.all_gone)
        waiting.cancel()

    def _announce(self, host: Host, url: str) -> None:
        host._note_url(url)
        if pid := self._setup.signalled:
            served = partial(Served, this_machine(), pid, url)
            host._note_served(served())
            self._record = lambda outcome: host._note_served(served(outcome))


def _descriptors(sockets: tuple[socket.socket, ...], server: HttpServer) -> list[int]:
    return [*(each.fileno() for each in sockets), *server.descriptors()]
