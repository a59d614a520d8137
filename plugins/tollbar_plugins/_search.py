"""Searching files for a pattern, wherever they come from."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Annotated, NamedTuple

import msgspec
from msgspec import Meta

from tollbar_plugins._text import is_binary, lines_of, page, printable
from tollbar_sdk import ToolError
from tollbar_sdk._globs import Glob

MATCHES = 100
LINE_CHARACTERS = 300
FILE_SECONDS = 2
"""Of processor time, so a busy machine does not make a pattern look slow."""
SEARCH_SECONDS = 20

Pattern = Annotated[
    str,
    Meta(min_length=1, max_length=2000, description="A Python regular expression, for one line."),
]
Wildcard = Annotated[str, Meta(description="Only matching files, as '*.py' or 'src/**/*.{ts,js}'.")]
Around = Annotated[int, Meta(ge=0, le=20, description="Lines to show before and after a match.")]
Literally = Annotated[bool, Meta(description="Take the pattern as plain text.")]

Find = Callable[[str, bytes], list[tuple[int, int]]]


class Candidate(NamedTuple):
    name: str
    read: Callable[[], bytes]


def selection(glob: str) -> Callable[..., bool]:
    """Whether one of a file's paths, each given as its names, is among those asked for."""
    try:
        matches = Glob(glob or "**").matches
    except ValueError as error:
        raise ToolError(f"{glob[:200]!r} is not a glob: {error}.") from None
    return lambda *paths: not glob or any(map(matches, paths))


def search_files(
    files: Iterable[Candidate],
    pattern: str,
    *,
    literal: bool,
    ignore_case: bool,
    context: int,
    offset: int,
) -> str:
    """Matches as grep writes them, and notes on what was not searched."""
    notes: list[str] = []
    with _matcher(re.escape(pattern) if literal else pattern, ignore_case) as find:
        matches = _matches(_texts(files, notes), find, context)
        found = page(matches, offset, MATCHES, "matches")
    return "\n".join([found, *notes])


def _texts(files: Iterable[Candidate], notes: list[str]) -> Iterator[tuple[str, bytes]]:
    deadline = time.monotonic() + SEARCH_SECONDS
    for name, read in files:
        if time.monotonic() > deadline:
            where = f"after {SEARCH_SECONDS} s, before {printable(name)}"
            notes.append(f"[Stopped {where}. Search a smaller folder, or give a glob.]")
            return
        try:
            data = read()
        except ToolError as error:
            if len(notes) <= 5:
                notes.append(f"[Skipped: {error}]" if len(notes) < 5 else "[Skipped more files.]")
            continue
        if not is_binary(data):
            yield printable(name), data


def _matches(texts: Iterable[tuple[str, bytes]], find: Find, context: int) -> Iterator[str]:
    """Each match with those lines around it that its neighbours do not show."""
    for name, data in texts:
        columns = dict(find(name, data))
        lines, done = lines_of(data) if columns else [], 0
        for at in columns:
            first, stop = max(at - context, done), at + 1
            while stop < min(at + context + 1, len(lines)) and stop not in columns:
                stop += 1
            yield "\n".join(_row(name, n, lines[n], columns.get(n)) for n in range(first, stop))
            done = stop


def _row(name: str, index: int, line: str, column: int | None) -> str:
    line, mark = line.rstrip("\r\n"), "-" if column is None else ":"
    if len(line) > LINE_CHARACTERS:
        start = max(0, (column or 0) - LINE_CHARACTERS // 3)
        end = min(start + LINE_CHARACTERS, len(line))
        line = f"{line[start:end]} [columns {start + 1}-{end} of {len(line)}]"
    return f"{name}{mark}{index + 1}{mark}{line}"


@contextmanager
def _matcher(pattern: str, ignore_case: bool) -> Iterator[Find]:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_matcher.py"))]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    assert process.stdin and process.stdout
    ask = partial(_ask, process.stdin, process.stdout)

    def find(name: str, data: bytes) -> list[tuple[int, int]]:
        if not (answer := ask(b"%d\n%b" % (len(data), data))):
            raise ToolError(
                f"The pattern took more than {FILE_SECONDS} s on {name}: simplify it (nested "
                "repeats such as '(a+)+' and a leading '.*' are slow), or give a glob."
            )
        return msgspec.json.decode(answer, type=list[tuple[int, int]])

    try:
        if not (answer := ask(msgspec.json.encode([pattern, ignore_case, FILE_SECONDS]) + b"\n")):
            raise RuntimeError(f"{command} ended with status {process.wait()}")
        if fault := msgspec.json.decode(answer):
            raise ToolError(
                f"The pattern is not a regular expression ({fault}): correct it, or set literal."
            )
        yield find
    finally:
        process.kill()
        with suppress(BrokenPipeError), process:
            pass


def _ask(requests: IO[bytes], answers: IO[bytes], request: bytes) -> bytes:
    """The answer's line, or nothing if the process has ended."""
    with suppress(BrokenPipeError):
        requests.write(request)
        requests.flush()
    line = answers.readline()
    return line if line.endswith(b"\n") else b""
