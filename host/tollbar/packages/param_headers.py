"""The rules for `x-mcp-header` in a tool's input schema. Clients drop a tool that breaks one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tollbar.packages.names import Invalid

KEYWORD = "x-mcp-header"
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_DATA = ("default", "const", "enum", "examples")


def check_param_headers(schema: Mapping[str, Any]) -> None:
    seen = set()
    for path, marked in _marked(schema, ()):
        header, where = marked[KEYWORD], f"parameter `{'.'.join(path)}`: " if path else ""
        if not path or marked.get("type") not in ("string", "integer", "boolean"):
            raise Invalid(
                f"{where}{KEYWORD} {header!r} is on a type for which clients drop the tool",
                "put it on a plain `str`, `int` or `bool`, with no `| None` and not in a list",
            )
        if not (isinstance(header, str) and _TOKEN.fullmatch(header)):
            cause = f"{where}{KEYWORD} {header!r} cannot be part of a header's name"
            raise Invalid(cause, "use letters, digits and '-'")
        if header.lower() in seen:
            raise Invalid(f"{where}{KEYWORD} {header!r} is used twice", "give each its own")
        seen.add(header.lower())


def _marked(
    node: Any, path: tuple[str, ...] | None
) -> Iterator[tuple[tuple[str, ...] | None, Any]]:
    """The path is `None` where anything but `properties` leads to it."""
    if isinstance(node, list):
        for item in node:
            yield from _marked(item, None)
    elif isinstance(node, Mapping):
        if KEYWORD in node:
            yield path, node
        for key, value in node.items():
            if key == "properties":
                for name, inner in value.items():
                    yield from _marked(inner, None if path is None else (*path, name))
            elif key not in _DATA:
                yield from _marked(value, None)
