"""A call that needs a person, in each generation's terms.

Revision 2026-07-28 answers `input_required`, and the client comes back. The older ones send
`elicitation/create` on the request's stream, and the answer may reach any worker.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import msgspec
from msgspec import Struct

from tollbar.calls import Origin, Outcome
from tollbar.calls.invocation import digest_of
from tollbar.calls.waiting.following import holder_in_episode
from tollbar.doors.jsonrpc import INVALID_PARAMS, Envelope, Json, RpcError, encode, outgoing
from tollbar.doors.mcp.messages import Request, when_gone
from tollbar.doors.services import Services
from tollbar.errors import (
    ApprovalRequired,
    InvalidArguments,
    InvalidRequest,
    NotFound,
    PersonRequired,
    SecretRequired,
)
from tollbar.gate import Caller
from tollbar.packages.surfaces import Command, Tool
from tollbar.runtime.questions import FAILED, UNUSABLE
from tollbar.store.base import new_id
from tollbar.store.waits import Wait, read_signals, save_wait

PAGE_SECONDS = 45
"""How long one request waits for a person on a page. Clients give up after a minute."""
PAGE_ROUNDS = 6
ELICIT = "elicitation/create"
PAGE = "page"

Call = Callable[[Caller], Awaitable[Outcome]]


class Retry(Struct, rename="camel", kw_only=True):
    """The params with which a client comes back."""

    input_responses: dict[str, Any] | None = None
    request_state: str | None = None


class InputRequired(Exception):
    def __init__(self, state: str, **requests: Json) -> None:
        asked = {name: elicitation(params) for name, params in requests.items()}
        self.result: Json = {"resultType": "input_required", "requestState": state}
        self.result |= {"inputRequests": asked} if asked else {}


def elicitation(params: Json) -> Json:
    return {"method": ELICIT, "params": params}


class Elicitation:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._following = services.calls.following

    async def call(
        self,
        request: Request,
        retry: Retry,
        kind: type[Tool] | type[Command],
        name: str,
        arguments: Any,
        origin: Origin,
    ) -> Outcome:
        """Make the call, or carry on with it. Raises `InputRequired`."""
        calls = self._services.calls

        def call(caller: Caller) -> Awaitable[Outcome]:
            return calls.call(caller, kind, name, arguments, origin)

        state = retry.request_state if request.modern else None
        if state and not state.startswith(PAGE):
            outcome = await self._resume(request.caller, state, retry, name, arguments)
        elif request.modes:
            outcome = await self._past_pages(request, retry, call)
        else:
            return await call(request.caller)
        while wait := outcome.question:
            question = msgspec.json.decode(wait.question)
            if request.modern:
                raise InputRequired(wait.id, **{wait.name: question})
            assert request.send
            await request.send(outgoing(ELICIT, question, wait.id))
            following = self._following.follow(request.caller, wait.invocation, wait)
            ended = await _while_connected(request, following)
            outcome = ended or Outcome(wait.invocation, "running")
        return outcome

    async def respond(self, caller: Caller, message: Envelope) -> None:
        """Take an older client's response. It cannot be refused, so a wrong one is asked again."""
        try:
            wait = await self._following.question(caller, str(message.id))
        except NotFound:
            return
        if wait is None:
            return
        if not message.result:
            await self._following.signals.send(wait.id, encode({"action": FAILED}).decode())
            return
        try:
            await self._following.answer(wait, msgspec.json.decode(message.result))
        except (InvalidArguments, InvalidRequest, msgspec.DecodeError, RecursionError) as error:
            unusable = {"action": UNUSABLE, "problem": str(error)}
            await self._following.signals.send(wait.id, encode(unusable).decode())

    async def _resume(
        self, caller: Caller, state: str, retry: Retry, name: str, arguments: Any
    ) -> Outcome:
        wait = await self._following.question(caller, state)
        if wait and wait.invocation:
            receipt = (await self._following.look(caller, wait.invocation)).receipt
            digests = (digest_of(arguments, replayable=each) for each in (True, False))
            if receipt.surface == name and receipt.digest in digests:
                response = (retry.input_responses or {}).get(wait.name)
                if response is None or await self._following.answer(wait, response):
                    return await self._following.follow(caller, wait.invocation)
        text = "The requestState is not that of an open question of this call: it may be answered."
        raise RpcError(INVALID_PARAMS, text)

    async def _past_pages(self, request: Request, retry: Retry, call: Call) -> Outcome:
        """Where the call needs an approval or a secret, send the person to its page, and wait."""
        outcome = await _attempt(call, request.caller)
        if "u" not in request.modes or not isinstance(error := outcome.error, PersonRequired):
            return outcome
        what = "approve this call" if isinstance(error, ApprovalRequired) else "set your secret"
        params = {
            "mode": "url",
            "url": error.details["url"],
            "message": f"Open this page to {what}.",
        }
        rounds, declined = len(retry.request_state or PAGE) - len(PAGE), None
        if not request.modern:
            declined = await self._send_to_page(request, params)
        elif retry.request_state is None:
            # This revision has dropped the id, but Codex fails a call whose request lacks it.
            raise InputRequired(PAGE, **{PAGE: params | {"elicitationId": new_id()}})
        elif not (rounds or _accepts((retry.input_responses or {}).get(PAGE))):
            return outcome
        if later := await _while_connected(
            request, self._once_done(request, error, call, declined)
        ):
            return later
        if request.modern and rounds < PAGE_ROUNDS:
            raise InputRequired(f"{retry.request_state}+")
        return outcome

    async def _send_to_page(self, request: Request, params: Json) -> str:
        """Returns the key of the signal that the client's response will be."""
        id, until = new_id(), time.time() + PAGE_SECONDS
        wait = Wait(
            id=id,
            invocation="",
            answerer=holder_in_episode(request.caller),
            expires_at=until,
            question="{}",
        )

        def save() -> None:
            with self._services.store.write() as db:
                save_wait(db, wait)

        await self._services.in_thread(request.caller, save)
        assert request.send
        await request.send(outgoing(ELICIT, params | {"elicitationId": id}, id))
        return id

    async def _once_done(
        self, request: Request, error: PersonRequired, call: Call, response: str | None
    ) -> Outcome | None:
        until = time.monotonic() + PAGE_SECONDS
        while time.monotonic() < until:
            await asyncio.sleep(0.25)
            given = await self._services.store.lookup(read_signals, [response]) if response else {}
            if not all(_accepts(msgspec.json.decode(each)) for each in given.values()):
                break
            if not await self._following.is_pending(error.details.get("approvalId", "")):
                caller = await self._services.authenticator.renew(request.caller)
                if not isinstance((outcome := await _attempt(call, caller)).error, SecretRequired):
                    return outcome
        return None


async def _attempt(call: Call, caller: Caller) -> Outcome:
    try:
        return await call(caller)
    except SecretRequired as error:
        return Outcome("", "denied", error=error)


def _accepts(response: Any) -> bool:
    return isinstance(response, dict) and response.get("action") == "accept"


async def _while_connected(request: Request, work: Awaitable[Outcome | None]) -> Outcome | None:
    """`None` once the client has gone, so that nothing is started for one who no longer waits."""
    with anyio.CancelScope() as waiting, when_gone(request, waiting.cancel):
        return await work
    return None
