"""The ASGI app: the checks that every request passes, then its door."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tollbar.calls.deadlines import Deadlines
from tollbar.doors import a2a, mcp, rest, workbench
from tollbar.doors.address import Address
from tollbar.doors.http import error_response
from tollbar.doors.memory_budget import LIGHT_BYTES, SHARE, MemoryBudget, Share
from tollbar.doors.services import Services
from tollbar.errors import InternalError, TollbarError, TooSlow, Unavailable
from tollbar.json_size import weight
from tollbar.settings import Limits
from tollbar.telemetry import Telemetry

log = logging.getLogger("tollbar.doors")

DEFAULT_HEADERS = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
)


class App:
    def __init__(
        self,
        address: Address,
        limits: Limits,
        lifespan: Callable[[], AbstractAsyncContextManager[Any]],
    ) -> None:
        self._address = address
        self._body_seconds = limits.body_seconds
        self._memory_budget = MemoryBudget(limits.decoded_bytes)
        self._lifespan = lifespan
        self._router: Router | None = None
        self._fixed: dict[str, ASGIApp] = {}
        """The doors that take every method at one path, and so need no routing."""
        self._deadlines = Deadlines()
        self._telemetry: Telemetry | None = None

    @property
    def routes(self) -> list[BaseRoute]:
        """Every door's routes, while the host runs."""
        return self._router.routes if self._router else []

    def open(self, services: Services) -> None:
        routes = [route for door in (mcp, a2a, workbench, rest) for route in door.routes(services)]
        self._router = Router(routes, redirect_slashes=False)
        self._fixed = {
            route.path: route.app
            for route in routes
            if isinstance(route, Route) and not (route.param_convertors or route.methods)
        }
        # The last start may have been on another event loop.
        self._deadlines = Deadlines()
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
        upload = Upload(scope, receive, self._body_seconds, self._memory_budget, self._deadlines)

        async def reply(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = headers = list(message.get("headers", ()))
                given = dict(headers)
                headers += [header for header in DEFAULT_HEADERS if header[0] not in given]
                if upload.blocks_connection:
                    # Hypercorn hangs up then. Unwarned, a client would lose its next request.
                    headers.append((b"connection", b"close"))
            await send(message)

        try:
            self._address.check(scope)
            if self._router is None:
                raise Unavailable(
                    "The host is not running: enter `async with host`, "
                    "or run the lifespan of `host.app`."
                )
            scope = self._address.below_prefix(scope)
            door = None if scope.get("root_path") else self._fixed.get(scope["path"])
            await (door or self._router)(scope, upload.receive, reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            if started or not isinstance(error, TollbarError):
                log.exception("A request to %r failed.", scope["path"][:200])
            if not started:
                unexpected = InternalError("The request failed. The host's log has the cause.")
                public = error if isinstance(error, TollbarError) else unexpected
                await error_response(public)(scope, receive, reply)
        finally:
            for share in upload.shares:
                share.release()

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


class Upload:
    """A request's body. One deadline covers all of it, so a trickle cannot put that off."""

    __slots__ = (
        "_arrived",
        "_deadline",
        "_deadlines",
        "_memory_budget",
        "_receive",
        "_scope",
        "_seconds",
        "_size",
        "_weight",
        "shares",
    )

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        seconds: float,
        memory_budget: MemoryBudget,
        deadlines: Deadlines,
    ) -> None:
        self._scope = scope
        self._receive = receive
        self._seconds = seconds
        self._deadline = asyncio.get_running_loop().time() + seconds
        self._deadlines = deadlines
        self._arrived = False
        self._memory_budget = memory_budget
        self._size = self._weight = 0
        # A list, so that the routers' copies of the scope see what is added later.
        self.shares: list[Share] = []
        scope[SHARE] = self.shares

    async def receive(self) -> Message:
        if self._arrived:
            return await self._receive()
        timeout = asyncio.Timeout(None)
        expire = partial(timeout.reschedule, self._deadline)
        self._deadlines.set(expire, self._deadline)
        try:
            async with timeout:
                message = await self._receive()
        except TimeoutError:
            raise TooSlow(
                f"The body did not arrive within the limit body-seconds ({self._seconds:g})."
            ) from None
        finally:
            self._deadlines.clear(expire)
        self._arrived = not message.get("more_body")
        self._size += len(chunk := message.get("body", b""))
        if self._size > LIGHT_BYTES:
            self._weight += weight(chunk)
            if self._arrived and message["type"] == "http.request":
                share = await self._memory_budget.take(self._size, self._weight, self._deadline)
                self.shares.append(share)
        return message

    @property
    def blocks_connection(self) -> bool:
        """Whether the rest of the body may stand before the connection's next request."""
        if self._arrived or self._scope.get("http_version") != "1.1":
            return False
        return any(
            name == b"transfer-encoding" or (name == b"content-length" and value != b"0")
            for name, value in self._scope["headers"]
        )
