"""`${inputs.NAME}` and `${steps.N.FIELD}` in a workflow's arguments: looked up, never evaluated."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from tollbar_sdk import ToolError

# `$${` stands for a literal `${`.
_LOOKUP = re.compile(r"\$\$\{|(\$\{[^}]*\}?)")
_INDEX = re.compile(r"[0-9]{1,9}")


def lookups(value: Any) -> Iterator[str]:
    """Each look-up as it is written, well formed or not, at any depth."""
    if isinstance(value, str):
        yield from (found[1] for found in _LOOKUP.finditer(value) if found[1] is not None)
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from lookups(item)


def parse(lookup: str) -> list[str]:
    """The steps of its path, or none if it is not closed."""
    return lookup[2:-1].strip().split(".") if lookup.endswith("}") else []


def index(part: str) -> int | None:
    return int(part) if _INDEX.fullmatch(part) else None


def fill(
    arguments: Mapping[str, Any], inputs: Mapping[str, Any], results: Sequence[Any]
) -> dict[str, Any]:
    """A step's arguments, given the run's inputs and the earlier steps' results as JSON values."""
    known = {"inputs": inputs, "steps": results}

    def splice(found: re.Match[str]) -> str:
        value = "${" if found[1] is None else _find(found[1], known)
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    def filled(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, str):
            return value
        whole = _LOOKUP.fullmatch(value)
        return _find(whole[1], known) if whole and whole[1] else _LOOKUP.sub(splice, value)

    return {key: filled(value) for key, value in arguments.items()}


def _find(lookup: str, value: Any) -> Any:
    parts = parse(lookup) or [lookup]
    for depth, part in enumerate(parts):
        position = index(part)
        if isinstance(value, Mapping) and part in value:
            value = value[part]
        elif isinstance(value, list | tuple) and position is not None and position < len(value):
            value = value[position]
        else:
            holder = ".".join(parts[:depth]) or "the workflow"
            raise ToolError(f"Cannot fill in {lookup}: {holder} has no {part!r}.")
    return value
