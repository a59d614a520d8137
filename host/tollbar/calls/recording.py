"""A call's arguments, in the form in which they are kept."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from tollbar.calls.passwords import Passwords
from tollbar.packages.secrets import REDACTED, Secrets
from tollbar.packages.surfaces import Surface, Tool
from tollbar.store.arguments import Notes, Recorded

_encode = msgspec.json.encode
_CUT_MARK = "\u2026"


def record_arguments(
    surface: Surface, arguments: Mapping[str, Any], secrets: Secrets, most_bytes: int | None
) -> Recorded:
    """Secrets are struck before anything is cut, so that no part of one is left."""
    values, altered = _struck(surface, arguments, secrets)
    cut = most_bytes is not None and len(_encode(values)) > most_bytes
    if most_bytes and cut:
        whole, values = values, _within(values, most_bytes)
        altered = {name for name in values if name in altered or values[name] != whole[name]}
    fixed = getattr(surface.handler, "fixed", ()) if isinstance(surface, Tool) else ()
    notes = Notes(cut, sorted(altered), sorted(fixed))
    return Recorded(_encode(values).decode(), _encode(notes).decode())


def _struck(
    surface: Surface, arguments: Mapping[str, Any], secrets: Secrets
) -> tuple[dict[str, Raw], set[str]]:
    """Each argument as JSON, and the names of those that have changed."""
    passwords = _passwords_of(surface if isinstance(surface, Tool) else None)
    present = secrets.within(_encode(arguments)) if secrets else secrets
    values, altered = {}, set()
    for given_name, given in arguments.items():
        name = present.scrub(given_name)
        try:
            value = passwords.struck(given_name, given)
            value = present.scrub_value(value) if present else value
        except RecursionError:
            value = REDACTED
        values[name] = Raw(_encode(value))
        if value is not given:
            altered.add(name)
    return values, altered


@lru_cache(maxsize=1024)
def _passwords_of(tool: Tool | None) -> Passwords:
    return Passwords(tool.input_schema if tool else {})


def _within(values: Mapping[str, Raw], most_bytes: int) -> dict[str, Raw]:
    """The small ones stay whole, since a path matters more than the text that was written to it."""
    kept, room = {}, most_bytes - len("{}")
    for number, name in enumerate(sorted(values, key=lambda name: len(name) + len(values[name]))):
        value, around = values[name], len(_encode(name)) + len(":,")
        if around + len(value) > room:
            value = _start_of(value, room // (len(values) - number) - around)
        if around + len(value) <= room:
            kept[name], room = value, room - around - len(value)
    return {name: kept[name] for name in values if name in kept}


def _start_of(value: Raw, most_bytes: int) -> Raw:
    """A string that holds the start of the value, or of its JSON."""
    whole = bytes(value)
    text = msgspec.json.decode(whole) if whole.startswith(b'"') else whole.decode()
    text = text[: max(most_bytes, 0)]
    while text and len(_encode(text + _CUT_MARK)) > most_bytes:
        text = text[: len(text) * 7 // 8]
    return Raw(_encode(text + _CUT_MARK))
