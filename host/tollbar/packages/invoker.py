"""How the host invokes a surface, wherever its code runs."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tollbar.errors import TollbarError

Progress = Callable[[float, float | None, str | None], None]
"""A door's way to pass progress on. It must not wait or raise."""


class Invoker(Protocol):
    def bind(self, arguments: Mapping[str, Any]) -> "Work":
        """Check a caller's JSON arguments, or raise `InvalidArguments`. It has no effect."""


class Work(Protocol):
    """One call of a surface, with arguments that have been checked."""

    @property
    def arguments(self) -> Mapping[str, Any]:
        """What the code will get, as JSON values. Policies judge these."""

    async def prepare(self, project: str, member: str) -> None:
        """Take all that `run` needs, before the charge, within a time limit of its own.

        A `TollbarError`, usually `Unavailable`, refuses the call at no cost and with no receipt.
        `member` is the id of the caller, or of an agent's member.
        """

    async def run(self, invocation_id: str, progress: Progress | None) -> Any:
        """Return the result, which the host bounds and strikes secrets from, or raise.

        It has a task of its own, which is cancelled at the call's timeout.
        """

    def release(self) -> None:
        """Give back what `prepare` took. Called once, when `run` has ended or will not start."""


class Indeterminate(Exception):
    """Raised by `Work.run` when the work began, and whether it took effect is not known."""

    def __init__(self, error: TollbarError) -> None:
        self.error = error
        """What the caller is told."""
