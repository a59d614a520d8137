"""The fields of Structs, dataclasses and TypedDicts, read alike."""

import dataclasses
import inspect
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict  # noqa: UP035

from tollbar.packages.code.hints import unresolved
from tollbar.packages.names import Invalid


class Field(NamedTuple):
    key: str
    """Its name in JSON."""
    attribute: str | None
    """Its name in the constructor, which a tag does not have."""
    hint: Any
    required: bool
    default: Any = msgspec.NODEFAULT


def is_record(hint: Any) -> bool:
    origin = get_origin(hint) or hint
    if isinstance(origin, type) and issubclass(origin, msgspec.Struct):
        return not origin.__struct_config__.array_like
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or is_typeddict(hint))


def own_docstring(cls: Any) -> str:
    text = vars(cls).get("__doc__") or ""
    generated = text.startswith(f"{cls.__name__}(") or text == "An enumeration."
    return "" if generated else inspect.cleandoc(text)


def fields_of(hint: Any, output: bool) -> list[Field]:
    try:
        if issubclass(get_origin(hint) or hint, msgspec.Struct):
            return _struct_fields(hint)
        hints = get_type_hints(hint, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise unresolved(hint, error) from None
    if is_typeddict(hint):
        return [_item(key, item, key in hint.__required_keys__) for key, item in hints.items()]
    if not output and any(isinstance(item, dataclasses.InitVar) for item in hints.values()):
        raise Invalid(f"`{hint.__name__}` has an InitVar", "make it an ordinary field")
    return [
        Field(
            field.name,
            field.name,
            hints[field.name],
            field.init and field.default is field.default_factory is dataclasses.MISSING,
            field.default,
        )
        for field in dataclasses.fields(hint)
        if field.init or output
    ]


def _struct_fields(hint: Any) -> list[Field]:
    fields = [
        Field(field.encode_name, field.name, field.type, field.required, field.default)
        for field in msgspec.structs.fields(hint)
    ]
    config = (get_origin(hint) or hint).__struct_config__
    if config.tag_field:
        fields.insert(0, Field(config.tag_field, None, Literal[config.tag], True))
    return fields


def _item(key: str, hint: Any, required: bool) -> Field:
    # `__required_keys__` cannot see a marker in a hint that was written as a string.
    marked = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    if get_origin(marked) in (Required, NotRequired):
        required = get_origin(marked) is Required
    return Field(key, key, hint, required)
