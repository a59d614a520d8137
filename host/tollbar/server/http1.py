"""Hypercorn's HTTP/1.1 protocol, with no way to leave it.

Hypercorn has no setting for that. A connection that it upgrades to HTTP/2 or a WebSocket escapes
its idle timer, and on HTTP/2 carries a hundred requests that each stall on their own.
"""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

import h11
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config
from hypercorn.protocol.h11 import H11Protocol

from tollbar.errors import InvalidRequest, TollbarError, TooLarge
from tollbar.settings import Limits


def new_config(limits: Limits) -> Config:
    config = Config()
    config.errorlog = None
    config.include_server_header = False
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

    @property
    def is_unanswered(self) -> bool:
        return self.connection.our_state in (h11.IDLE, h11.SEND_RESPONSE)

    @property
    def awaits_body(self) -> bool:
        return self.connection.their_state is h11.SEND_BODY

    async def _check_protocol(self, event: h11.Request) -> None:
        if not event.http_version.startswith(b"1."):
            raise InvalidRequest("This host speaks HTTP/1.1: leave HTTP/2 to a proxy in front.")

    async def _create_stream(self, request: h11.Request) -> None:
        size, names = len(request.target), set()
        for name, value in request.headers.raw_items():
            size += len(name) + len(value)
            names.add(name.lower())
        if size > self.config.h11_max_incomplete_size:
            raise self._too_large()
        if b"content-length" in names and b"transfer-encoding" in names:
            # A proxy could read it the other way, and so pass on a request that it never saw.
            raise InvalidRequest("Send Content-Length or Transfer-Encoding, not both.")
        if b"upgrade" in names:
            request = h11.Request(
                method=request.method,
                target=request.target,
                headers=[header for header in request.headers if header[0] != b"upgrade"],
                http_version=request.http_version,
            )
        await super()._create_stream(request)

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
