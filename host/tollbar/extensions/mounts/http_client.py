"""The HTTP client for one connection to a server."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp.shared._per_request_error import PerRequestError

from tollbar.extensions.mounts.delivery import Delivery, current_delivery
from tollbar.extensions.mounts.mount import Mount
from tollbar.extensions.mounts.tls import tls_context

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 180
"""Over an agent's pauses, and under the four minutes after which some routers forget a peer."""
LAST_BYTES_SECONDS = 1
MOST_RETRY_SECONDS = 86_400


class RequestFailed(PerRequestError):
    """Fails one request, and leaves the SDK's transport open."""


def http_client(mount: Mount) -> httpx2.AsyncClient:
    """It follows the environment's proxy settings, and reports to the current `Delivery`."""
    headers = mount.headers()

    async def before(request: httpx2.Request) -> None:
        if delivery := current_delivery.get():
            _check_wanted(delivery)
            request.headers.update(delivery.call.trace)
            request.extensions["trace"] = partial(_note_sending, delivery)
            if mount.credentials.auth and delivery.call.strike:
                delivery.call.strike(request.headers.get("authorization", "").partition(" ")[2])
        # A tool's argument can become a header too, and must not replace one of the table's.
        for name, value in headers.items():
            if name.lower().startswith("mcp-param-"):
                request.headers[name] = value

    async def after(response: httpx2.Response) -> None:
        if delivery := current_delivery.get():
            delivery.answered(response.status_code, retry_after(response))
        most = math.inf if is_event_stream(response) else mount.message_bytes
        # Some servers compress whatever they are asked.
        if encoding := response.headers.pop("content-encoding", ""):
            response.stream = _Decoded(_Body(response.stream, most, delivery), encoding)
        response.stream = _Body(response.stream, most, delivery)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity", **headers},
        timeout=httpx2.Timeout(CONNECT_SECONDS, read=None, pool=None),
        limits=httpx2.Limits(max_keepalive_connections=20, keepalive_expiry=KEEP_ALIVE_SECONDS),
        verify=tls_context(mount.table, mount.settings),
        auth=mount.credentials.auth,
        event_hooks={"request": [before], "response": [after]},
    )


def is_event_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("text/event-stream")


def retry_after(response: httpx2.Response) -> int | None:
    if not (text := response.headers.get("retry-after")):
        return None
    try:
        seconds = (
            int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return None
    return min(max(math.ceil(seconds), 1), MOST_RETRY_SECONDS)


def _check_wanted(delivery: Delivery) -> None:
    if delivery.withdrawn:
        raise RequestFailed("The request was given up before it was sent.")


async def _note_sending(delivery: Delivery, event: str, details: dict[str, Any]) -> None:
    """Only now is there a connection. A proxy's CONNECT carries nothing of the request."""
    if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
        _check_wanted(delivery)
        delivery.sent, delivery.status = True, None


class _Decoded(httpx2.AsyncByteStream):
    """The client would decode a body only after `_Body` has measured it."""

    def __init__(self, stream: httpx2.AsyncByteStream, encoding: str) -> None:
        self._response = httpx2.Response(200, headers={"content-encoding": encoding}, stream=stream)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.aiter_bytes()

    async def aclose(self) -> None:
        await self._response.aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, most: float, delivery: Delivery | None) -> None:
        self._stream, self._chunks = stream, aiter(stream)
        self._most, self._room, self._delivery = most, most, delivery

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        chunk: bytes = await anext(self._chunks)
        self._room -= len(chunk)
        if self._room < 0:
            if self._delivery:
                self._delivery.too_long = True
            raise httpx2.ReadError(f"it sent a message of over {self._most} bytes")
        return chunk

    async def aclose(self) -> None:
        """The SDK stops at an answer's event, and only a body read whole frees its connection."""
        try:
            with anyio.move_on_after(LAST_BYTES_SECONDS), suppress(httpx2.HTTPError):
                for _ in range(3):
                    await anext(self._chunks, None)
        finally:
            await self._stream.aclose()
