"""Turns an operator's table into a package's own Struct."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

import msgspec
from msgspec import inspect

from tollbar.documents import nearest

_Record = inspect.StructType | inspect.DataclassType | inspect.TypedDictType


def validated(table: Mapping[str, Any], struct: type) -> Any:
    """A misspelt key, at any depth, is an error even where the author did not forbid one."""
    _check_keys(table, inspect.type_info(struct), "")
    return msgspec.convert(table, struct, strict=False, dec_hook=_construct)


def _construct(cls: type, value: Any) -> Any:
    return value if isinstance(value, cls) else cls(value)


def _check_keys(value: Any, shape: inspect.Type, path: str) -> None:
    """A value of the wrong shape passes here, and is left for msgspec to refuse."""
    if isinstance(shape, inspect.Metadata):
        _check_keys(value, shape.type, path)
    elif isinstance(shape, inspect.UnionType):
        for member in _members(value, shape):
            _check_keys(value, member, path)
    elif isinstance(value, list):
        for index, (item, place) in enumerate(zip(value, _places(shape), strict=False)):
            _check_keys(item, place, f"{path}[{index}]")
    elif isinstance(value, Mapping) and isinstance(shape, inspect.DictType):
        for key, item in value.items():
            _check_keys(item, shape.value_type, f"{path}.{key}")
    elif isinstance(value, Mapping) and isinstance(shape, _Record):
        _check_record(value, shape, path)


def _members(value: Any, union: inspect.UnionType) -> Iterable[inspect.Type]:
    """Of several tagged Structs, only the one that the value's tag names."""
    tagged = [m for m in union.types if isinstance(m, inspect.StructType) and m.tag_field]
    if len(tagged) < 2:
        return union.types
    if isinstance(value, Mapping):
        named = [m for m in tagged if value.get(m.tag_field) == m.tag]
    else:
        named = [m for m in tagged if isinstance(value, list) and value[:1] == [m.tag]]
    return [*named, *(m for m in union.types if not any(m is each for each in tagged))]


def _places(shape: inspect.Type) -> Iterable[inspect.Type]:
    if isinstance(shape, inspect.TupleType):
        return shape.item_types
    if isinstance(shape, inspect.NamedTupleType):
        return [field.type for field in shape.fields]
    if isinstance(shape, inspect.StructType) and shape.array_like:
        tag = [inspect.AnyType()] if shape.tag_field else []
        return [*tag, *(field.type for field in shape.fields)]
    return repeat(shape.item_type) if isinstance(shape, inspect.CollectionType) else ()


def _check_record(table: Mapping[str, Any], shape: _Record, path: str) -> None:
    fields = {field.encode_name: field.type for field in shape.fields}
    if isinstance(shape, inspect.StructType):
        if shape.array_like:
            return
        if shape.tag_field:
            fields[shape.tag_field] = inspect.AnyType()
    for key, item in table.items():
        if key not in fields:
            where = f" in {path!r}" if path else ""
            hint = f" (did you mean {near!r}?)" if (near := nearest(str(key), fields)) else ""
            raise ValueError(f"unknown key {key!r}{where}{hint}")
        _check_keys(item, fields[key], f"{path}.{key}" if path else key)
