"""The `Context` that a handler gets."""

import inspect
import logging
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from anyio import from_thread

from tollbar.calls.context.files import SourceFiles
from tollbar.calls.context.skills import Skills
from tollbar.calls.context.storage import Storage
from tollbar.errors import Forbidden, TollbarError, ToolError
from tollbar.gate import Caller
from tollbar.packages.config import Secrets
from tollbar.packages.package import Package
from tollbar.packages.results import encode
from tollbar_sdk import Session

if TYPE_CHECKING:
    from tollbar.calls.calls import Calls

Progress = Callable[[float, float | None, str | None], None]
"""A door's way to pass progress on. It must not wait or raise."""


class Origin(msgspec.Struct, frozen=True):
    """Where a call comes from, and what its caller asked for besides the arguments."""

    door: str
    task_id: str | None = None
    progress: Progress | None = None
    depth: int = 0
    trace: Mapping[str, object] | None = None
    """The `traceparent` and `tracestate` of a protocol that has its own place for them."""
    context: str | None = None
    """A2A's `contextId`, which is kept in the receipt."""
    started: Callable[[], None] | None = None
    """Told once the charge is durable, for a door that does not wait for the outcome."""

    def nested(self) -> "Origin":
        return Origin(self.door, depth=self.depth + 1)


class CallContext:
    __slots__ = ("_caller", "_calls", "_origin", "_package", "invocation_id", "state")

    def __init__(
        self, calls: "Calls", caller: Caller, package: Package, origin: Origin, id: str, state: Any
    ) -> None:
        self._calls = calls
        self._caller = caller
        self._package = package
        self._origin = origin
        self.invocation_id = id
        self.state = state

    @property
    def session(self) -> Session:
        return self._caller.session

    @property
    def config(self) -> Any:
        return self._calls.registry.configs.get(self._package, self.session.project_id)

    @property
    def storage(self) -> Storage:
        calls, space = self._calls, (self.session.project_id, self._package.id)
        return Storage(calls.registry.store, calls.storage_locks, *space, calls.limits.result_bytes)

    @property
    def files(self) -> SourceFiles:
        return SourceFiles(self._calls.registry, self._caller)

    @property
    def skills(self) -> Skills:
        return Skills(self._calls.gate, self._caller)

    @property
    def log(self) -> "CallLog":
        logger = logging.getLogger(f"tollbar.package.{self._package.id}")
        return CallLog(logger, self.invocation_id, self._calls.registry.configs.secrets)

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        if self._origin.progress:
            scrub = self._calls.registry.configs.secrets.scrub
            self._origin.progress(done, total, message and scrub(message))

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        as_json = msgspec.json.decode(encode(dict(arguments or {})))
        try:
            outcome = await self._calls.nested(self._caller, name, as_json, self._origin)
            if outcome.error:
                raise outcome.error
        except (ToolError, Forbidden):
            raise
        except TollbarError as error:
            raise ToolError(str(error)) from None
        del as_json  # It and the result can each take tens of megabytes.
        return msgspec.json.decode(outcome.result)


class CallLog(logging.LoggerAdapter[logging.Logger]):
    def __init__(self, logger: logging.Logger, invocation_id: str, secrets: Secrets) -> None:
        super().__init__(logger, {"invocation_id": invocation_id})
        self._secrets = secrets

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if self.isEnabledFor(level):
            text = logging.LogRecord("", level, "", 0, msg, args, None).getMessage()
            if error := kwargs.pop("exc_info", None):
                given = isinstance(error, BaseException)
                lines = traceback.format_exception(error) if given else traceback.format_exc()
                text += "\n" + "".join(lines).rstrip()
            super().log(level, "%s", self._secrets.scrub(text), **kwargs)


class Blocking:
    """A context, or one of its services, for a plain function in its thread."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        if name in ("storage", "files", "skills"):
            return Blocking(member)
        if inspect.ismethod(member) and member.__self__ is self._target:
            return lambda *args, **kwargs: from_thread.run(partial(member, *args, **kwargs))
        return member
