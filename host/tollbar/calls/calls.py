"""The one way to run a surface, whichever door asks."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import anyio
import msgspec
from anyio import to_thread
from starlette.responses import StreamingResponse

from tollbar.calls.context.context import Blocking, CallContext, Origin
from tollbar.calls.context.storage import Locks
from tollbar.calls.hooks import Hooks
from tollbar.calls.in_flight import InFlight
from tollbar.calls.invocation import Invocation
from tollbar.calls.numbers import whole_as_integer
from tollbar.calls.results import raised, returned
from tollbar.calls.streams import guard_stream
from tollbar.calls.tracing import Done, logged, traced
from tollbar.calls.workflows import check_inputs, run_steps
from tollbar.errors import InvalidArguments, InvalidRequest, TollbarError, ToolError
from tollbar.gate import Authenticator, Caller, Gate
from tollbar.gate.grants import meters_of_call
from tollbar.ledger.charging import Charge
from tollbar.ledger.ledger import Ledger
from tollbar.ledger.outcome import Outcome
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Command, Metered, Resource, Route, Surface, Tool, Workflow
from tollbar.runtime.lifespans import Lifespans
from tollbar.store import new_id
from tollbar.store.receipts import Receipt
from tollbar.telemetry import find_telemetry
from tollbar_sdk import Call, Request

Arguments = Mapping[str, Any]
Work = Callable[[str], Awaitable[Outcome]]
"""Takes the invocation id."""

TASK_ID_CHARACTERS = 200
RECORDING_SECONDS = 30
"""Allowed beyond a call's timeout for its two writes, before its receipt counts as lost."""

_canonical = msgspec.json.Encoder(order="sorted").encode
_with_integers = msgspec.json.Decoder(float_hook=whole_as_integer).decode


