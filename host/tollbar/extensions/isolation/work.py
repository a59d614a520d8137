"""One call of an isolated package, as the host's steps see it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

import msgspec
from msgspec import Raw
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from tollbar.errors import InternalError, InvalidArguments, SetupError, Unavailable, rebuilt
from tollbar.extensions.isolation.messages import (
    Chunk,
    Error,
    Facts,
    Failed,
    Head,
    HttpRequest,
    OfCall,
    Prepare,
    Pull,
    Ready,
    Returned,
    Run,
    encode,
)
from tollbar.extensions.isolation.process import Call, Process
from tollbar.extensions.isolation.services import ContextServer
from tollbar.extensions.isolation.spawning import ProcessLost
from tollbar.packages.content import McpReply
from tollbar.packages.invoker import HostContext, Indeterminate, NotRun
from tollbar.packages.json_values import NotJson
from tollbar.packages.surfaces import Metered
from tollbar.runtime.functions import cannot_start, depth
from tollbar.settings import Limits
from tollbar_sdk.errors import TollbarError

_SCOPE_KEYS = ("http_version", "method", "scheme", "path", "root_path", "client", "server")


class Crashed(Exception):
    """Its text is a traceback from the package's process."""


class IsolatedCall:
    def __init__(
        self,
        take: Callable[[], Awaitable[Process]],
        limits: Limits,
        surface: Metered,
        arguments: Mapping[str, Any],
        request: Request | None,
    ) -> None:
        self._take = take
        self._limits = limits
        self._surface = surface
        self._given = arguments
        self._request = request
        self._call: Call | None = None
        self._bound = Raw()
        self._seconds = 0.0
        self._streams = False

    @property
    def makes_calls(self) -> bool:
        return bool(self._surface.handler.takes_context)

    async def prepare(self, context: HostContext, seconds: float) -> None:
        # A tool's own short timeout is for its work, not for a process that is starting again.
        self._seconds, seconds = seconds, max(seconds, self._limits.call_seconds)
        try:
            async with asyncio.timeout(seconds):
                try:
                    reply = await self._prepare(context)
                except ProcessLost:
                    if self._call is None:
                        raise
                    # Nothing has run, so the process that replaces it can take the call.
                    reply = await self._prepare(context)
        except (ProcessLost, SetupError, TimeoutError) as error:
            cause = f"its process {str(error) or f'did not answer within {seconds:g} s'}"
            cause = str(error) if isinstance(error, SetupError) else cause
            raise cannot_start(self._surface.package, context.session.project_id, cause) from None
        if not isinstance(reply, Ready):
            raise _exception(reply, InvalidArguments.__name__, Unavailable.__name__)
        self._bound = reply.arguments

    async def _prepare(self, context: HostContext) -> OfCall:
        project, surface = context.session.project_id, self._surface
        request = await _as_message(self._request) if self._request else None
        arguments = Raw(encode(self._given))
        call = self._call = (await self._take()).new_call(project)
        prepare = Prepare(
            call=call.number,
            kind=surface.kind,
            name=surface.name,
            arguments=arguments,
            project=project,
            member=context.member_id,
            root_credential=context.root_credential,
            depth=depth.get(),
            seconds=self._seconds,
            request=request,
        )
        call.process.send(prepare)
        return await call.next()

    def arguments(self) -> Mapping[str, Any]:
        return msgspec.json.decode(self._bound, type=dict)

    async def run(self, context: HostContext) -> Any:
        if self._call and self._call.ended:
            # The process ended while the charge was being written.
            try:
                await self.prepare(context, self._seconds)
            except TollbarError as error:
                raise NotRun(error) from None
        call = self._call
        assert call
        facts, began = None, monotonic()
        if self._surface.handler.takes_context:
            facts = Facts(context.invocation_id, context.session, dict(context.secrets))
            call.process.note_secrets(context.secrets.values())
            ContextServer(call, context, self._limits.calls_in_flight)
        call.began = True
        call.process.send(Run(call.number, facts))
        try:
            reply = await call.next()
        except ProcessLost:
            raise Indeterminate(self._lost()) from None
        except asyncio.CancelledError:
            # A plain function cannot be stopped, so it has until its timeout even if cancelled.
            call.cancel(max(0, began + self._seconds - monotonic()) + self._limits.stop_seconds)
            with suppress(ProcessLost):
                while not call.ended:
                    await call.next()
            raise
        if isinstance(reply, Head):
            return self._streamed(call, reply)
        if isinstance(reply, Failed) and reply.error.kind == NotJson.__name__:
            return NotJson(reply.error.text)
        if not isinstance(reply, Returned):
            raise _exception(reply, "ToolError", "Forbidden", "CannotAsk")
        return _value(reply)

    def release(self) -> None:
        if self._call and not self._streams:
            self._call.cancel(self._limits.stop_seconds)
        self._given, self._bound = {}, Raw()

    def _lost(self) -> InternalError:
        return InternalError(
            f"The process of the package {self._surface.package.id} ended during the call, which "
            "may or may not have taken effect. The host's log has the cause."
        )

    def _streamed(self, call: Call, head: Head) -> Response:
        """The call stays open for its body and its background tasks, up to its timeout."""
        self._streams, seconds = True, self._limits.stop_seconds
        asyncio.get_running_loop().call_later(self._seconds + 1, call.cancel, seconds)

        async def chunks() -> AsyncIterator[bytes]:
            more = True
            try:
                while more:
                    if not isinstance(chunk := await call.next(), Chunk):
                        raise _exception(chunk, "ToolError", "Forbidden")
                    call.process.send(Pull(call.number))
                    more = chunk.more
                    yield chunk.data
            finally:
                if more:
                    call.cancel(seconds)

        return _with_head(StreamingResponse(chunks()), head)


def _value(reply: Returned) -> Any:
    if reply.form == "json":
        return reply.value
    if reply.form == "mcp":
        return msgspec.json.decode(reply.value, type=McpReply)
    data = msgspec.json.decode(reply.value, type=bytes)
    return _with_head(Response(data), reply.head) if reply.head else data


def _with_head(response: Response, head: Head) -> Response:
    response.status_code, response.raw_headers[:] = head.status, head.headers
    return response


def _exception(reply: OfCall, *expected: str) -> Exception:
    error = reply.error if isinstance(reply, Failed) else Error("crash", "It spoke out of turn.")
    if error.kind in expected:
        return rebuilt(error.kind, error.text)
    if error.kind == HTTPException.__name__:
        return HTTPException(error.status, error.text)
    return Crashed(f"in the package's process:\n{error.text}")


async def _as_message(request: Request) -> HttpRequest:
    scope = request.scope
    plain = {key: scope[key] for key in _SCOPE_KEYS if key in scope}
    plain["path_params"] = {name: str(value) for name, value in request.path_params.items()}
    raw = scope["query_string"], scope.get("raw_path") or b""
    return HttpRequest(plain, scope["headers"], *raw, await request.body())
