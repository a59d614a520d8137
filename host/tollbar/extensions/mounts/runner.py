"""Runs a mounted server's surfaces: one request to it for each call."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from shlex import quote
from typing import Any

from starlette.requests import Request

from tollbar.advice import command
from tollbar.errors import Forbidden, NotFound, TollbarError, TooManyRequests, Unavailable
from tollbar.extensions.mounts.callers import caller_of, trace_of
from tollbar.extensions.mounts.connection import ServerConnection
from tollbar.extensions.mounts.delivery import Call, Delivery, Lost, NotSent, TooLong
from tollbar.extensions.mounts.oauth import SignIn
from tollbar.extensions.mounts.pool import Key, Pool
from tollbar.extensions.mounts.surfaces import Target
from tollbar.extensions.mounts.tables import SIGN_IN, is_personal, member_secrets
from tollbar.extensions.mounts.uris import own_uri, with_public_links
from tollbar.extensions.secrets.vault import required
from tollbar.packages.content import Json, McpReply
from tollbar.packages.invoker import HostContext, Indeterminate, NotRun, Work
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Metered
from tollbar_sdk import CannotAsk, ToolError

log = logging.getLogger("tollbar.servers")

METHODS = {"tool": "tools/call", "command": "prompts/get", "resource": "resources/read"}
MOST_ROUNDS = 20
_UNANSWERED: Json = {"action": "cancel"}
"""Not "decline", which would say that a person had refused."""
_UNREACHABLE = Unavailable, "cannot be reached", "try again shortly. The host's log has the cause"
_REFUSALS: dict[int | None, tuple[type[TollbarError], str, str]] = {
    401: (Forbidden, "refused its credentials (HTTP 401)", "have them renewed"),
    403: (Forbidden, "refused this (HTTP 403)", "ask for access there"),
    429: (TooManyRequests, "has had too many requests (HTTP 429)", "try again later"),
}


class Servers:
    def __init__(self, registry: Registry, pool: Pool) -> None:
        self._registry, self._pool = registry, pool

    def bind(self, surface: Metered, arguments: Mapping[str, Any], request: Request | None) -> Work:
        target: Target = surface.handler
        return _ServerCall(self._registry, self._pool, surface, target.schema.checked(arguments))


class _ServerCall:
    makes_calls = False

    def __init__(self, registry: Registry, pool: Pool, surface: Metered, arguments: Json) -> None:
        self._registry = registry
        self._pool, self._surface, self._arguments = pool, surface, arguments
        self._id = surface.package.id
        self._target: Target = surface.handler
        self._connection: ServerConnection | None = None
        self._deliveries: list[Delivery] = []
        self._withdrawn = False

    async def prepare(self, context: HostContext, seconds: float) -> None:
        table = self._target.table
        member = context.member_id if is_personal(table) else ""
        self._key = Key(context.session.project_id, self._id, member, caller_of(table, context))
        self._seconds = seconds
        try:
            await self._connect(context, seconds)
        except NotSent as failure:
            raise await self._refusal(failure) from None

    async def _connect(self, context: HostContext, seconds: float) -> None:
        surface, target, key = self._surface, self._target, self._key
        secrets = {id: context.secrets[id] for id in member_secrets(target.table)}
        try:
            async with asyncio.timeout(seconds):
                self._connection = await self._pool.take(
                    key, target.table, secrets, context.member_id
                )
                await self._connection.expect(surface.kind, target.name, target.substance)
        except TimeoutError:
            raise NotSent("it did not answer in time") from None
        if self._connection.substances.get((surface.kind, target.name), "") != target.substance:
            if (
                "tools" if surface.kind == "tool" else "prompts"
            ) in self._connection.catalog.unlisted:
                raise NotSent("it does not list what it has")
            if surface.secrets:
                diff = (
                    command(key.project, "server diff", self._id)
                    + f" --user {quote(context.session.user)}"
                )
                log.warning(
                    "%s is not as it was accepted, for one member: see `%s`.", surface.name, diff
                )
            raise NotFound(f"Unknown {surface.kind}: {surface.name!r}. Its server has changed it.")

    def arguments(self) -> Mapping[str, Any]:
        return self._target.schema.with_defaults(self._arguments)

    async def run(self, context: HostContext) -> McpReply:
        if self._surface.kind == "resource":
            params: Json = {"uri": own_uri(self._id, self._arguments["uri"])}
        else:
            params = {"name": self._target.name, "arguments": self._arguments}

        async def ask(question: Json) -> Json:
            try:
                return await context.elicit(question) if "url" not in question else _UNANSWERED
            except CannotAsk:
                return _UNANSWERED

        def strike(token: str) -> None:
            context.hold({**context.secrets, f"access token {len(context.secrets)}": token})

        # What is still unsent must be given up before the call's own time is over.
        seconds = self._seconds - min(self._seconds / 4, 1)
        call = Call(
            seconds, trace_of(context), context.progress, ask, strike, self._deliveries.append
        )
        context.withdraw = self._withdraw
        try:
            reply = await self._begin(context, params, call)
            for _ in range(MOST_ROUNDS):
                if (result := reply.result) is None or result.get("resultType") != "input_required":
                    return self._public(reply)
                reply = await self._request(params | await _inputs(result, ask), call)
        except Lost as error:
            log.error("The server %s gave no answer, because %s", self._id, error)
            text = f"The server {self._id} gave no answer: the call may or may not have run."
            if isinstance(error, TooLong):
                text = f"The answer of {self._id} is far over result-bytes: the call may have run."
            raise Indeterminate(Unavailable(text)) from None
        raise ToolError(f"The server asked for input over {MOST_ROUNDS} times.")

    def _withdraw(self) -> bool:
        self._withdrawn = all(each.withdraw() for each in self._deliveries)
        return self._withdrawn

    async def _begin(self, context: HostContext, params: Json, call: Call) -> McpReply:
        """The first request. If its connection had ended before it, it goes once more."""
        began = time.monotonic()
        try:
            try:
                return await self._request(params, call)
            except NotSent as failure:
                if failure.is_refusal or not (self._connection and self._connection.problem):
                    raise
            self.release()
            try:
                await self._connect(context, call.seconds - (time.monotonic() - began))
            except TollbarError as error:
                raise NotRun(error) from None
            left = call.seconds - (time.monotonic() - began)
            return await self._request(params, call._replace(seconds=left))
        except NotSent as failure:
            log.warning("A call to the server %s did not run, because %s", self._id, failure)
            raise NotRun(await self._refusal(failure)) from None

    async def _request(self, params: Json, call: Call) -> McpReply:
        connection = self._connection
        assert connection
        if self._withdrawn:
            raise NotSent("it was given up")
        connection.has_run_calls = True
        try:
            return await connection.request(METHODS[self._surface.kind], params, call)
        except (Lost, asyncio.CancelledError) as error:
            if not (isinstance(error, NotSent) and error.status in (403, 429)):
                self._pool.doubtful.add(self._key.place)
            raise

    def _public(self, reply: McpReply) -> McpReply:
        if reply.result is None or self._connection is None:
            return reply
        return McpReply(
            with_public_links(self._id, reply.result, self._connection.catalog.resources)
        )

    async def _refusal(self, failure: NotSent) -> TollbarError:
        """What the caller is told of a call that did not run."""
        surface, key, table = self._surface, self._key, self._target.table
        if failure.signed_out and table.oauth is True:
            await SignIn(self._registry, *key[:3], table).forget()
            entry = next(each for each in surface.package.manifest.secrets if each.id == SIGN_IN)
            return required(self._registry.settings, key.project, surface, entry)
        kind, what, advice = _REFUSALS.get(failure.status, _UNREACHABLE)
        if failure.retry_after and kind is not Forbidden:
            advice = f"try again in {failure.retry_after} s"
        text = f"The server {self._id} {what}, so the call did not run and cost nothing: {advice}."
        error = kind(f"{text}\n{failure.detail}".strip())
        error.retry_after = failure.retry_after
        return error

    def release(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.release()


async def _inputs(result: Json, ask: Callable[[Json], Awaitable[Json]]) -> Json:
    """What the next round adds to a request whose result asks for input."""
    more = {"requestState": result["requestState"]} if "requestState" in result else {}
    for name, asked in (result.get("inputRequests") or {}).items():
        if asked["method"] != "elicitation/create":
            raise ToolError(f"The server asked for {asked['method']}, which is not offered.")
        more.setdefault("inputResponses", {})[name] = await ask(asked["params"])
    return more
