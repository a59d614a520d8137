"""Runs the surfaces that are Python functions in the host's process."""

import asyncio
import inspect
import logging
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from anyio import from_thread
from starlette.requests import Request

from tollbar.errors import SetupError, Unavailable
from tollbar.packages.invoker import HostContext, Work
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Handler, Metered
from tollbar.runtime.exits import runs_package_code
from tollbar.runtime.lifespans import LifespanFailed, Lifespans
from tollbar.runtime.threads import Threads
from tollbar.store.boots import save_stuck

log = logging.getLogger("tollbar.calls")

depth: ContextVar[int] = ContextVar("tollbar.depth", default=0)
"""How many calls enclose the current one."""


class Functions:
    def __init__(self, registry: Registry, lifespans: Lifespans, worker: int) -> None:
        self.configs = registry.configs
        self.lifespans = lifespans
        self._store = registry.store
        self._count = registry.settings.limits.package_threads
        self._worker = worker
        self._threads: dict[tuple[str, int], Threads] = {}
        self._stuck: Counter[str] = Counter()
        self._reporter = ThreadPoolExecutor(1, thread_name_prefix="tollbar-stuck")

    def bind(self, surface: Metered, arguments: Mapping[str, Any], request: Request | None) -> Work:
        return _FunctionCall(self, surface, arguments, request)

    def close(self) -> None:
        self._reporter.shutdown(cancel_futures=True)

    def threads(self, package: str) -> Threads:
        # One set for each depth, or outer calls could hold every thread that nested calls need.
        key = package, depth.get()
        if key not in self._threads:
            self._threads[key] = Threads(package, self._count, partial(self._report, package))
        return self._threads[key]

    def _report(self, package: str, change: int) -> None:
        """In the store, where `tollbar package list` finds it."""
        self._stuck[package] += change

        def save() -> None:
            with self._store.write() as db:
                save_stuck(db, self._worker, package, self._stuck[package])

        with suppress(RuntimeError):  # The host has stopped.
            self._reporter.submit(save)


class _FunctionCall:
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
        self._held: tuple[Threads, str] | None = None
        self._running: asyncio.Future[Any] | None = None

    async def prepare(self, context: HostContext, seconds: float) -> None:
        if self._handler.context_parameter:
            context.state = await self._state(context.session.project_id, seconds)
        if not self._handler.is_async:
            threads = self._functions.threads(self._package.id)
            await threads.take(context.owner, seconds)
            self._held = threads, context.owner

    async def _state(self, project: str, seconds: float) -> Any:
        package, functions = self._package, self._functions
        try:
            functions.configs.get(package, project)
            async with asyncio.timeout(seconds if package.lifespan else None):
                return await functions.lifespans.get(package, project)
        except (SetupError, LifespanFailed, TimeoutError) as error:
            cause = str(error) or f"its lifespan did not yield within {seconds:g} s"
            log.error(
                "The package %s cannot start in the project %s: %s", package.id, project, cause
            )
            raise Unavailable(
                f"The package {package.id} could not start, so the call did not run and cost "
                "nothing: try again shortly. The host's log has the cause."
            ) from None

    def arguments(self) -> Mapping[str, Any]:
        return self._handler.as_json(self._given, self._bound)

    async def run(self, context: HostContext) -> Any:
        handler, bound = self._handler, self._bound
        runs_package_code.set(True)
        if handler.request_parameter:
            bound[handler.request_parameter] = self._request
        if handler.context_parameter:
            bound[handler.context_parameter] = context if handler.is_async else Blocking(context)
        if self._held is None:
            return await handler.function(**bound)
        self._running = self._held[0].start(partial(handler.function, **bound))
        return await asyncio.shield(self._running)

    def release(self) -> None:
        if self._held:
            self._held[0].give_back(self._held[1], self._running)
        # The context refers to this, so without it the arguments would wait for the collector.
        self._bound, self._running = {}, None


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
