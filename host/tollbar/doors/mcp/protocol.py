"""MCP apart from any transport: a message comes in, and its reply goes out.

A transport describes the sender in a `Request`, and has `read` fill in the rest. If that gives an
envelope, it adds what it can do for the request, `send` and `until_gone`, and awaits `answer`.
"""

import re
import secrets
from collections.abc import AsyncIterator
from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType, structs

from tollbar.doors.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    Envelope,
    Id,
    Json,
    RpcError,
    failure,
    id_of,
    params_of,
    parse,
    success,
)
from tollbar.doors.mcp.elicitation import InputRequired
from tollbar.doors.mcp.messages import Request, meta_of
from tollbar.doors.mcp.methods import Greeting, Method, Methods
from tollbar.doors.mcp.progress import Reports
from tollbar.doors.mcp.revisions import (
    BATCHING,
    MODERN,
    check_name,
    declared_revision,
    is_modern,
    no_id,
)
from tollbar.doors.services import Services
from tollbar.errors import details_of
from tollbar.store.receipts import has_cancellable
from tollbar.store.waits import stop_key
from tollbar_sdk.errors import TollbarError

_BATCH = re.compile(rb"[ \t\r\n]*\[")


class Reply(Struct, frozen=True):
    body: bytes
    """Empty for a message that takes no reply."""
    status: int = 200
    session: str | None = None
    """What `initialize` began. The transport puts it in each later `Request`."""


ACCEPTED = Reply(b"", 202)


class Cancellation(Struct, rename="camel"):
    request_id: Id = ""


class Protocol:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.methods = Methods(services)

    async def read(self, body: bytes | Raw, request: Request) -> Envelope | Reply:
        """The message to answer, or else the whole reply."""
        try:
            message = parse(body, Envelope)
            if message.id is UNSET or message.method is None:
                await self._take_one_way(message, request)
                return ACCEPTED
            request.id, request.meta = message.id, meta_of(message)
            request.modern = is_modern(message.method, request)
            return message
        except (RpcError, TollbarError) as error:
            id = id_of(body)
            return refusal(no_id(request.revision) if id is None else id, error)

    async def answer(self, message: Envelope, request: Request) -> Reply:
        try:
            method = self.methods.find(message.method or "", request.modern)
            params: Any = params_of(message, method.params)
            if request.modern and method.named_by:
                check_name(request.headers, getattr(params, method.named_by))
            result = await _run(method, request, params)
        except InputRequired as asking:
            result = asking.result
        except (RpcError, TollbarError) as error:
            return refusal(request.id, error)
        if request.modern:
            result = self.methods.in_modern_form(method, result)
        session = _new_session(params) if isinstance(params, Greeting) else None
        return Reply(success(request.id, result), session=session)

    def read_batch(self, body: bytes, request: Request) -> list[Raw] | Reply:
        """The messages for `answer_batch`, or else the whole reply."""
        limit = self._services.settings.limits.calls_in_flight
        try:
            entries = parse(body, list[Raw])
            if declared_revision(request) != BATCHING:
                text = f"Only revision {BATCHING} has batches: send each message by itself."
                raise RpcError(INVALID_REQUEST, text, 400)
            if not 0 < len(entries) <= limit:
                text = f"A batch holds from one message up to the limit calls-in-flight ({limit})."
                raise RpcError(INVALID_REQUEST, text, 400)
        except RpcError as error:
            return refusal(no_id(request.revision), error)
        return entries

    async def answer_batch(self, entries: list[Raw], request: Request) -> AsyncIterator[bytes]:
        """Runs the messages in order, and yields each reply as it comes, to hold only one."""
        for entry in entries:
            reply = await self._answer_entry(entry, structs.replace(request))
            if reply.body:
                yield reply.body

    async def _answer_entry(self, entry: Raw, request: Request) -> Reply:
        message = await self.read(entry, request)
        if isinstance(message, Reply):
            return message
        if message.method == "initialize":
            error = RpcError(INVALID_REQUEST, "Send `initialize` outside a batch.")
            return refusal(request.id, error)
        try:
            # The earlier messages took time, in which the token may have been revoked.
            renewed = await self._services.authenticator.renew(request.caller)
        except TollbarError as denied:
            return refusal(request.id, denied)
        request.caller = request.options.narrow(renewed)
        return await self.answer(message, request)

    async def _take_one_way(self, message: Envelope, request: Request) -> None:
        """A response answers a question, and a cancellation stops a call. The rest is dropped."""
        revision = declared_revision(request)
        if message.method is None:
            if revision == MODERN or not (message.result or message.error):
                raise RpcError(INVALID_REQUEST, "A request needs a `method`.", 400)
            await self.methods.elicitation.respond(request.caller, message)
        elif not message.method.startswith("notifications/"):
            text = "A request needs an `id`, so this one was not run."
            raise RpcError(INVALID_REQUEST, text, 400)
        elif message.method == "notifications/cancelled" and request.session:
            await self._cancel(request, params_of(message, Cancellation, 400).request_id)

    async def _cancel(self, request: Request, id: Id) -> None:
        services, credential = self._services, request.caller.credential
        if await services.store.lookup(has_cancellable, credential.episode, credential.holder):
            await services.calls.following.signals.send(stop_key(request.alias(id) or ""))


async def _run(method: Method, request: Request, params: Any) -> Json:
    if request.meta.progress_token is None or request.send is None:
        return await method.run(request, params)
    async with Reports(request.meta.progress_token, request.send) as reports:
        request.progress = reports.add
        return await method.run(request, params)


def is_batch(body: bytes) -> bool:
    return bool(_BATCH.match(body))


def refusal(id: Id | UnsetType | None, error: RpcError | TollbarError) -> Reply:
    error = error if isinstance(error, RpcError) else _translated(error)
    return Reply(failure(id, error), error.status)


def _translated(error: TollbarError) -> RpcError:
    status, data = error.status, {"class": type(error).__name__, **details_of(error)}
    if status in (429, 503):
        # MCP has no code for these, and wants new ones outside JSON-RPC's reserved range.
        return RpcError(status, str(error), status, {**data, "retryable": True})
    if status in (401, 408, 413):
        return RpcError(INVALID_REQUEST, str(error), status, data)
    return RpcError(INVALID_PARAMS if status < 500 else INTERNAL_ERROR, str(error), data=data)


def _new_session(greeting: Greeting) -> str:
    modes = greeting.capabilities.modes if greeting.capabilities else ""
    return f"{modes}.{secrets.token_hex(16)}"
