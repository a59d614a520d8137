"""The one way to call a surface, whichever door asks. `steps.py` has what happens then."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.requests import Request

from tollbar.calls.context.context import CallContext, Shared
from tollbar.calls.context.storage import Locks
from tollbar.calls.hidden import hidden_call
from tollbar.calls.in_flight import InFlight
from tollbar.calls.invocation import Invocation, Origin
from tollbar.calls.steps import Steps
from tollbar.calls.telemetry import current_invocation, find_telemetry
from tollbar.calls.tracing import traced
from tollbar.calls.waiting.following import Following, rejoin_key
from tollbar.calls.waiting.signals import Signals
from tollbar.calls.waiting.waits import Waits, can_wait
from tollbar.calls.workflows import WorkflowRun, check_inputs
from tollbar.errors import ApprovalRequired, InvalidArguments, NotFound
from tollbar.gate import Authenticator, Caller, Gate
from tollbar.gate.gate import S
from tollbar.ledger.ledger import Ledger
from tollbar.ledger.outcome import Outcome
from tollbar.packages.invoker import Runner, Work
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Metered, Route, Tool, Workflow
from tollbar.support.tasks import Background
from tollbar_sdk import ToolError


class Calls:
    """A refusal that leaves no receipt is raised. All else is an `Outcome`, failures too.

    One whose status is `running` waits for a person or has become a task: `following` has the rest.
    """

    def __init__(
        self,
        registry: Registry,
        gate: Gate,
        authenticator: Authenticator,
        runners: Mapping[str, Runner],
        worker: int,
        background: Background,
    ) -> None:
        self.registry = registry
        self.telemetry = find_telemetry()
        self.ledger = Ledger(registry.store, registry.settings, background)
        self._gate = gate
        self._limits = registry.settings.limits
        self._authenticator = authenticator
        self._runners = runners
        self._answered: asyncio.Future[Outcome] = asyncio.Future()
        self._answered.cancel()
        self._in_flight = InFlight(self._limits.calls_in_flight)
        self._signals = signals = Signals(registry.store, background)
        self._waits = Waits(registry.store, self._limits, signals, authenticator)
        self.following = Following(registry.store, gate, signals)
        self._shared = Shared(registry, gate, Locks(), self._nested, self._waits)
        self._steps = Steps(
            registry, gate, authenticator, self.ledger, self._in_flight, signals, worker
        )

    async def close(self) -> None:
        self._waits.close()
        await self._in_flight.drain()
        self._signals.close()
        await self.ledger.close()

    async def finish_for_reload(self, answered: Callable[[], Awaitable[None]]) -> None:
        """Calls that wait for a person get until the limit. Others run to their end in `close`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._limits.reload_seconds):
                await answered()
                await self._in_flight.tasks.all_ended()
        self._waits.give_up()

    async def call(
        self, caller: Caller, kind: type[Metered], name: str, arguments: Any, origin: Origin
    ) -> Outcome:
        """Call a tool, read a resource or get a command."""
        surface = self._find(caller, kind, name, origin)
        work = self._runners[surface.package.runner].bind(surface, _object(arguments), None)
        invocation = Invocation(caller, surface, arguments, origin, self._timeout(surface))
        return await self._start(invocation, work)

    async def workflow(self, caller: Caller, name: str, inputs: Any, origin: Origin) -> Outcome:
        workflow = self._find(caller, Workflow, name, origin)
        check_inputs(workflow, _object(inputs))
        timeout = sum(self._timeout(self._gate.find(caller, Tool, s.tool)) for s in workflow.steps)
        invocation = Invocation(caller, workflow, inputs, origin, timeout + 1)
        work = WorkflowRun(
            workflow, inputs, partial(self._nested, invocation), self._limits.result_bytes
        )
        return await self._start(invocation, work)

    async def route(self, caller: Caller, name: str, request: Request) -> Outcome:
        """`request` has its path parameters, and a body that has already arrived."""
        route = self._gate.find(caller, Route, name)
        query = {key: request.query_params.getlist(key) for key in request.query_params}
        arguments: dict[str, Any] = {key: v if v[1:] else v[0] for key, v in query.items()}
        arguments |= {key: str(value) for key, value in request.path_params.items()}
        # The key is no parameter's name.
        arguments["$body"] = hashlib.sha256(await request.body()).hexdigest()
        work = self._runners[route.package.runner].bind(route, arguments, request)
        invocation = Invocation(caller, route, arguments, Origin("rest"), self._timeout(route))
        return await self._start(invocation, work)

    def _find(self, caller: Caller, kind: type[S], name: str, origin: Origin) -> S:
        try:
            return self._gate.find(caller, kind, name)
        except NotFound:
            if entry := hidden_call(caller, kind, name, origin.door):
                self.ledger.note_hidden(caller.root_credential, entry)
            raise

    async def _nested(self, parent: Invocation, name: str, arguments: Mapping[str, Any]) -> Outcome:
        """A call made by a handler or a workflow."""
        if parent.depth >= self._limits.call_depth:
            raise ToolError(
                f"Calls are nested past the limit call-depth ({self._limits.call_depth})."
            )
        origin = Origin(parent.origin.door, parent=parent)
        while True:
            caller = await self._authenticator.renew(parent.caller)
            outcome = await self.call(caller, Tool, name, arguments, origin)
            if not (isinstance(outcome.error, ApprovalRequired) and can_wait(parent)):
                break
            root = parent.chain[-1]
            root.rejoin_key = root.rejoin_key or rejoin_key(root)
            await self._waits.for_approval(parent, outcome.error)
        if outcome.status == "indeterminate":
            parent.uncertain = outcome.error
        return outcome

    def _timeout(self, surface: Metered) -> float:
        if surface.package.origin == "server":
            return surface.timeout or self._limits.server_call_seconds
        return surface.timeout or self._limits.call_seconds

    async def _start(self, invocation: Invocation, work: Work) -> Outcome:
        """The call is a task that the host owns, so a client that leaves does not cut it short."""
        caller, reply = invocation.caller, invocation.reply
        root_credential = None if invocation.depth else caller.root_credential
        may_be_waiting = work.makes_calls and caller.index.has_approvals and can_wait(invocation)
        if root_credential is not None and may_be_waiting:
            invocation.rejoin_key = rejoin_key(invocation)
            if earlier := await self.following.rejoin(caller, invocation.rejoin_key):
                return earlier

        async def take_steps() -> None:
            current_invocation.set(invocation.id)
            context = CallContext(self._shared, invocation)
            try:
                with traced(self.telemetry, invocation) as report:
                    answer = await self._steps.take(invocation, work, context)
                    report(answer)
                if invocation.followed:
                    await self._waits.ended(invocation)
            finally:
                self._in_flight.end(root_credential)
                if release:
                    release()
            if reply.done():
                return
            if isinstance(answer, Outcome):
                reply.set_result(answer)
            else:
                reply.set_exception(answer)

        self._in_flight.begin(root_credential)
        release = invocation.origin.hold() if invocation.origin.hold else None
        self._in_flight.tasks.start(take_steps)
        try:
            return await reply
        finally:
            # An error's traceback would tie the call's arguments into a cycle.
            invocation.reply = reply = self._answered


def _object(arguments: Any) -> Mapping[str, Any]:
    if not isinstance(arguments, dict):
        raise InvalidArguments("The arguments must be a JSON object of names and values.")
    return arguments
