"""The four steps of a call that has passed the gate: admit, charge, run, settle."""

import asyncio
import logging
import time
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from itertools import chain
from typing import Any

from tollbar.calls.clock import Clock
from tollbar.calls.context.context import CallContext
from tollbar.calls.hooks import Hooks
from tollbar.calls.in_flight import InFlight
from tollbar.calls.invocation import Invocation
from tollbar.calls.policies import Attempt, Decision, Policy, decide
from tollbar.calls.results import crashed
from tollbar.calls.waiting.signals import Signals
from tollbar.errors import Cancelled, Timeout
from tollbar.gate import Authenticator, Gate
from tollbar.gate.grants import meters_of_call
from tollbar.ledger.charging import Charge, Verdict
from tollbar.ledger.ledger import Ledger
from tollbar.ledger.outcome import Outcome, conclude
from tollbar.packages.invoker import Indeterminate, NotRun, Work
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Metered
from tollbar.runtime.functions import depth
from tollbar.store.rules import matches_any
from tollbar.store.waits import stop_key
from tollbar_sdk.errors import TollbarError

log = logging.getLogger("tollbar.calls")

STALE_SECONDS = 0.5
"""A call that has waited this long to be admitted passes the gate again."""
_AS_IT_IS = nullcontext()


class Steps:
    def __init__(
        self,
        registry: Registry,
        gate: Gate,
        authenticator: Authenticator,
        ledger: Ledger,
        in_flight: InFlight,
        signals: Signals,
        worker: int,
    ) -> None:
        self._signals = signals
        self._member_secrets = registry.extensions.open_member_secrets(registry=registry)
        self._configs = registry.configs
        self._limits = registry.settings.limits
        self._recorded = registry.settings.record_arguments
        self._hooks = Hooks(registry)
        added = registry.extensions.register_policies(settings=registry.settings)
        self._policies: list[Policy] = [self._hooks.veto, *chain.from_iterable(added)]
        self._gate = gate
        self._authenticator = authenticator
        self._ledger = ledger
        self._in_flight = in_flight
        self._worker = worker
        self._loop = asyncio.get_running_loop()

    async def take(
        self, invocation: Invocation, work: Work, context: CallContext
    ) -> Outcome | TollbarError:
        """An error is a refusal that left no receipt."""
        depth.set(invocation.depth)
        if isinstance(invocation.surface, Metered) and not invocation.surface.runs_code:
            return await self._run(invocation, work, context)
        verdict: Verdict
        try:
            charge = await self._admit(invocation, work, context)
            verdict = await self._charge(invocation, charge)
        except TollbarError as error:
            verdict = error
        except Exception as error:
            verdict = crashed(invocation.id, invocation.surface, error, self._configs.secrets)
        if verdict is None:
            verdict = await self._run(invocation, work, context)
            await self._settle(invocation, charge, verdict)
        else:
            work.release()
        self._hooks.observe(invocation)
        return verdict

    async def _admit(self, invocation: Invocation, work: Work, context: CallContext) -> Charge:
        """Take all that the call needs, and ask the policies. It may wait for a thread here."""
        surface, began, unready = invocation.surface, time.monotonic(), None
        try:
            self._hooks.check_running(invocation.caller)
            if isinstance(surface, Metered) and surface.secrets:
                context.hold(await self._member_secrets(invocation.caller, surface))
            await work.prepare(context, invocation.timeout)
        except TollbarError as error:
            if invocation.origin.task_id is None:
                raise
            unready = error
        if time.monotonic() - began > STALE_SECONDS:
            invocation.caller = await self._authenticator.renew(invocation.caller)
            self._gate.find(invocation.caller, type(surface), surface.name)
        attempt = Attempt(invocation, work, context.outlet, self._limits)
        decision = Decision() if unready else decide(self._policies, attempt)
        caller, receipt = invocation.caller, invocation.new_receipt(self._worker)
        if self._recorded and not unready and matches_any(surface.name, self._recorded):
            receipt.arguments, receipt.argument_notes = attempt.recorded()
        charge = Charge(caller, receipt, set(), (), *decision, unready)
        if isinstance(surface, Metered):
            project = caller.index.project
            charge.meters, charge.limits = meters_of_call(caller.credential, project, surface)
        return charge

    async def _charge(self, invocation: Invocation, charge: Charge) -> Verdict:
        """Make the charge durable, unless the ledger has an earlier answer or a denial.

        A call that lacks its approval is denied here, and is judged afresh when it comes again.
        """
        verdict = await self._ledger.charge(charge)
        if verdict is None or charge.receipt.finished_at:
            invocation.receipt = charge.receipt
        return verdict

    async def _run(self, invocation: Invocation, work: Work, context: CallContext) -> Outcome:
        """Wait for the handler, but no longer than its timeout. `waits.py` stops that clock."""
        if invocation.origin.started:
            invocation.origin.started()
        clock = Clock(self._loop.create_future(), invocation.timeout)

        async def handle() -> None:
            try:
                clock.end(await self._handle(invocation, work, context))
            finally:
                clock.end()

        invocation.clock, handler = clock, asyncio.Task(handle(), loop=self._loop)
        try:
            with self._stoppable(invocation):
                if outcome := await clock.outcome:
                    return outcome
        finally:
            invocation.clock = None
        self._in_flight.tasks.start(self._stop, invocation, handler)
        if context.withdraw and context.withdraw():
            kind = Cancelled if invocation.cancelled else Timeout
            unsent = kind("The call was ended before it began, and cost nothing.")
            return Outcome(invocation.id, "denied", error=unsent)
        if invocation.cancelled:
            stopped = Cancelled("The call was stopped. What it had done by then is not undone.")
            return Outcome(invocation.id, "failed", error=stopped)
        limit = "server-call" if invocation.surface.package.origin == "server" else "call"
        error = Timeout(
            f"The call did not finish within its limit of {invocation.timeout:g} s "
            f"({limit}-seconds, unless the tool sets its own timeout), "
            "and may or may not have taken effect."
        )
        return Outcome(invocation.id, "indeterminate", error=error)

    def _stoppable(self, invocation: Invocation) -> AbstractContextManager[Any]:
        origin, receipt = invocation.origin, invocation.receipt
        if not (receipt and (receipt.cancellable or origin.patience is not None)):
            return _AS_IT_IS
        stack = ExitStack()
        if origin.patience is not None:
            running = partial(invocation.tell_running, Outcome(invocation.id, "running"))
            stack.callback(asyncio.get_running_loop().call_later(origin.patience, running).cancel)
        if receipt.cancellable:
            for key in map(stop_key, filter(None, (invocation.id, origin.alias))):
                self._signals.listen(key, invocation.cancel)
                stack.callback(self._signals.forget, key)
            if origin.stop:
                origin.stop.add_done_callback(invocation.cancel)
        return stack

    async def _handle(self, invocation: Invocation, work: Work, context: CallContext) -> Outcome:
        id, outlet = invocation.id, context.outlet
        try:
            outcome = outlet.returned(await work.run(context))
        except NotRun as refused:
            outcome = Outcome(id, "denied", error=refused.error)
        except Indeterminate as lost:
            outcome = Outcome(id, "indeterminate", error=lost.error)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and invocation.stopping:
                raise
            outcome = Outcome(id, "failed", error=outlet.raised(error))
            if invocation.uncertain:
                unknown = type(invocation.uncertain)(str(outcome.error))
                outcome = Outcome(id, "indeterminate", error=unknown)
        finally:
            work.release()
        return await outlet.outcome(outcome)

    async def _stop(self, invocation: Invocation, handler: asyncio.Task[None]) -> None:
        """Cancel it once, as plain asyncio would, so that its clean-up can still use `ctx`."""
        invocation.stopping = True
        handler.cancel()
        _, running = await asyncio.wait([handler], timeout=self._limits.stop_seconds)
        if running:
            invocation.abandoned = True
            handler.cancel()
            self._in_flight.abandon(handler)
            log.warning("%s is still running after its timeout.", invocation.surface.name)

    async def _settle(self, invocation: Invocation, charge: Charge, outcome: Outcome) -> None:
        """Record the outcome before the caller learns it. What never ran is refunded."""
        conclude(charge.receipt, outcome, time.time(), keep=invocation.followed)
        if outcome.status == "denied":
            await self._ledger.refund(charge)
        else:
            await self._ledger.settle(charge.receipt)
