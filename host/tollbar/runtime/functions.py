"""Runs the surfaces that are Python functions in this process."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from anyio import from_thread
from starlette.requests import Request

from tollbar.errors import SetupError, Unavailable
from tollbar.packages.config import Configs
from tollbar.packages.invoker import HostContext, Work
from tollbar.packages.package import Package
from tollbar.packages.surfaces import Handler, Metered
from tollbar.runtime.exits import runs_package_code
from tollbar.runtime.lifespans import LifespanFailed, Lifespans
from tollbar.runtime.threads import Slot, Threads

log = logging.getLogger("tollbar.calls")

depth: ContextVar[int] = ContextVar("tollbar.depth", default=0)
"""How many calls enclose the current one."""


class Functions:
    """`report` is told by how many a package's stuck threads have changed."""

    def __init__(
        self,
        configs: Configs,
        lifespans: Lifespans,
        threads: int,
        report: Callable[[str, int], None] = lambda package, change: None,
    ) -> None:
        self.configs = configs
        self.lifespans = lifespans
        self._count = threads
        self._report = report
        self._threads: dict[tuple[str, int], Threads] = {}

    def bind(self, surface: Metered, arguments: Mapping[str, Any], request: Request | None) -> Work:
        return FunctionCall(self, surface, arguments, request)

    def threads(self, package: str) -> Threads:
        # One set for each depth, or outer calls could hold every thread that nested calls need.
        key = package, depth.get()
        if key not in self._threads:
            self._threads[key] = Threads(package, self._count, partial(self._report, package))
        return self._threads[key]


class FunctionCall:
    def __init__(
        self,
        functions: Functions,
        surface: Metered,
        arguments: Mapping[str, Any],
        request: Request | None,
    ) -> None:
        self._functions = functions
        self._package = surface.package
        self._handler: Handler = surface.handler
        self._given = arguments
        self._bound = self._handler.bind(arguments)
        self._request = request
        self._slot: Slot | None = None
        self._running: asyncio.Future[Any] | None = None

    @property
    def makes_calls(self) -> bool:
        return self._handler.context_parameter is not None

    async def prepare(self, context: HostContext, seconds: float) -> None:
        await self.prepare_for(context, context.session.project_id, seconds)

    async def prepare_for(self, context: HostContext, project: str, seconds: float) -> None:
        if self._handler.context_parameter:
            context.state = await self._state(project, seconds)
        if not self._handler.is_async:
            threads = self._functions.threads(self._package.id)
            self._slot = await threads.take(context.member_id, context.root_credential, seconds)

    async def _state(self, project: str, seconds: float) -> Any:
        package, functions = self._package, self._functions
        try:
            functions.configs.get(package, project)
            async with asyncio.timeout(seconds if package.lifespan else None):
                return await functions.lifespans.get(package, project)
        except (SetupError, LifespanFailed, TimeoutError) as error:
            cause = str(error) or f"its lifespan did not yield within {seconds:g} s"
            raise cannot_start(package, project, cause) from None

    def arguments(self) -> Mapping[str, Any]:
        return self._handler.as_json(self._given, self._bound)

    async def run(self, context: HostContext) -> Any:
        handler, bound, slot = self._handler, self._bound, self._slot
        runs_package_code.set(True)
        if handler.request_parameter:
            bound[handler.request_parameter] = self._request
        if handler.context_parameter:
            bound[handler.context_parameter] = Blocking(context, slot) if slot else context
        if slot is None:
            return await handler.function(**bound)
        self._running = slot.threads.start(partial(handler.function, **bound))
        return await asyncio.shield(self._running)

    async def thread_ended(self) -> None:
        if self._running and not self._running.done():
            await asyncio.wait([self._running])
            self._running.exception()  # Nobody waits for it, which asyncio would report.

    def release(self) -> None:
        if self._slot:
            self._slot.threads.give_back(self._slot, self._running)
        # The context refers to this, so without it the arguments would wait for the collector.
        self._bound, self._running = {}, None


def cannot_start(package: Package, project: str, cause: str) -> Unavailable:
    log.error("The package %s cannot start in the project %s: %s", package.id, project, cause)
    return Unavailable(
        f"The package {package.id} could not start, so the call did not run and cost "
        "nothing: try again shortly. The host's log has the cause."
    )


class Blocking:
    """A context, or one of its services, for a plain function in its thread."""

    def __init__(self, target: object, slot: Slot) -> None:
        self._target = target
        self._slot = slot

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        if name in ("storage", "files", "skills"):
            return Blocking(member, self._slot)
        if not (inspect.ismethod(member) and member.__self__ is self._target):
            return member
        if name in ("ask", "call"):
            member = partial(self._idly, member)
        return lambda *args, **kwargs: from_thread.run(partial(member, *args, **kwargs))

    async def _idly(self, wait: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async with self._slot.idle():
            return await wait(*args, **kwargs)
