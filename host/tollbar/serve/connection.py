"""One client's socket. Hypercorn parses and frames, and every wait for the client has a deadline.

It stands in for hypercorn's `TCPServer`, which waits without end for a reply to be read.
"""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal

from hypercorn.events import Closed, Event, RawData, Updated
from hypercorn.protocol.h11 import H11Protocol
from hypercorn.typing import ConnectionState
from starlette.types import ASGIApp, Message, Scope

from tollbar.errors import InvalidRequest, TooSlow
from tollbar.serve.http1 import Http1Only, Inbox, refusal
from tollbar.support.tasks import TaskSet
from tollbar_sdk.errors import TollbarError

if TYPE_CHECKING:
    from tollbar.serve.server import HttpServer

log = logging.getLogger("tollbar.server")

READ_BYTES = 64 * 1024
FRESH_SECONDS = 1
"""A reply this young is not dropped to free memory: its call has run, and it may yet be read."""
RESET_POLL_SECONDS = 0.05

Phase = Literal["idle", "headers", "request", "closing"]


class ClientConnection:
    def __init__(
        self, server: "HttpServer", reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._server = server
        self._limits = server.limits
        self._reader = reader
        self._writer = writer
        self._http = Http1Only(self._limits.header_bytes)
        self._inbox = Inbox()
        self._tasks = TaskSet()
        self._ended = asyncio.Event()
        self._unread = False
        """Whether the client may still be sending a request that has been answered."""
        self._half_closed = False
        self._sent_ahead = b""
        """The start of the next reply, if that has been written already."""
        self._blocked_since = inf
        self._blocked_for = 0.0
        self._enter("idle", self._limits.idle_seconds)

    async def run(self) -> None:
        protocol = self._new_protocol()
        try:
            with self._tasks:
                reading = self._tasks.start(self._read, protocol)
                await self._ended.wait()
                reading.cancel()
                await self._tasks.all_ended()
            await protocol.handle(Closed())
            self._server.release(self)
            await self._hang_up()
        finally:
            self.drop()

    @property
    def descriptor(self) -> int:
        return -1 if self._writer.is_closing() else self._writer.get_extra_info("socket").fileno()

    def waiting_since(self) -> float:
        """Since when the host has waited for this client. Infinite while it is the host's turn."""
        its_turn = self._phase != "request" or self._http.awaits_body or self._ended.is_set()
        return min(self._since if its_turn else inf, self._blocked_since)

    def can_be_shed(self, now: float) -> bool:
        return self._http.awaits_body or now - self._blocked_since > FRESH_SECONDS

    def check_deadlines(self, now: float) -> None:
        limits = self._limits
        if now - self._blocked_since + self._blocked_for > limits.reply_seconds:
            limit = f"reply-seconds ({limits.reply_seconds:g})"
            self.drop(TooSlow(f"It was not read within the limit {limit}."))
        elif now > self._deadline and self._phase == "headers":
            limit = f"header-seconds ({limits.header_seconds:g})"
            self.drop(TooSlow(f"The headers did not arrive within the limit {limit}."))
        elif now > self._deadline:
            self.drop()

    def end_if_idle(self) -> None:
        if self._phase == "idle":
            self._end()

    async def hand_over(self, give: Callable[[int], bool]) -> None:
        """If it is idle. What the client sends from now on stays in the socket for the taker."""
        transport: Any = self._writer.transport
        if self._phase != "idle" or self._ended.is_set() or not transport.is_reading():
            return
        transport.pause_reading()
        # Bytes that have been read already begin a request within these turns.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        if transport.is_closing():
            return
        at_rest = self._phase == "idle" and not self._http.has_unparsed_bytes
        if at_rest and not transport.get_write_buffer_size() and give(self.descriptor):
            self.drop()
        else:
            transport.resume_reading()

    def drop(self, error: TollbarError | None = None) -> None:
        """Let go of the socket now. A call that has begun runs on."""
        if error and self._blocked_since < inf:
            log.warning("A reply to %s was dropped. %s", self._address("peername"), error)
        elif error and self._phase != "closing":
            self._refuse(error)
        self._end()
        self._server.forget(self)
        if not self._writer.is_closing():
            # uvloop puts off a small write until the loop's turn ends, but `close` sends it first.
            self._writer.close()
        self._writer.transport.abort()

    async def spawn_app(
        self, app: ASGIApp, config: object, scope: Scope, send: Callable[[Any], Awaitable[None]]
    ) -> Callable[[Message], Awaitable[None]]:
        """Hypercorn calls this for each request, and gives the body to what it returns."""
        self._blocked_for = 0
        self._enter("request", inf)
        inbox = self._inbox = Inbox()

        async def respond() -> None:
            try:
                await app(scope, inbox.get, send)
                await send(None)
            except (Exception, SystemExit):
                log.exception("The reply to a request for %r failed.", scope["path"][:200])
                self.drop()
            except asyncio.CancelledError:
                # A package's response may raise it too, and its client must not be left waiting.
                self._end()
                raise

        self._tasks.start(respond)
        return inbox.put

    def _new_protocol(self) -> H11Protocol:
        app: Any = self._server.app
        spawner: Any = self
        protocol = H11Protocol(
            app,
            self._server.config,
            self._server.context,
            spawner,
            ConnectionState({}),
            ssl=False,
            client=self._address("peername"),
            server=self._address("sockname"),
            send=self._on_event,
        )
        protocol.connection = self._http
        return protocol

    def _address(self, end: str) -> Any:
        address = self._writer.get_extra_info(end)
        return address and address[:2]

    async def _read(self, protocol: H11Protocol) -> None:
        try:
            # A request that has been refused must not go on to run.
            while (data := await self._reader.read(READ_BYTES)) and not self._ended.is_set():
                if self._phase == "idle":
                    self._enter("headers", self._limits.header_seconds)
                await protocol.handle(RawData(data))
                if self._http.awaits_body:
                    self._server.hold(self, len(data))
                elif self._blocked_since == inf:
                    self._server.release(self)
            if self._phase == "request" and not self._ended.is_set():
                await self._outlast_half_close()
        except TollbarError as error:
            self._refuse(error)
            self._unread = True
        except OSError:
            pass
        finally:
            self._end()

    async def _outlast_half_close(self) -> None:
        """The client sends no more. Returns if it turns out to read no more either."""
        if self._http.awaits_body:
            # The app gives no reply to a client that has left, and hypercorn would send 500.
            raise InvalidRequest("The request ended before its body was whole.")
        if not self._http.is_unanswered:
            return
        self._half_closed = True
        # Only a write tells the two apart: a closed socket answers it with a reset.
        self._sent_ahead = b"HTTP/1.1 "
        self._writer.write(self._sent_ahead)
        client = self._writer.get_extra_info("socket")
        while not self._writer.is_closing():
            if client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                return
            await asyncio.sleep(RESET_POLL_SECONDS)

    async def _on_event(self, event: Event) -> None:
        if isinstance(event, RawData):
            await self._send(event.data)
        elif isinstance(event, Closed):
            self._unread |= self._http.awaits_body
            self._end()
        elif isinstance(event, Updated) and event.idle and self._phase != "closing":
            if self._half_closed or not self._server.is_kept(self):
                self._end()
            else:
                self._enter("idle", self._limits.idle_seconds)

    async def _send(self, data: bytes) -> None:
        if self._phase == "closing" or self._writer.is_closing():
            self._end()
            return
        self._write(data)
        if self._writer.transport.get_write_buffer_size() > READ_BYTES:
            self._blocked_since = monotonic()
            self._server.hold(self, len(data))
            try:
                await self._writer.drain()
            except OSError:
                self._end()
            finally:
                self._blocked_for += monotonic() - self._blocked_since
                self._blocked_since = inf
                self._server.release(self)

    def _write(self, data: bytes) -> None:
        self._writer.write(data.removeprefix(self._sent_ahead))
        self._sent_ahead = b""

    def _refuse(self, error: TollbarError) -> None:
        if self._http.is_unanswered and not self._writer.is_closing():
            self._write(refusal(error))
        self._enter("closing", self._limits.body_seconds)

    async def _hang_up(self) -> None:
        with suppress(OSError):
            if self._unread and not self._writer.is_closing():
                # Closing on unread bytes resets the connection, and the client loses the reply.
                self._enter("closing", self._limits.body_seconds)
                self._writer.write_eof()
                while await self._reader.read(READ_BYTES):
                    pass
            self._enter("closing", self._limits.reply_seconds)
            self._writer.close()
            await self._writer.wait_closed()

    def _enter(self, phase: Phase, seconds: float) -> None:
        self._phase, now = phase, monotonic()
        self._deadline = now + seconds
        if phase != "closing":
            self._since = now

    def _end(self) -> None:
        self._inbox.close()
        self._ended.set()
