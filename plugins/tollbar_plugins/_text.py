"""Text as the file tools show it: in pages of a bounded size, each saying how to get the next."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated

from msgspec import Meta

from tollbar_sdk import ToolError

PAGE_CHARACTERS = 40_000
LISTING_LINES = 500
_SNIFFED_BYTES = 8000

Number = Annotated[int, Meta(ge=1)]
Offset = Annotated[int, Meta(ge=0, le=10_000_000, description="How many results to skip.")]


def is_binary(data: bytes) -> bool:
    """Git's own test."""
    return b"\0" in data[:_SNIFFED_BYTES]


def check_text(path: str, data: bytes) -> None:
    if is_binary(data):
        raise ToolError(f"{path!r} is a binary file of {len(data)} bytes, not UTF-8 text.")


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return not is_binary(data)


def encoded_like(path: str, read_old: Callable[[], bytes], content: str) -> bytes:
    """In the encoding of the file that it replaces, whose byte order mark a read hides."""
    try:
        old = read_old()
    except (ToolError, OSError):
        old = b""
    if not is_utf8(old):
        raise ToolError(
            f"{path!r} is not UTF-8 text, and writing would change its encoding, so it was left "
            "as it is. To replace it all the same, delete it first."
        )
    data = content.encode()
    return BOM_UTF8 + data.removeprefix(BOM_UTF8) if old.startswith(BOM_UTF8) else data


def lines_of(data: bytes) -> list[str]:
    """Lines as editors and git count them, each with its end."""
    *ended, last = data.decode("utf-8-sig", "replace").split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])


def printable(name: str) -> str:
    """A file's name can hold line breaks, and bytes that are not text."""
    return name if name.isprintable() else repr(name)


def excerpt(path: str, data: bytes, start: int, end: int | None, column: int) -> str:
    """A whole file comes back exactly. A part of one ends in a note that says which part."""
    check_text(path, data)
    if end is not None and end < start:
        raise ToolError(f"end_line ({end}) is before start_line ({start}): swap them.")
    lines = lines_of(data)
    total = len(lines)
    if start > max(total, 1):
        raise ToolError(f"{path!r} ends at line {total}, before start_line ({start}).")
    wanted = lines[start - 1 : end]
    if not wanted:
        return ""
    wanted[0] = wanted[0][column - 1 :]
    again = "" if end is None else f", end_line={end}"
    if len(wanted[0]) > PAGE_CHARACTERS:
        resume = f"start_line={start}, start_column={column + PAGE_CHARACTERS}{again}"
        note = f"Part of line {start} of {total}. Continue with {resume}."
        return f"{wanted[0][:PAGE_CHARACTERS]}\n[{note}]"
    shown = _fitting(wanted)
    text, last = "".join(shown), start + len(shown) - 1
    is_lossy = "\ufffd" in text and "\ufffd".encode() not in data
    if len(shown) == total and column == 1 and not is_lossy:
        return text
    note = f"Lines {start}-{last} of {total}."
    if is_lossy:
        note += " Bytes that are not UTF-8 show as \ufffd, so this text cannot be written back."
    if len(shown) < len(wanted):
        note += f" Continue with start_line={last + 1}{again}."
    return f"{text}[{note}]" if text.endswith("\n") else f"{text}\n[{note}]"


def page(results: Iterable[str], offset: int, limit: int, noun: str) -> str:
    """Some results, from `offset` on. It takes no more of them than it needs."""
    taken = list(islice(results, offset, offset + limit + 1))
    if not taken:
        return f"[No {noun} past offset {offset}.]" if offset else f"[No {noun}.]"
    shown = _fitting(taken[:limit]) or taken[:1]
    if len(shown) < len(taken):
        shown.append(f"[More {noun} follow. Continue with offset={offset + len(shown)}.]")
    return "\n".join(shown)


def _fitting(texts: list[str]) -> list[str]:
    room = PAGE_CHARACTERS
    for count, text in enumerate(texts):
        if (room := room - len(text)) < 0:
            return texts[:count]
    return texts
