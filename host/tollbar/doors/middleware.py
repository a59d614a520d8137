"""The steps that every request passes before its door. `App` lists them in order."""

import logging
from functools import partial

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tollbar.calls.pages import base_url
from tollbar.calls.telemetry import TRACE_KEYS, Telemetry, trace_headers
from tollbar.doors.address import Address, header_values
from tollbar.doors.http import error_response
from tollbar.doors.memory_budget import MemoryBudget
from tollbar.doors.occupancy import Reservation
from tollbar.doors.upload import Upload
from tollbar.errors import InternalError, InvalidRequest
from tollbar_sdk.errors import TollbarError

log = logging.getLogger("tollbar.doors")

Headers = list[tuple[bytes, bytes]]
DEFAULT_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def continue_trace(app: ASGIApp, telemetry: Telemetry | None) -> ASGIApp:
    if telemetry is None:
        return _keep_trace(app)

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        with telemetry.continuing(scope["headers"]):
            await app(scope, receive, send)

    return step


def _keep_trace(app: ASGIApp) -> ASGIApp:
    names = {key.encode(): key for key in TRACE_KEYS}

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        found = {names[n]: value.decode("latin-1") for n, value in scope["headers"] if n in names}
        before = trace_headers.set(found)
        try:
            await app(scope, receive, send)
        finally:
            trace_headers.reset(before)

    return step


def locate(app: ASGIApp, address: Address) -> ASGIApp:
    """Find the path below the public URL's prefix, and the base of the links in replies."""

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        scope = address.below_prefix(scope)
        before = base_url.set(partial(address.base_url, scope))
        try:
            await app(scope, receive, send)
        finally:
            base_url.reset(before)

    return step


def add_headers(app: ASGIApp, address: Address) -> ASGIApp:
    """The defaults that a reply does not set itself, and those of CORS."""

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = headers = list(message.get("headers", ()))
                given = dict(headers)
                headers += [header for header in DEFAULT_HEADERS if header[0] not in given]
                if origin := address.allowed_origin(scope):
                    headers += _cors_headers(scope, origin)
            await send(message)

        await app(scope, receive, reply)

    return step


def limit_body(app: ASGIApp, seconds: float, budget: MemoryBudget) -> ASGIApp:
    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start" and upload.blocks_connection:
                # The server hangs up then. Unwarned, a client would lose its next request.
                message["headers"] = [*message.get("headers", ()), (b"connection", b"close")]
            await send(message)

        with Reservation(scope) as reservation:
            upload = Upload(scope, receive, seconds, budget, reservation)
            await app(scope, upload.receive, reply)

    return step


def answer_errors(app: ASGIApp) -> ASGIApp:
    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def reply(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await app(scope, receive, reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            if started or not isinstance(error, TollbarError):
                log.exception("A request to %r failed.", scope["path"][:200])
            if not started:
                unexpected = InternalError("The request failed. The host's log has the cause.")
                public = error if isinstance(error, TollbarError) else unexpected
                await error_response(public)(scope, receive, send)

    return step


def refuse_two_lengths(app: ASGIApp) -> ASGIApp:
    """A proxy could go by the other header, and so pass on a request that it never saw."""

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        if header_values(scope, b"transfer-encoding") and header_values(scope, b"content-length"):
            raise InvalidRequest("Send Content-Length or Transfer-Encoding, not both.")
        await app(scope, receive, send)

    return step


def check_address(app: ASGIApp, address: Address) -> ASGIApp:
    """Refuse a strange Host or Origin, and answer the preflight of a site that is allowed."""

    async def step(scope: Scope, receive: Receive, send: Send) -> None:
        address.check(scope)
        if address.allowed_origin(scope) and header_values(scope, b"access-control-request-method"):
            await Response(status_code=204)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return step


def _cors_headers(scope: Scope, origin: bytes) -> Headers:
    """Never with credentials: a client sends its token itself."""
    asked = b",".join(header_values(scope, b"access-control-request-headers"))
    return [
        (b"access-control-allow-origin", origin),
        (b"access-control-allow-methods", b"GET, POST, PUT, PATCH, DELETE"),
        (b"access-control-allow-headers", asked or b"authorization"),
        (b"access-control-expose-headers", b"*"),
        (b"access-control-max-age", b"600"),
        (b"vary", b"Origin"),
    ]