class Calls:
    """A refusal that leaves no receipt is raised. All else is an `Outcome`, failures too."""

    def __init__(
        self,
        registry: Registry,
        gate: Gate,
        authenticator: Authenticator,
        lifespans: Lifespans,
        worker: int,
    ) -> None:
        self.registry = registry
        self.gate = gate
        self.limits = registry.settings.limits
        self.telemetry = find_telemetry()
        self.storage_locks = Locks()
        self._authenticator = authenticator
        self._lifespans = lifespans
        self._worker = worker
        self._secrets = registry.configs.secrets
        self._ledger = Ledger(registry.store)
        self._in_flight = InFlight(self.limits.calls_in_flight)
        self._hooks = Hooks(registry)
        self._threads: dict[tuple[str, int], anyio.CapacityLimiter] = {}

    async def close(self) -> None:
        await self._in_flight.drain()
        await self._ledger.close()

    async def tool(self, caller: Caller, name: str, arguments: Any, origin: Origin) -> Outcome:
        tool = self.gate.find(caller, Tool, name)
        work = partial(self._handle, caller, tool, tool.handler.bind(_object(arguments)), origin)
        return await self._invoke(caller, tool, arguments, origin, self._timeout(tool), work)

    async def nested(
        self, caller: Caller, name: str, arguments: Arguments, outer: Origin
    ) -> Outcome:
        """A call made by a handler or a workflow."""
        if outer.depth >= self.limits.call_depth:
            raise ToolError(
                f"Calls are nested past the limit call-depth ({self.limits.call_depth})."
            )
        return await self.tool(
            await self._authenticator.renew(caller), name, arguments, outer.nested()
        )

    async def workflow(self, caller: Caller, name: str, inputs: Any, origin: Origin) -> Outcome:
        workflow = self.gate.find(caller, Workflow, name)
        check_inputs(workflow, _object(inputs))
        timeout = sum(self._timeout(self.gate.find(caller, Tool, s.tool)) for s in workflow.steps)
        call = partial(self.nested, caller, outer=origin)
        work = partial(run_steps, workflow, inputs, call, self.limits.result_bytes)
        return await self._invoke(caller, workflow, inputs, origin, timeout + 1, work)

    async def route(self, caller: Caller, name: str, request: Request) -> Outcome:
        """`request` has its path parameters, and a body that has already arrived."""
        route, origin = self.gate.find(caller, Route, name), Origin("rest")
        query = {key: request.query_params.getlist(key) for key in request.query_params}
        arguments: dict[str, Any] = {key: v if v[1:] else v[0] for key, v in query.items()}
        arguments |= {key: str(value) for key, value in request.path_params.items()}
        bound = route.handler.bind(arguments)
        if route.handler.request_parameter:
            bound[route.handler.request_parameter] = request
        # The key is no parameter's name.
        arguments["$body"] = hashlib.sha256(await request.body()).hexdigest()
        work = partial(self._handle, caller, route, bound, origin)
        timeout = self._timeout(route)
        outcome = await self._invoke(caller, route, arguments, origin, timeout, work)
        if isinstance(outcome.value, StreamingResponse):
            guard_stream(outcome.value, outcome.invocation_id, route, self._secrets, timeout)
        return outcome

    async def read(
        self, caller: Caller, kind: type[Resource | Command], name: str, arguments: Any, door: str
    ) -> Outcome:
        """Run a resource or a command. Neither is charged or recorded."""
        surface: Any = self.gate.find(caller, kind, name)
        origin, id = Origin(door), f"{kind.kind}:{caller.session.episode}:{new_id()}"
        bound = surface.handler.bind(_object(arguments))
        work = partial(self._handle, caller, surface, bound, origin)
        return await self._launch(caller, surface, id, None, origin, self.limits.call_seconds, work)

    def _timeout(self, surface: Metered) -> float:
        return surface.timeout or self.limits.call_seconds

    def _invoke(
        self,
        caller: Caller,
        surface: Metered | Workflow,
        arguments: Arguments,
        origin: Origin,
        timeout: float,
        work: Work,
    ) -> Awaitable[Outcome]:
        session, credential, now = caller.session, caller.credential, time.time()
        id = invocation_id(session.episode, origin.task_id, is_route=isinstance(surface, Route))
        cost, meters = 0, set[str]()
        if isinstance(surface, Metered):
            cost = surface.cost
            meters = meters_of_call(credential, surface.requires, surface.effect_scope)
        receipt = Receipt(
            id=id,
            episode=session.episode,
            door=origin.door,
            holder=credential.holder,
            user_name=session.user,
            agent_name=session.agent,
            credential=credential.id,
            lineage=" ".join(credential.lineage),
            kind=surface.kind,
            surface=surface.name,
            cost=cost,
            digest=_digest(arguments, replayable=origin.task_id is not None),
            chosen=int(origin.task_id is not None),
            worker=self._worker,
            started_at=now,
            deadline=now + timeout + RECORDING_SECONDS,
            context=origin.context,
        )
        call = veto = None
        if self._hooks:
            call = Call(
                invocation_id=id,
                session=session,
                door=origin.door,
                kind=surface.kind,
                name=surface.name,
                arguments=arguments,
                cost=cost,
            )
            veto = self._hooks.veto(caller, call)
        charge = Charge(caller, receipt, meters, veto)
        return self._launch(caller, surface, id, charge, origin, timeout, work, call)

    def _launch(
        self,
        caller: Caller,
        surface: Surface,
        id: str,
        charge: Charge | None,
        origin: Origin,
        timeout: float,
        work: Work,
        call: Call | None = None,
    ) -> Awaitable[Outcome]:
        root = None if origin.depth else caller.credential.root

        def done(answer: Outcome | TollbarError) -> None:
            self._in_flight.end(root)
            logged(id, surface, answer)
            # A replay leaves its own receipt unfinished: it is no new call to observe.
            if call and charge and charge.receipt.finished_at and isinstance(answer, Outcome):
                seconds = charge.receipt.finished_at - charge.receipt.started_at
                self._hooks.observe(caller, call, answer.status, seconds)

        def start(done: Done) -> Awaitable[Outcome]:
            invocation = Invocation(id, charge, timeout, self._ledger, self._in_flight, done)
            self._in_flight.spawn(invocation.run(partial(work, id)))
            return invocation.reply

        self._in_flight.begin(root)
        if self.telemetry is None:
            return start(done)
        with traced(self.telemetry, caller, surface, id, charge, origin, done) as traced_done:
            return start(traced_done)

    async def _handle(
        self,
        caller: Caller,
        surface: Metered | Resource | Command,
        bound: dict[str, Any],
        origin: Origin,
        id: str,
    ) -> Outcome:
        handler, package = surface.handler, surface.package
        if origin.started:
            origin.started()
        try:
            if handler.context_parameter:
                state = await self._lifespans.get(package, caller.session.project_id)
                context = CallContext(self, caller, package, origin, id, state)
                bound[handler.context_parameter] = (
                    context if handler.is_async else Blocking(context)
                )
            if handler.is_async:
                value = await handler.function(**bound)
            else:
                limiter = self._limiter(surface, origin.depth)
                value = await to_thread.run_sync(
                    partial(handler.function, **bound), limiter=limiter
                )
            return returned(id, surface, value, self._secrets, self.limits.result_bytes)
        except BaseException as error:
            timed_out = anyio.current_effective_deadline() == -float("inf")
            if timed_out and isinstance(error, anyio.get_cancelled_exc_class()):
                raise
            return raised(id, surface, error, self._secrets)

    def _limiter(self, surface: Surface, depth: int) -> anyio.CapacityLimiter:
        # One for each depth, or outer calls could hold every thread that their nested calls need.
        key = surface.package.id, depth
        if key not in self._threads:
            self._threads[key] = anyio.CapacityLimiter(self.limits.package_threads)
        return self._threads[key]


def invocation_id(episode: str, task_id: str | None, *, is_route: bool = False) -> str:
    if task_id is None:
        task_id = new_id()
    elif not (0 < len(task_id) <= TASK_ID_CHARACTERS and task_id.isprintable()):
        raise InvalidRequest(f"A task id is 1 to {TASK_ID_CHARACTERS} printable characters.")
    return f"{'rest' if is_route else 'a2a'}:{episode}:{task_id}"


def _object(arguments: Any) -> Arguments:
    if not isinstance(arguments, dict):
        raise InvalidArguments("The arguments must be a JSON object of names and values.")
    return arguments


def _digest(arguments: Arguments, *, replayable: bool) -> str:
    try:
        text = _canonical(arguments)
        if replayable and b".0" in text:
            # A retry may come through a door, or from a client, that cannot tell 2 from 2.0.
            text = _canonical(_with_integers(text))
        return hashlib.sha256(text).hexdigest()
    except RecursionError:
        raise InvalidArguments("The arguments are nested too deeply.") from None
