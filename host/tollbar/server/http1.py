"""Hypercorn's HTTP/1.1 protocol, with no way to leave it.

Hypercorn has no setting for that. A connection that it upgrades to HTTP/2 or a WebSocket escapes
its idle timer, and on HTTP/2 carries a hundred requests that each stall on their own.

This is the only file that overrides hypercorn's private methods:

- `_check_protocol` would upgrade to HTTP/2. Here it refuses that.
- `_create_stream` would open a WebSocket. Here it makes only HTTP streams, and bounds the headers.
- `_send_h11_event` would send a reply's head in a packet of its own. Here it waits for the body.
- `_send_error_response` would send an empty reply. Here it raises, so the client gets the cause.
"""

import sys
import time
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from itertools import chain
from typing import Any

import h11
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config
from hypercorn.events import RawData
from hypercorn.protocol.events import Request
from hypercorn.protocol.h11 import STREAM_ID, H11Protocol
from hypercorn.protocol.http_stream import HTTPStream
from hypercorn.typing import H11SendableEvent

from tollbar.errors import InvalidRequest, TooLarge
from tollbar.settings import Limits
from tollbar_sdk.errors import TollbarError


class Dated(Config):
    """Adds only `date` to a reply, and spells that once a second."""

    _second, _date = 0, b""

    def response_headers(self, protocol: str) -> list[tuple[bytes, bytes]]:
        if (second := int(time.time())) != self._second:
            self._second, self._date = second, formatdate(second, usegmt=True).encode()
        return [(b"date", self._date)]


def new_config(limits: Limits) -> Config:
    config = Dated()
    config.errorlog = None
    config.keep_alive_max_requests = sys.maxsize
    config.h11_max_incomplete_size = limits.header_bytes
    return config


class Http1(H11Protocol):
    """`handle` raises a `TollbarError` for what is no acceptable request."""

    def __init__(
        self,
        app: Any,
        config: Config,
        spawner: Any,
        client: Any,
        server: Any,
        send: Callable[[Any], Awaitable[None]],
    ) -> None:
        context: Any = WorkerContext(None)
        state: Any = {}
        super().__init__(app, config, context, spawner, state, False, client, server, send)
        self._head = b""
        """A reply's head, which waits for the body so that one packet can carry both."""

    @property
    def is_unanswered(self) -> bool:
        return self.connection.our_state in (h11.IDLE, h11.SEND_RESPONSE)

    @property
    def awaits_body(self) -> bool:
        return self.connection.their_state is h11.SEND_BODY

    @property
    def has_unread_bytes(self) -> bool:
        return bool(self.connection.trailing_data[0])

    def untie(self) -> None:
        """Break the cycles, once done. The collector seldom looks at objects of this age."""
        self.stream = None
        del self.send, self.task_group

    async def _check_protocol(self, event: h11.Request) -> None:
        if not event.http_version.startswith(b"1."):
            raise InvalidRequest("This host speaks HTTP/1.1: leave HTTP/2 to a proxy in front.")

    async def _create_stream(self, request: h11.Request) -> None:
        headers = [(name.lower(), value) for name, value in request.headers.raw_items()]
        size, names = len(request.target) + sum(map(len, chain(*headers))), dict(headers)
        if size > self.config.h11_max_incomplete_size:
            raise self._too_large()
        if b"content-length" in names and b"transfer-encoding" in names:
            # A proxy could read it the other way, and so pass on a request that it never saw.
            raise InvalidRequest("Send Content-Length or Transfer-Encoding, not both.")
        self.stream = HTTPStream(
            self.app,
            self.config,
            self.context,
            self.task_group,
            self.ssl,
            self.client,
            self.server,
            self.stream_send,
            STREAM_ID,
        )
        version, method = request.http_version.decode(), request.method.decode().upper()
        await self.stream.handle(
            Request(STREAM_ID, headers, version, method, request.target, self.connection_state)
        )

    async def _send_h11_event(self, event: H11SendableEvent) -> None:
        try:
            data, self._head = self._head + self.connection.send(event), b""
        except h11.LocalProtocolError:
            if self.connection.their_state is not h11.ERROR:
                raise
            return
        # A stream's head goes at once: its first part may be long in coming.
        if type(event) is h11.Response and b"\r\ncontent-length: " in data:
            self._head = data
        elif data:
            await self.send(RawData(data))

    async def _send_error_response(self, status_code: int) -> None:
        if status_code == 431:
            raise self._too_large()
        raise InvalidRequest("The request is not valid HTTP/1.1. For https, put a proxy in front.")

    def _too_large(self) -> TollbarError:
        limit = self.config.h11_max_incomplete_size
        error = TooLarge(
            f"The request's URL and headers are over the limit header-bytes ({limit})."
        )
        error.status = 431
        return error
