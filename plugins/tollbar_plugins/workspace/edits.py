"""Replacing one passage of a file, and no other byte of it."""

from itertools import islice

from tollbar_sdk import ToolError

_PLACES_NAMED = 10


def replaced(data: bytes, old_text: str, new_text: str) -> tuple[bytes, int]:
    """The new content, and the line where the passage starts. LF and CRLF match each other."""
    text, old, new = (_with_lf(each) for each in (data, old_text.encode(), new_text.encode()))
    if old == new:
        raise ToolError("old_text and new_text are the same: there is nothing to change.")
    start = _only_place(text, old)
    # What the two have in common stays as it is in the file, where line ends may be mixed.
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    first, last = _offset(data, text, start + head), _offset(data, text, start + len(old) - tail)
    inserted = new[head : len(new) - tail].replace(b"\n", _line_end(data, first))
    return data[:first] + inserted + data[last:], _line(text, start)


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _shared_length(one: bytes, other: bytes) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _line(text: bytes, at: int) -> int:
    return text.count(b"\n", 0, at) + 1


def _only_place(text: bytes, old: bytes) -> int:
    places: list[int] = []
    at = text.find(old)
    while at >= 0 and len(places) <= _PLACES_NAMED:
        places.append(at)
        at = text.find(old, at + 1)
    if not places:
        raise ToolError(f"old_text is not in the file. {_hint(text, old)}")
    if len(places) > 1:
        lines = ", ".join(dict.fromkeys(str(_line(text, at)) for at in places[:_PLACES_NAMED]))
        more = " and more" if len(places) > _PLACES_NAMED else ""
        raise ToolError(
            f"old_text is in the file more than once, at lines {lines}{more}: "
            "add some of the lines around it."
        )
    return places[0]


def _hint(text: bytes, old: bytes) -> str:
    opening = old.strip().partition(b"\n")[0].split()
    alike = (n for n, line in enumerate(text.split(b"\n"), 1) if line.split() == opening)
    if opening and (lines := ", ".join(map(str, islice(alike, _PLACES_NAMED)))):
        return f"Its first line is like line {lines}: read there, and copy the spaces and tabs too."
    return "Read the file again, and copy the passage exactly."


def _offset(data: bytes, text: bytes, at: int) -> int:
    """The place in `data` of a place in `text`, which is `data` with LF for CRLF."""
    rest = data.split(b"\n", text.count(b"\n", 0, at))[-1]
    return len(data) - len(rest) + at - (text.rfind(b"\n", 0, at) + 1)


def _line_end(data: bytes, at: int) -> bytes:
    """That of the line at this place, or of the line before it if it has none."""
    end = data.find(b"\n", at)
    end = data.rfind(b"\n") if end < 0 else end
    return b"\r\n" if end > 0 and data[end - 1 : end] == b"\r" else b"\n"
