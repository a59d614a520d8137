"""Charge, handler and outcome as one task that the host owns. A request only waits for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import anyio

from tollbar.calls.in_flight import InFlight
from tollbar.errors import Timeout, TollbarError, Unavailable
from tollbar.ledger.charging import Charge, conclude
from tollbar.ledger.ledger import Ledger
from tollbar.ledger.outcome import Outcome
from tollbar.telemetry import current_invocation

RETRY_PAUSES = (0.05, 0.2, 0.5, 1, 2)
"""Seconds between attempts to record an outcome."""


class Invocation:
    """Without a charge nothing is recorded: resources and commands are not metered."""

    __slots__ = ("_charge", "_done", "_id", "_in_flight", "_ledger", "_scope", "_timeout", "reply")

    def __init__(
        self,
        id: str,
        charge: Charge | None,
        timeout: float,
        ledger: Ledger,
        in_flight: InFlight,
        done: Callable[[Outcome | TollbarError], None],
    ) -> None:
        self._id = id
        self._charge = charge
        self._timeout = timeout
        self._ledger = ledger
        self._in_flight = in_flight
        self._done = done
        self._scope = in_flight.new_scope()
        self.reply: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()

    async def run(self, work: Callable[[], Awaitable[Outcome]]) -> None:
        """`work` turns its own failures into an outcome."""
        current_invocation.set(self._id)
        if self._charge:
            try:
                verdict = await self._ledger.write(self._charge)
            except Unavailable as error:
                verdict = error
            if verdict is not None:
                return self._answer(verdict)
        self._in_flight.deadlines.set(self._expire, self.reply.get_loop().time() + self._timeout)
        with self._scope:
            outcome = await work()
        self._in_flight.deadlines.clear(self._expire)
        if not self._scope.cancel_called:
            await self._settle(outcome)
        return None

    def _expire(self) -> None:
        # The answer does not wait for the handler: a thread cannot be stopped.
        self._scope.cancel()
        error = Timeout(
            f"The call did not finish within its limit of {self._timeout:g} s (call-seconds, "
            "unless the tool sets its own timeout), and may or may not have taken effect."
        )
        self._in_flight.spawn(self._settle(Outcome(self._id, "indeterminate", error=error)))

    async def _settle(self, outcome: Outcome) -> None:
        if self._charge is None:
            return self._answer(outcome)
        receipt = self._charge.receipt
        conclude(receipt, outcome, time.time())
        for pause in (*RETRY_PAUSES, 0):
            try:
                await self._ledger.write(receipt)
            except Unavailable:
                await anyio.sleep(pause)
            else:
                return self._answer(outcome)
        error = Unavailable(
            "The call ran, but its outcome could not be recorded, so it is indeterminate: "
            "check whether it took effect before you repeat it."
        )
        return self._answer(Outcome(self._id, "indeterminate", error=error))

    def _answer(self, answer: Outcome | TollbarError) -> None:
        self._done(answer)
        if self.reply.cancelled():
            return
        if isinstance(answer, Outcome):
            self.reply.set_result(answer)
        else:
            self.reply.set_exception(answer)
