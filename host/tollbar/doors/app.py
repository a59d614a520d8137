"""The ASGI app: the checks that every request passes, then its door."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute, Router
from starlette.types import Message, Receive, Scope, Send

from tollbar.doors import a2a, mcp, rest, workbench
from tollbar.doors.address import Address
from tollbar.doors.http import error_response
from tollbar.doors.services import Services
from tollbar.errors import InternalError, TollbarError, TooSlow, Unavailable
from tollbar.telemetry import Telemetry

log = logging.getLogger("tollbar.doors")

DEFAULT_HEADERS = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
)


class App:
    def __init__(
        self, address: Address, lifespan: Callable[[], AbstractAsyncContextManager[Any]]
    ) -> None:
        self._address = address
        self._lifespan = lifespan
        self._router: Router | None = None
        self._telemetry: Telemetry | None = None

    @property
    def routes(self) -> list[BaseRoute]:
        """Every door's routes, while the host runs."""
        return self._router.routes if self._router else []

    def open(self, services: Services) -> None:
        routes = [route for door in (mcp, a2a, workbench, rest) for route in door.routes(services)]
        self._router = Router(routes, redirect_slashes=False)
        self._body_seconds = services.settings.limits.body_seconds
        self._telemetry = services.calls.telemetry

    def close(self) -> None:
        self._router = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._telemetry:
            with self._telemetry.continuing(scope["headers"]):
                await self._request(scope, receive, send)
        elif scope["type"] == "http":
            await self._request(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._live(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _request(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def reply(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = message.get("headers", [])
                names = [name for name, _ in headers]
                message["headers"] = [*headers, *(h for h in DEFAULT_HEADERS if h[0] not in names)]
            await send(message)

        try:
            self._address.check(scope)
            if self._router is None:
                raise Unavailable(
                    "The host is not running: enter `async with host`, "
                    "or run the lifespan of `host.app`."
                )
            timely = _within(self._body_seconds, receive)
            await self._router(self._address.below_prefix(scope), timely, reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            if started or not isinstance(error, TollbarError):
                log.exception("A request to %r failed.", scope["path"][:200])
            if not started:
                unexpected = InternalError("The request failed. The host's log has the cause.")
                public = error if isinstance(error, TollbarError) else unexpected
                await error_response(public)(scope, receive, reply)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        stage = "startup"
        try:
            async with self._lifespan():
                await send({"type": "lifespan.startup.complete"})
                stage = "shutdown"
                await receive()
        except Exception as error:
            if not isinstance(error, TollbarError):
                log.exception("The host's %s failed.", stage)
            await send({"type": f"lifespan.{stage}.failed", "message": str(error)})
        else:
            await send({"type": "lifespan.shutdown.complete"})


def _within(seconds: float, receive: Receive) -> Receive:
    """One deadline for the whole body, which a trickle cannot put off."""
    deadline: float | None = asyncio.get_running_loop().time() + seconds

    async def timely() -> Message:
        nonlocal deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise TooSlow(
                f"The request's body did not arrive within the limit body-seconds ({seconds:g})."
            ) from None
        if not message.get("more_body"):
            deadline = None
        return message

    return timely
