"""The decorators. They only record what the author wrote; the host checks it at load."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, Literal, TypeVar, cast, overload

from tollbar_sdk.access import Requires

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)
Kind = Literal["tool", "route", "resource", "command", "lifespan"]

CONFIG_MARK = "__tollbar_config__"


@dataclass(eq=False)
class Declaration:
    """A decorated function, still callable as written. `below` is a decorator stacked under it."""

    kind: Kind
    function: Callable[..., Any]
    options: Mapping[str, Any]
    below: "Declaration | None" = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _declare(kind: Kind, **options: Any) -> Callable[[F], F]:
    def decorate(target: F) -> F:
        if not callable(target):
            raise TypeError(f"@{kind} takes its options by keyword, as in @{kind}(name={target!r})")
        below = target if isinstance(target, Declaration) else None
        function = below.function if below else target
        declaration = Declaration(kind, function, options, below)
        return cast(F, update_wrapper(declaration, function, updated=()))

    return decorate


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    title: str | None = None,
    description: str | None = None,
    requires: Requires = None,
    cost: int | None = None,
    effect_scope: str | None = None,
    timeout: float | None = None,
    widget: str | None = None,
    visibility: Sequence[Literal["model", "app"]] | None = None,
    approval: str | None = None,
    cancellable: bool = False,
    secrets: Sequence[str] = (),
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    open_world: bool | None = None,
) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Serve a typed function as a tool. The last four options are MCP's hints to clients."""
    decorate = _declare("tool", **options)
    return decorate if function is None else decorate(function)


def route(
    method: str,
    path: str,
    *,
    name: str | None = None,
    requires: Requires = None,
    cost: int | None = None,
    effect_scope: str | None = None,
    timeout: float | None = None,
    secrets: Sequence[str] = (),
) -> Callable[[F], F]:
    """Serve a function at `/packages/<package id><path>`."""
    return _declare(
        "route",
        method=method,
        path=path,
        name=name,
        requires=requires,
        cost=cost,
        effect_scope=effect_scope,
        timeout=timeout,
        secrets=secrets,
    )


def resource(
    uri: str,
    *,
    name: str | None = None,
    title: str | None = None,
    description: str | None = None,
    requires: Requires = None,
    cost: int = 0,
    effect_scope: str | None = None,
    mime_type: str | None = None,
    secrets: Sequence[str] = (),
) -> Callable[[F], F]:
    """Serve a function over MCP at a URI, or at a template such as `notes://note/{id}`."""
    return _declare(
        "resource",
        uri=uri,
        name=name,
        title=title,
        description=description,
        requires=requires,
        cost=cost,
        effect_scope=effect_scope,
        mime_type=mime_type,
        secrets=secrets,
    )


@overload
def command(function: F, /) -> F: ...
@overload
def command(
    *,
    name: str | None = None,
    title: str | None = None,
    description: str | None = None,
    requires: Requires = None,
    cost: int = 0,
    effect_scope: str | None = None,
) -> Callable[[F], F]: ...
def command(function: Any = None, /, **options: Any) -> Any:
    """Serve a function that returns text, content blocks or messages as an MCP prompt."""
    decorate = _declare("command", **options)
    return decorate if function is None else decorate(function)


def lifespan(function: F, /) -> F:
    """Mark a generator, async or plain, that yields `ctx.state`. It may take the config."""
    return _declare("lifespan")(function)


def config(struct: C, /) -> C:
    """Mark the Struct or pydantic model for `[packages.ID]` in `tollbar.toml`."""
    setattr(struct, CONFIG_MARK, True)
    return struct
