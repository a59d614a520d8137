"""Strikes the parts of a tool's arguments that its schema gives `format: password`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tollbar.packages.secrets import REDACTED
from tollbar.support.json_schema import Schema, referred


class Passwords:
    """Of a union, a part is struck if any member takes it for a password."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._schema = dict(schema)
        self._top = self._applying([self._schema]) if "'password'" in repr(schema) else []

    def struck(self, name: str, value: Any) -> Any:
        """One argument. It is the same object if it holds no password."""
        return self._struck(_of_property(self._top, name), value) if self._top else value

    def _struck(self, schemas: list[Any], value: Any) -> Any:
        if value is None or not (nodes := self._applying(schemas)):
            return value
        if any(node.get("format") == "password" for node in nodes):
            return REDACTED
        clean = value
        if isinstance(value, dict):
            clean = {k: self._struck(_of_property(nodes, k), v) for k, v in value.items()}
        elif isinstance(value, list):
            clean = [self._struck(_of_item(nodes, n), item) for n, item in enumerate(value)]
        return value if clean == value else clean

    def _applying(self, schemas: Iterable[Any]) -> list[Schema]:
        """These, and all that they refer to or combine."""
        found: dict[int, Schema] = {}
        left = list(schemas)
        while left:
            if isinstance(node := left.pop(), dict) and id(node) not in found:
                found[id(node)] = node
                left.append(referred(self._schema, node.get("$ref", "")))
                left += (each for key in ("allOf", "anyOf", "oneOf") for each in node.get(key, ()))
        return list(found.values())


def _of_property(nodes: list[Schema], name: str) -> list[Any]:
    """A pattern is taken to match every name that is not declared, since it may be slow to run."""
    found = []
    for node in nodes:
        if name in node.get("properties", {}):
            found.append(node["properties"][name])
        else:
            found += [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]
    return found


def _of_item(nodes: list[Schema], number: int) -> list[Any]:
    found = []
    for node in nodes:
        first = node.get("prefixItems", ())
        found.append(first[number] if number < len(first) else node.get("items"))
    return found
