"""Reads an author's function: its parameters, its schemas, and how to call it."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from msgspec import Struct

from tollbar.packages.code import callables
from tollbar.packages.code.binding import Binder
from tollbar.packages.code.callables import Function
from tollbar.packages.code.docstrings import parse_docstring
from tollbar.packages.code.hints import Notes, core, describe, is_pydantic_field, is_union, resolve
from tollbar.packages.code.schemas import Schemas, described, object_schema, with_default
from tollbar.packages.code.shapes import Fields, Schema, Shape, spell
from tollbar.packages.names import Invalid
from tollbar.packages.surfaces import Handler, Parameter
from tollbar_sdk import Context, Request, Session, SyncContext
from tollbar_sdk.content import ToolResult
from tollbar_sdk.declarations import CONFIG_MARK

_EMPTY = inspect.Parameter.empty
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_UNHINTED = {
    "ctx": "write `ctx: Context`",
    "self": "decorate the method of an instance, as in `search = tool(client.search)`",
}

Report = Callable[[Invalid], None]


class Signature(Struct, frozen=True):
    handler: Handler
    description: str
    fields: Fields
    returns: Any
    aliases: Mapping[str, str]

    def key(self, name: str) -> str:
        """What `fields` calls the parameter that has this alias or Python name."""
        return name if name in self.fields.shapes else self.aliases.get(name, name)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(
                name=name,
                description=shape.schema.get("description", ""),
                required=name in self.fields.required,
                many="array" in shape.kinds,
                choices=tuple(spell(choice) for choice in shape.choices if choice is not None),
            )
            for name, shape in self.fields.shapes.items()
        )


class Signatures:
    """Reads the functions of one package."""

    def __init__(self) -> None:
        self._json = Schemas("json")
        self._text = Schemas("text")
        self._output = Schemas("output")
        self._resolved: dict[tuple[int, str], Any] = {}

    def read(self, function: Function, kind: str, report: Report) -> Signature:
        """Each parameter that cannot be served goes to `report`, and is left out."""
        signature = _inspect(function)
        namespace = _namespace(function)
        description, documented = parse_docstring(callables.docstring_of(function))
        given: dict[type, str] = {}
        shapes: dict[str, Shape] = {}
        required, defaults, shown, aliases = [], [], {}, dict[str, str]()
        for name, parameter in signature.parameters.items():
            try:
                hint = self._hint(parameter, kind, namespace)
                if service := _service(hint, kind):
                    if given.setdefault(service, name) != name:
                        raise Invalid(f"it is a second {service.__name__}", "keep one")
                    continue
                hint, default, factory = _default(hint, parameter.default)
                shape = (self._json if kind == "tool" else self._text).shape(hint)
                if (key := _alias(hint) or name) in shapes:
                    raise Invalid(f"another is also called `{key}`", "give each its own alias")
            except Invalid as invalid:
                report(Invalid(f"parameter `{name}`: {invalid.cause}", invalid.fix))
                continue
            if name in documented and not _describes_itself(hint):
                shape = described(shape, documented[name])
            shapes[key] = shape if default is _EMPTY else with_default(shape, default)
            aliases |= {name: key} if key != name else {}
            if factory:
                defaults.append((name, factory))
            elif default is _EMPTY:
                required.append(key)
            elif "default" in shapes[key].schema:
                shown[name] = default
        fields = Fields(shapes, tuple(required))
        awaitable = callables.as_coroutine_function(function)
        binder = Binder(fields, kind, tuple(defaults), shown, aliases)
        handler = Handler(
            function=awaitable or function,
            is_async=awaitable is not None,
            bind=binder,
            as_json=binder.as_json,
            context_parameter=given.get(Context),
            request_parameter=given.get(Request),
        )
        return Signature(handler, description, fields, signature.return_annotation, aliases)

    def input_schema(self, signature: Signature) -> Schema:
        return self._json.definitions.attach(object_schema(signature.fields))

    def output_schema(self, signature: Signature) -> Schema | None:
        """None unless the hint settles whether a door will have to wrap the result."""
        if signature.returns is _EMPTY:
            return None
        try:
            hint = self._resolve(signature.returns, _namespace(signature.handler.function))
            if core(hint) is ToolResult:
                hint = next(iter(get_args(hint)), Any)
            shape = self._output.shape(hint)
        except Invalid:
            return None
        if shape.kinds == {"null"} or ("object" in shape.kinds and len(shape.kinds) > 1):
            return None
        schema = shape.schema
        if schema.get("items") == {}:
            return None  # A list of anything may be a list of content blocks.
        if "object" in shape.kinds and "type" not in schema:
            schema = {"type": "object", **schema}
        return self._output.definitions.attach(schema)

    def _hint(self, parameter: inspect.Parameter, kind: str, namespace: dict[str, Any]) -> Any:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise Invalid("it is positional-only, and arguments come by name", "remove the `/`")
        if parameter.kind not in _BY_NAME:
            raise Invalid(
                "a schema cannot describe `*` or `**` parameters",
                "name each parameter, or take one list or dict; "
                "a decorator needs `functools.wraps`",
            )
        if parameter.annotation not in (_EMPTY, Any, "Any"):
            return self._resolve(parameter.annotation, namespace)
        if parameter.name in _UNHINTED:
            raise Invalid(
                "it has no hint, so the caller would supply it", _UNHINTED[parameter.name]
            )
        return Request if (kind, parameter.name) == ("route", "request") else Any

    def _resolve(self, hint: Any, namespace: dict[str, Any]) -> Any:
        if not isinstance(hint, str):
            return resolve(hint, namespace)
        key = (id(namespace), hint)
        if key not in self._resolved:
            self._resolved[key] = resolve(hint, namespace)
        return self._resolved[key]


def _inspect(function: Function) -> inspect.Signature:
    if callables.is_generator(function):
        raise Invalid(
            "it is a generator",
            "return the whole result, and report on the way with `ctx.progress`",
        )
    try:
        return callables.signature_of(function)
    except (TypeError, ValueError, NameError) as error:
        raise Invalid(
            f"its signature cannot be read ({error})", "call it from a typed function of your own"
        ) from None


def _namespace(function: Function) -> dict[str, Any]:
    inner = callables.layers(function)[-1]
    return getattr(inner, "__globals__", None) or vars(inspect.getmodule(inner) or inspect)


def _service(hint: Any, kind: str) -> type | None:
    """What the host passes for this hint, if it is not the caller's to supply."""
    cls = core(hint)
    if cls is Context or cls is SyncContext:
        return Context
    if cls is Request:
        if kind != "route":
            raise Invalid("only a route has a Request", "take `ctx: Context` instead")
        return Request
    if cls is Session or (isinstance(cls, type) and CONFIG_MARK in vars(cls)):
        raise Invalid(
            f"the caller would supply this {describe(cls)}",
            f"take `ctx: Context`, and read `ctx.{'session' if cls is Session else 'config'}`",
        )
    return None


