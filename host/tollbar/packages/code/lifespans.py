"""Gives every way of writing a `@lifespan` the one form that the host runs."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any

import anyio
import anyio.to_thread

from tollbar.packages.code.callables import Function, name_of, signature_of
from tollbar.packages.names import Invalid

Lifespan = Callable[[Any], AbstractAsyncContextManager[Any]]


def as_lifespan(function: Function) -> Lifespan:
    if inspect.iscoroutinefunction(function):
        raise Invalid("it never yields", "`yield` the state, and clean up after that")
    parameters = list(signature_of(function).parameters.values())
    if extra := [each.name for each in parameters[1:] if each.default is each.empty]:
        raise Invalid(
            f"parameter `{extra[0]}`: a lifespan is given only the config", "remove the parameter"
        )

    def start(config: Any) -> AbstractAsyncContextManager[Any]:
        if not parameters:
            manager = function()
        elif parameters[0].kind is inspect.Parameter.KEYWORD_ONLY:
            manager = function(**{parameters[0].name: config})
        else:
            manager = function(config)
        if inspect.isasyncgen(manager):
            return asynccontextmanager(lambda: manager)()
        if inspect.isgenerator(manager):
            return _in_thread(contextmanager(lambda: manager)())
        if isinstance(manager, AbstractAsyncContextManager):
            return manager
        if not hasattr(manager, "__enter__"):
            raise TypeError(f"the lifespan `{name_of(function)}` must `yield` its state")
        return _in_thread(manager)

    return start


@asynccontextmanager
async def _in_thread(manager: Any) -> AsyncIterator[Any]:
    state = await anyio.to_thread.run_sync(manager.__enter__)
    try:
        yield state
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(manager.__exit__, None, None, None)
