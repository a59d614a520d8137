"""Hypercorn's HTTP/1.1, with what it has no setting for."""

import asyncio
import sys
from itertools import chain
from typing import Any

import h11
from hypercorn.config import Config
from starlette.types import Message

from tollbar.doors.http import error_response
from tollbar.errors import InvalidRequest, TooLarge
from tollbar_sdk.errors import TollbarError

UNREAD_BYTES = 64 * 1024


def new_config() -> Config:
    config = Config()
    config.errorlog = None
    config.include_server_header = False
    config.keep_alive_max_requests = sys.maxsize
    return config


def refusal(error: TollbarError) -> bytes:
    """The reply to a request that the app never sees."""
    reply = error_response(error)
    headers = [*reply.raw_headers, (b"connection", b"close")]
    framing = h11.Connection(h11.SERVER)
    head = framing.send(h11.Response(status_code=error.status, headers=headers))
    return head + bytes(reply.body)


class Http1Only(h11.Connection):
    """Keeps hypercorn from upgrading, and gives each refusal a reason, as a `TollbarError`.

    A WebSocket or an HTTP/2 stream could stall where no deadline of its connection would see it.
    """

    def __init__(self, header_bytes: int) -> None:
        super().__init__(h11.SERVER, max_incomplete_event_size=header_bytes)
        self._header_bytes = header_bytes

    @property
    def awaits_body(self) -> bool:
        return self.their_state is h11.SEND_BODY

    @property
    def is_unanswered(self) -> bool:
        return self.our_state in (h11.IDLE, h11.SEND_RESPONSE)

    @property
    def has_unparsed_bytes(self) -> bool:
        return bool(self.trailing_data[0])

    def next_event(self) -> Any:
        if self.their_state is h11.MUST_CLOSE and self.has_unparsed_bytes:
            # Stray bytes after the last request must not refuse it: its call may be running.
            return h11.PAUSED
        try:
            event = super().next_event()
        except h11.RemoteProtocolError as error:
            if error.error_status_hint == 431:
                raise self._too_large() from None
            text = "The request is not valid HTTP/1.1. For https, put a proxy in front."
            raise InvalidRequest(text) from None
        return self._checked(event) if isinstance(event, h11.Request) else event

    def _checked(self, request: h11.Request) -> h11.Request:
        if not request.http_version.startswith(b"1."):
            raise InvalidRequest("This host speaks HTTP/1.1: leave HTTP/2 to a proxy in front.")
        headers = list(request.headers)
        # h11 applies its own limit only to headers that are still arriving.
        if len(request.target) + sum(map(len, chain(*headers))) > self._header_bytes:
            raise self._too_large()
        if b"upgrade" not in dict(headers):
            return request
        return h11.Request(
            method=request.method,
            target=request.target,
            headers=[header for header in headers if header[0] != b"upgrade"],
            http_version=request.http_version,
        )

    def _too_large(self) -> TooLarge:
        error = TooLarge(
            f"The request's URL and headers are over the limit header-bytes ({self._header_bytes})."
        )
        error.status = 431
        return error


class Inbox:
    """A request's body on its way to the app. It is bounded in bytes, and `close` never waits.

    Hypercorn's own queue holds ten messages. If the app answers and leaves those unread, putting
    the disconnect behind them blocks the connection for good.
    """

    __slots__ = ("_body", "_changed", "_closed", "_delivered", "_whole")

    def __init__(self) -> None:
        self._body = bytearray()
        self._changed = asyncio.Event()
        self._whole = self._delivered = self._closed = False

    async def put(self, message: Message) -> None:
        if message["type"] == "http.disconnect" or self._closed:
            return self.close()
        self._body += message["body"]
        self._whole = not message["more_body"]
        self._changed.set()
        while len(self._body) > UNREAD_BYTES and not self._closed:
            await self._change()
        return None

    async def get(self) -> Message:
        while self._delivered or not (self._body or self._whole):
            if self._closed:
                return {"type": "http.disconnect"}
            await self._change()
        body, self._delivered = bytes(self._body), self._whole
        self._body.clear()
        self._changed.set()
        return {"type": "http.request", "body": body, "more_body": not self._whole}

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()
