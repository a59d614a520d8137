"""Looks through decorators, partials and bound methods at the function that an author wrote."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

Function = Callable[..., Any]


def layers(function: Function) -> list[Any]:
    """The callable and all that it wraps, outermost first."""
    found: list[Any] = [function]
    while True:
        last = found[-1]
        if isinstance(last, partial):
            inner = last.func
        elif inspect.ismethod(last):
            inner = last.__func__
        elif hasattr(last, "__wrapped__"):
            inner = last.__wrapped__
        elif inspect.isroutine(last) or isinstance(last, type):
            return found
        else:
            inner = type(last).__call__
        if any(inner is layer for layer in found):
            return found
        found.append(inner)


def name_of(function: Function) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def place_of(function: Function) -> tuple[str, int] | None:
    code = getattr(layers(function)[-1], "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else None


def docstring_of(function: Function) -> str | None:
    texts = (layer.__doc__ for layer in layers(function))
    return next((text for text in texts if text and text != partial.__doc__), None)


def signature_of(function: Function) -> inspect.Signature:
    """Without what a partial has fixed: that may be a secret, and no caller may replace it."""
    stack = layers(function)
    partials = [layer for layer in stack if isinstance(layer, partial)]
    if not partials:
        return inspect.signature(function)
    # `inspect` overlooks a partial that has been through `update_wrapper`.
    outer = partials[0]
    signature = inspect.signature(partial(outer.func, *outer.args, **outer.keywords))
    fixed = {name for layer in partials for name in layer.keywords}
    return signature.replace(
        parameters=[each for each in signature.parameters.values() if each.name not in fixed]
    )


def is_generator(function: Function) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def as_coroutine_function(function: Function) -> Function | None:
    """Something to await, if the callable is async under any of its layers."""
    if inspect.iscoroutinefunction(function):
        return function
    if not any(map(inspect.iscoroutinefunction, layers(function)[1:])):
        return None

    @wraps(function)
    async def call(**arguments: Any) -> Any:
        result = function(**arguments)
        return await result if inspect.isawaitable(result) else result

    return call
