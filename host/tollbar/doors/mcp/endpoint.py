"""The Streamable HTTP transport."""

import re

from msgspec import UNSET, Raw, UnsetType
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from tollbar.doors.address import header_values
from tollbar.doors.auth.metadata import resource_metadata_url
from tollbar.doors.http import check_containers, read_body, sign_in
from tollbar.doors.mcp.messages import (
    INVALID_REQUEST,
    Id,
    Message,
    Request,
    RpcError,
    failure,
    id_of,
    meta_of,
    parse,
    success,
)
from tollbar.doors.mcp.methods import Methods
from tollbar.doors.mcp.progress import ProgressStream
from tollbar.doors.mcp.replies import ACCEPTED, JSON, Reply, send_part, send_reply, send_start
from tollbar.doors.mcp.revisions import (
    BATCHING,
    MODERN,
    Headers,
    declared_revision,
    is_modern,
    mcp_headers,
    no_id,
)
from tollbar.doors.services import Services
from tollbar.errors import InvalidSession, SessionAbsent
from tollbar.gate import Caller
from tollbar_sdk.errors import TollbarError

_BATCH = re.compile(rb"[ \t\r\n]*\[")
_TAKES_STREAM = re.compile(rb"text/event-stream|(text|\*)/\*", re.IGNORECASE)


class Endpoint:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._limits = services.settings.limits
        self._methods = Methods(services)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            caller = await sign_in(self._services, scope)
            if scope["method"] != "POST":
                text = (
                    "MCP is served by POST alone: there is no stream to open or session to end.\n"
                )
                return await PlainTextResponse(text, 405, {"Allow": "POST"})(scope, receive, send)
            body = await read_body(scope, receive, self._limits.body_bytes)
            check_containers(body, self._limits.json_containers)
        except TollbarError as error:
            if error.status == 401 or isinstance(error, InvalidSession):
                headers = {"WWW-Authenticate": self._challenge(scope, error)}
                refusal = PlainTextResponse(f"{error}\n", 401, headers)
                return await refusal(scope, receive, send)
            return await send_reply(send, _refusal(no_id(mcp_headers(scope)), error))
        if _BATCH.match(body):
            return await self._batch(caller, body, mcp_headers(scope), send)
        opened = _open(caller, body, mcp_headers(scope))
        if isinstance(opened, Reply):
            return await send_reply(send, opened)
        id, message, request = opened
        token = request.meta.progress_token
        if token is None or not _takes_stream(scope):
            return await send_reply(send, await self._answer(id, message, request))
        stream = ProgressStream(token)
        request.progress = stream.report
        return await stream.send(send, self._answer(id, message, request))

    def _challenge(self, scope: Scope, error: TollbarError) -> str:
        """RFC 6750 gives no error code to a request that had no token."""
        fields = {}
        if not isinstance(error, SessionAbsent):
            description = re.sub(r'[^ -~]|["\\]', "", str(error))
            fields = {"error": "invalid_token", "error_description": description}
        if url := resource_metadata_url(self._services, scope):
            fields["resource_metadata"] = url
        return " ".join(["Bearer", ", ".join(f'{k}="{v}"' for k, v in fields.items())]).rstrip()

    async def _answer(self, id: Id, message: Message, request: Request) -> Reply:
        try:
            return Reply(200, success(id, await self._methods.run(message, request)))
        except (RpcError, TollbarError) as error:
            return _refusal(id, error)

    async def _batch(self, caller: Caller, body: bytes, headers: Headers, send: Send) -> None:
        """Runs the messages in order, and sends each reply as it comes, to hold only one."""
        try:
            entries = self._entries(body, headers)
        except RpcError as error:
            return await send_reply(send, _refusal(no_id(headers), error))
        started = False
        for entry in entries:
            if reply := await self._entry(caller, entry, headers):
                if not started:
                    await send_start(send, 200, [JSON])
                await send_part(send, (b"," if started else b"[") + reply)
                started = True
        return await (send_part(send, b"]", last=True) if started else send_reply(send, ACCEPTED))

    def _entries(self, body: bytes, headers: Headers) -> list[Raw]:
        entries, limit = parse(body, list[Raw]), self._limits.calls_in_flight
        if declared_revision(headers) != BATCHING:
            text = f"Only revision {BATCHING} has batches: send each message by itself."
            raise RpcError(INVALID_REQUEST, text, 400)
        if not 0 < len(entries) <= limit:
            text = f"A batch holds from one message up to the limit calls-in-flight ({limit})."
            raise RpcError(INVALID_REQUEST, text, 400)
        return entries

    async def _entry(self, caller: Caller, entry: Raw, headers: Headers) -> bytes:
        opened = _open(caller, entry, headers)
        if isinstance(opened, Reply):
            return opened.body
        id, message, request = opened
        if message.method == "initialize":
            return failure(id, RpcError(INVALID_REQUEST, "Send `initialize` outside a batch."))
        try:
            # The earlier messages took time, in which the token may have been revoked.
            request.caller = await self._services.authenticator.renew(caller)
        except TollbarError as error:
            return _refusal(id, error).body
        return (await self._answer(id, message, request)).body


def _open(
    caller: Caller, body: bytes | Raw, headers: Headers
) -> tuple[Id, Message, Request] | Reply:
    """The request to run, or else the whole reply."""
    try:
        message = parse(body, Message)
        if message.id is UNSET or message.method is None:
            _check_one_way(message, headers)
            return ACCEPTED
        meta = meta_of(message)
        modern = is_modern(message.method, meta, headers)
        return message.id, message, Request(caller, headers, meta, modern)
    except RpcError as error:
        return _refusal(no_id(headers) if (id := id_of(body)) is None else id, error)


def _check_one_way(message: Message, headers: Headers) -> None:
    """Notifications and responses are accepted and dropped: nothing here waits for one."""
    revision = declared_revision(headers)
    if message.method is None:
        if revision == MODERN or not (message.result or message.error):
            raise RpcError(INVALID_REQUEST, "A request needs a `method`.", 400)
    elif not message.method.startswith("notifications/"):
        raise RpcError(INVALID_REQUEST, "A request needs an `id`, so this one was not run.", 400)


def _refusal(id: Id | UnsetType | None, error: RpcError | TollbarError) -> Reply:
    error = error if isinstance(error, RpcError) else RpcError.of(error)
    return Reply(error.status, failure(id, error))


def _takes_stream(scope: Scope) -> bool:
    return any(map(_TAKES_STREAM.search, header_values(scope, b"accept")))
