"""The Streamable HTTP transport."""

import re
from functools import partial

from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from tollbar.doors.address import header_values
from tollbar.doors.events import EventStream, until_gone
from tollbar.doors.http import authenticate, read_body
from tollbar.doors.mcp.messages import Headers, Request
from tollbar.doors.mcp.methods import LISTEN
from tollbar.doors.mcp.protocol import ACCEPTED, Protocol, Reply, is_batch, refusal
from tollbar.doors.mcp.revisions import BATCHING, LEGACY, no_id
from tollbar.doors.mcp.tool_search import options_of
from tollbar.doors.metadata import resource_metadata_url
from tollbar.doors.occupancy import share_of
from tollbar.doors.services import Services
from tollbar.errors import InvalidSession, SessionAbsent
from tollbar.runtime.json_body import check_containers
from tollbar_sdk.errors import TollbarError

_SESSION = re.compile(rb"f?u?\.[0-9a-f]{32}")
_TAKES_STREAM = re.compile(rb"text/event-stream|(text|\*)/\*", re.IGNORECASE)


class Endpoint:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._limits = services.settings.limits
        self._protocol = Protocol(services)
        self.methods = self._protocol.methods

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = _mcp_headers(scope)
        try:
            request = await self._request(scope, headers)
            if scope["method"] != "POST":
                return await self._without_message(request, scope, receive, send)
            body = await read_body(scope, receive, self._limits.body_bytes)
            check_containers(body, self._limits.json_containers)
        except TollbarError as error:
            return await self._refused(scope, headers, error)(scope, receive, send)
        request.share = share_of(scope)
        if is_batch(body):
            return await self._batch(body, request, scope, receive, send)
        message = await self._protocol.read(body, request)
        if isinstance(message, Reply):
            return await _response(message)(scope, receive, send)
        request.until_gone = partial(until_gone, receive)
        if message.method == LISTEN or (request.expects_messages and _takes_stream(scope)):
            with EventStream(send) as stream:
                request.send = stream.send
                reply = await self._protocol.answer(message, request)
            # It opens at its first message, so that a refusal before that keeps its status.
            if stream.is_open:
                return await stream.end(reply.body)
        else:
            reply = await self._protocol.answer(message, request)
        return await _response(reply)(scope, receive, send)

    async def _request(self, scope: Scope, headers: Headers) -> Request:
        caller = await authenticate(self._services, scope)
        options = options_of(scope.get("query_string", b""))
        session = _SESSION.fullmatch(headers.get(b"mcp-session-id", b""))
        return Request(
            options.narrow(caller),
            token=header_values(scope, b"authorization")[0].split()[1].decode(),
            options=options,
            revision=_revision(headers),
            session=session[0].decode() if session else "",
            headers=headers,
        )

    async def _without_message(
        self, request: Request, scope: Scope, receive: Receive, send: Send
    ) -> None:
        wants = any(b"text/event-stream" in each for each in header_values(scope, b"accept"))
        if scope["method"] == "GET" and wants and request.revision in LEGACY:
            with EventStream(send) as stream:
                request.send, request.until_gone = stream.send, partial(until_gone, receive)
                await self.methods.subscriptions.notify(request, opened=stream.keep_alive)
            return await stream.end()
        text = "Send MCP by POST. GET only opens an older revision's stream of notices.\n"
        return await PlainTextResponse(text, 405, {"Allow": "POST"})(scope, receive, send)

    async def _batch(
        self, body: bytes, request: Request, scope: Scope, receive: Receive, send: Send
    ) -> None:
        entries = self._protocol.read_batch(body, request)
        if isinstance(entries, Reply):
            return await _response(entries)(scope, receive, send)
        before = b"["
        async for reply in self._protocol.answer_batch(entries, request):
            if before == b"[":
                headers = [(b"content-type", b"application/json")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": before + reply, "more_body": True})
            before = b","
        if before == b"[":
            return await _response(ACCEPTED)(scope, receive, send)
        return await send({"type": "http.response.body", "body": b"]"})

    def _refused(self, scope: Scope, headers: Headers, error: TollbarError) -> Response:
        if error.status == 401 or isinstance(error, InvalidSession):
            challenge = {"WWW-Authenticate": self._challenge(scope, error)}
            return PlainTextResponse(f"{error}\n", 401, challenge)
        return _response(refusal(no_id(_revision(headers)), error))

    def _challenge(self, scope: Scope, error: TollbarError) -> str:
        """RFC 6750 gives no error code to a request that had no token."""
        fields = {}
        if not isinstance(error, SessionAbsent):
            description = re.sub(r'[^ -~]|["\\]', "", str(error))
            fields = {"error": "invalid_token", "error_description": description}
        if url := resource_metadata_url(self._services, scope):
            fields["resource_metadata"] = url
        return " ".join(["Bearer", ", ".join(f'{k}="{v}"' for k, v in fields.items())]).rstrip()


def _response(reply: Reply) -> Response:
    headers = {"Mcp-Session-Id": reply.session} if reply.session else {}
    if reply.status in (429, 503):
        headers["Retry-After"] = "1"
    return Response(reply.body, reply.status, headers, "application/json" if reply.body else None)


def _mcp_headers(scope: Scope) -> Headers:
    """A repeated header is joined by a line break, so that it matches nothing."""
    headers: Headers = {}
    for name, value in scope["headers"]:
        if name.startswith(b"mcp-"):
            headers[name] = headers[name] + b"\n" + value if name in headers else value
    return headers


def _revision(headers: Headers) -> str:
    return headers.get(b"mcp-protocol-version", BATCHING.encode()).decode("latin-1")


def _takes_stream(scope: Scope) -> bool:
    return any(map(_TAKES_STREAM.search, header_values(scope, b"accept")))