def _default(hint: Any, default: Any) -> tuple[Any, Any, Callable[[], Any] | None]:
    """The hint, the default to show, and a factory for it if a pydantic `Field` holds it."""
    if default is None:
        return _optional(hint), None, None
    if is_pydantic_field(default):
        hint, default = Annotated[hint, default], _EMPTY
    if default is _EMPTY and get_origin(hint) is Annotated:
        for field in filter(is_pydantic_field, get_args(hint)[1:]):
            if not field.is_required():
                shown = _EMPTY if field.default_factory else field.default
                return hint, shown, partial(field.get_default, call_default_factory=True)
    return hint, default, None


def _optional(hint: Any) -> Any:
    """`limit: int = None` means `int | None`."""
    if hint is Any:
        return hint
    with suppress(TypeError):
        if get_origin(hint) is not Annotated:
            return hint | None
        inner, *metadata = get_args(hint)
        if not Notes().read(metadata).needs_pydantic:
            return Annotated[(_optional(inner), *metadata)]
    return hint


def _alias(hint: Any) -> str | None:
    if is_union(hint):
        return next(filter(None, map(_alias, get_args(hint))), None)
    metadata = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    for field in filter(is_pydantic_field, reversed(metadata)):
        if not isinstance(alias := field.validation_alias or field.alias, str | None):
            raise Invalid("its alias is not one name", "give `alias` a string")
        if alias:
            return alias
    return None


def _describes_itself(hint: Any) -> bool:
    return get_origin(hint) is Annotated and "description" in Notes().read(get_args(hint)[1:]).words
