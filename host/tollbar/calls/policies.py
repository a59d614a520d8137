"""The policies of the admit step. Each allows a call, refuses it, or sets a condition."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tollbar.calls.invocation import Invocation
from tollbar.calls.outlet import Outlet
from tollbar.calls.recording import record_arguments
from tollbar.ledger.conditions import Condition
from tollbar.packages.invoker import Work
from tollbar.settings import Limits
from tollbar.store.arguments import Recorded
from tollbar_sdk.errors import TollbarError


class Attempt:
    """A call that has passed the gate, and has all that it needs to run."""

    def __init__(self, invocation: Invocation, work: Work, outlet: Outlet, limits: Limits) -> None:
        self.invocation = invocation
        self.caller = invocation.caller
        self.surface = invocation.surface
        self.work = work
        self._outlet, self._limits = outlet, limits
        self._arguments: Mapping[str, Any] | None = None
        self._whole: Recorded | None = None

    @property
    def arguments(self) -> Mapping[str, Any]:
        """As the handler will get them, under their public names. Made only if a policy asks."""
        if self._arguments is None:
            self._arguments = self.work.arguments()
        return self._arguments

    def recorded(self, *, whole: bool = False) -> Recorded:
        """The arguments as they are kept: without secrets, and cut unless `whole`."""
        record = partial(record_arguments, self.surface, self.arguments, self._outlet.secrets)
        most = self._limits.argument_bytes
        if whole:
            self._whole = self._whole or record(None)
            return self._whole
        if self._whole and len((self._whole.text or "").encode()) <= most:
            return self._whole
        return record(most)


Policy = Callable[[Attempt], TollbarError | Condition | None]
"""An error that it returns leaves a denied receipt. One that it raises leaves none."""


class Decision(NamedTuple):
    refusal: TollbarError | None = None
    conditions: tuple[Condition, ...] = ()


def decide(policies: Iterable[Policy], attempt: Attempt) -> Decision:
    """The first refusal, or else every condition, in the policies' order."""
    conditions: tuple[Condition, ...] = ()
    for policy in policies:
        answer = policy(attempt)
        if isinstance(answer, TollbarError):
            return Decision(answer)
        if answer is not None:
            conditions += (answer,)
    return Decision(None, conditions)
