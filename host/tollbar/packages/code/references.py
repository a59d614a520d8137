"""JSON Schema references. Clients drop tools that have them, so only those that recurse stay."""

from collections.abc import Iterator
from typing import Any

from tollbar.packages.code.shapes import ANY_KIND, Schema

_PREFIX = "#/$defs/"
_DATA = ("default", "const", "enum", "examples")


class Definitions:
    """The schemas that refer to themselves, among all those of one package."""

    def __init__(self) -> None:
        self._schemas: dict[str, Schema] = {}

    def reserve(self, wanted: str) -> Schema:
        """A reference under a name of its own, for `define` to fill."""
        name = wanted if wanted not in self._schemas else f"{wanted}_{len(self._schemas)}"
        self._schemas[name] = {}
        return {"$ref": _PREFIX + name}

    def define(self, reference: Schema, schema: Schema) -> None:
        self._schemas[reference["$ref"].removeprefix(_PREFIX)] = schema

    def attach(self, root: Schema) -> Schema:
        """The schema with the definitions that it needs."""
        needed: dict[str, Schema] = {}
        pending = [root] if self._schemas else []
        while pending:
            for name in references(pending.pop()):
                if name in self._schemas and name not in needed:
                    needed[name] = self._schemas[name]
                    pending.append(needed[name])
        return {**root, "$defs": needed} if needed else root

    def inline(self, root: Schema) -> Schema:
        """Take over a schema that msgspec or pydantic made."""
        theirs = root.get("$defs", {})
        kept: dict[str, Schema] = {}

        def expand(name: str, inside: tuple[str, ...]) -> Schema:
            if name in inside:
                return kept.get(name) or kept.setdefault(name, self.reserve(name))
            schema: Schema = visit(theirs[name], (*inside, name))
            if name in kept:
                self.define(kept[name], schema)
            return schema

        def visit(node: Any, inside: tuple[str, ...]) -> Any:
            if isinstance(node, list):
                return [visit(item, inside) for item in node]
            if not isinstance(node, dict):
                return node
            schema: Schema = {}
            if "$ref" in node:
                schema |= expand(node["$ref"].removeprefix(_PREFIX), inside)
            for key, value in node.items():
                if key == "properties":
                    schema[key] = {name: visit(item, inside) for name, item in value.items()}
                elif key not in ("$ref", "$defs", "title", "discriminator"):
                    schema[key] = value if key in _DATA else visit(value, inside)
            return with_type(schema)

        inlined: Schema = visit(root, ())
        return inlined


def references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(target := node.get("$ref"), str):
            yield target.removeprefix(_PREFIX)
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from references(item)


def with_type(schema: Schema) -> Schema:
    """Some clients refuse an enum that has no `type`."""
    if "enum" not in schema or "type" in schema:
        return schema
    names = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
    types = list(dict.fromkeys(names.get(type(value), "array") for value in schema["enum"]))
    return {"type": types[0] if len(types) == 1 else types, **schema}


def kinds_of(schema: Schema) -> frozenset[str]:
    if types := schema.get("type"):
        listed = [types] if isinstance(types, str) else types
        return frozenset("number" if kind == "integer" else kind for kind in listed)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return frozenset().union(*map(kinds_of, members))
    return ANY_KIND
