"""How the host invokes a surface, wherever its code runs."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tollbar.packages.surfaces import Metered
from tollbar_sdk import Context, Request
from tollbar_sdk.errors import TollbarError

Json = dict[str, Any]


class HostContext(Context, Protocol):
    """A call's `Context`, with what only a runner uses."""

    state: Any
    withdraw: Callable[[], bool] | None
    """A runner may set this. Asked when the call is stopped or times out, it says whether the
    work has yet to begin, and then it never will. If so, the charge is undone.
    """

    @property
    def member_id(self) -> str:
        """The caller's id, or that of an agent's member."""

    @property
    def email(self) -> str | None:
        """That member's address, if the host knows one."""

    @property
    def trace(self) -> Mapping[str, object]:
        """The `traceparent` and `tracestate` that came with the call, unchecked."""

    @property
    def root_credential(self) -> str:
        """Whose share of a limit the call takes: the id of the minted credential."""

    def hold(self, secrets: Mapping[str, str]) -> None:
        """Give the call its member's secrets, and strike them from all that it says."""

    async def elicit(self, question: Json, name: str = "answer") -> Json:
        """`ask` in MCP's own terms: from an elicitation's params to its result."""


class Work(Protocol):
    """One call of a surface."""

    @property
    def makes_calls(self) -> bool:
        """Whether it is able to call other tools."""

    async def prepare(self, context: HostContext, seconds: float) -> None:
        """Take all that `run` needs, within that time. It comes before the charge.

        A `TollbarError`, usually `Unavailable`, refuses the call at no cost and with no receipt.
        """

    def arguments(self) -> Mapping[str, Any]:
        """Once prepared: what the code will get, as JSON values. Policies judge these."""

    async def run(self, context: HostContext) -> Any:
        """Return the result, which the host bounds and strikes secrets from, or raise.

        It has a task of its own. That is cancelled when the call times out or is stopped, and
        again when the time for cleaning up is over.
        """

    def release(self) -> None:
        """Called once, when `run` has ended or will not start, even if `prepare` failed."""


class Runner(Protocol):
    """Runs the surfaces of the packages whose `runner` names it."""

    def bind(self, surface: Metered, arguments: Mapping[str, Any], request: Request | None) -> Work:
        """Check a caller's JSON arguments, or raise `InvalidArguments`. It has no effect."""


class Indeterminate(Exception):
    """Raised by `Work.run` when the work began, and whether it took effect is not known."""

    def __init__(self, error: TollbarError) -> None:
        self.error = error
        """What the caller is told."""


class NotRun(Exception):
    """Raised by `Work.run` when it is certain that the work never began: the charge is undone.

    When in doubt, raise `Indeterminate`.
    """

    def __init__(self, error: TollbarError) -> None:
        self.error = error
        """What the caller is told, with its `retry_after` if it has one."""
