"""Replaces what some rules look for with marks, in text and in the JSON that text may hold."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from time import thread_time
from typing import Any

import msgspec
import re2

from tollbar_plugins.redact.kinds import KINDS, Kind
from tollbar_plugins.redact.pacing import give_way
from tollbar_sdk import Filter, Forbidden

REDACTED = "[redacted]"
SECONDS_PER_BYTE = 20e-6
"""One search is linear. But `a.*z|a` reads to the end for each match, so the sum has a limit."""

Found = tuple[int, int, bytes]
"""Where it starts and ends, and what takes its place."""

_MAY_BE_JSON = r"\\|^\s*[{\[]"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# Possessive, and with the closing quote optional, so that nothing is read twice.
_TOKEN = re.compile(rb""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[\[\]{}]""", re.DOTALL)
_BARE_VALUE = re.compile(rb"(?:[^,;&}\]\r\n]|,(?=\d))*+")


def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"the pattern {pattern!r} cannot be used ({cause}): write it in RE2's syntax, which "
            "has no lookaround and no backreferences"
        ) from None


class Redactor:
    def __init__(
        self, kinds: Collection[str], patterns: Iterable[str], fields: Collection[str]
    ) -> None:
        sought = [kind for name, kind in KINDS.items() if name in kinds]
        sought += [Kind(REDACTED, pattern) for pattern in patterns]
        self._sought = [(kind, _compiled(kind.pattern)) for kind in sought]
        self._fields = {field.casefold() for field in fields}
        names = "|".join(map(re2.escape, fields))
        label = rf"""(?im:(?:^|[^\w-])(?:{names})(?:["']\s*|[ \t]*)[:=]\s*)"""
        self._label = _compiled(label) if fields else None
        self._string = _compiled(_STRING)
        # Most strings hold nothing, and one search is enough to tell.
        everything = [*(kind.pattern for kind in sought), _MAY_BE_JSON]
        everything += [label] if fields else []
        self._anything = _compiled("|".join(f"(?:{each})" for each in everything))
        self.filter = Filter(self._text, self._field if fields else None)

    def _field(self, key: str, value: Any) -> Any:
        return REDACTED if key.casefold() in self._fields else value

    def _text(self, text: str) -> str:
        give_way()
        data = text.encode(errors="surrogateescape")
        if not self._anything.search(data):
            return text
        if data.lstrip().startswith((b"{", b"[")):
            with suppress(ValueError, RecursionError):
                if redacted := self._json(data):
                    return redacted
        if b"\\" in data:
            data = _replaced(data, self._in_strings(data))
        data = _replaced(data, self._labelled(data))
        return _replaced(data, self._matches(data)).decode(errors="surrogateescape")

    def _json(self, data: bytes) -> str | None:
        """It stays JSON, even where a number gives way to a mark. None if it holds nothing."""
        value = msgspec.json.decode(data)
        if (redacted := self.filter.apply(value)) == value:
            return None
        indent = 2 if b"\n" in data.strip() else 0
        return msgspec.json.format(msgspec.json.encode(redacted), indent=indent).decode()

    def _in_strings(self, data: bytes) -> Iterator[Found]:
        """Escapes hide from a pattern what JSON's strings hold."""
        for match in self._string.finditer(data):
            give_way()
            if b"\\" in match[0]:
                with suppress(ValueError):
                    inner = msgspec.json.decode(match[0])
                    if (redacted := self._text(inner)) != inner:
                        yield match.start(), match.end(), msgspec.json.encode(redacted)

    def _labelled(self, data: bytes) -> Iterator[Found]:
        """The value after a field's name, as in `"salary": 5` or `salary=5`."""
        end = 0
        while self._label and (label := self._label.search(data, end)):
            give_way()
            start = label.end()
            end = _end_of_value(data, start)
            is_json = b'"' in label[0][1:] or data.startswith(b'"', start)
            yield start, end, (f'"{REDACTED}"' if is_json else REDACTED).encode()

    def _matches(self, data: bytes) -> list[Found]:
        """All are sought in the same text, so that one's mark cannot hide part of another."""
        found = []
        deadline = thread_time() + SECONDS_PER_BYTE * max(len(data), 10_000)
        for kind, pattern in self._sought:
            mark = kind.mark.encode()
            for match in pattern.finditer(data):
                if thread_time() > deadline:
                    raise Forbidden("Redacting it takes too long: ask for less at a time.")
                give_way()
                start, end = match.span()
                parts = kind.confirm(data[start:end]) if kind.confirm else [(0, end - start)]
                found += [(start + a, start + b, mark) for a, b in parts if a < b]
        return sorted(found, key=lambda each: (each[0], -each[1]))


def _end_of_value(data: bytes, start: int) -> int:
    if not data.startswith((b'"', b"'", b"{", b"["), start):
        bare = _BARE_VALUE.match(data, start)
        return bare.end() if bare else start
    depth = 0
    for token in _TOKEN.finditer(data, start):
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 0:
            return token.end()
    return len(data)


def _replaced(data: bytes, in_order: Iterable[Found]) -> bytes:
    """Those that overlap become one."""
    parts, done = [], 0
    for start, end, replacement in in_order:
        if start >= done:
            parts += [data[done:start], replacement]
        done = max(done, end)
    return b"".join([*parts, data[done:]])
