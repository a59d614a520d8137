"""Searching files for a pattern, wherever they come from."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from tollbar_plugins._text import is_binary, lines_of, page, printable
from tollbar_sdk import ToolError
from tollbar_sdk._globs import Glob

MATCHES = 100
LINE_CHARACTERS = 300
SLOW_FILES = 3
# It changes no line's verdict, but costs the square of the line's length.
_LEADING_ANYTHING = re.compile(r"\A\.\*(?![?+*{])")

Pattern = Annotated[
    str,
    Meta(min_length=1, max_length=2000, description="A Python regular expression, for one line."),
]
Wildcard = Annotated[str, Meta(description="Only matching files, as '*.py' or 'src/**/*.{ts,js}'.")]
Around = Annotated[int, Meta(ge=0, le=20, description="Lines to show before and after a match.")]
Literally = Annotated[bool, Meta(description="Take the pattern as plain text.")]


class SearchLimits(Struct, frozen=True):
    """The host fills these in from its own limits."""

    search_seconds: float
    match_seconds: float
    """Of processor time, so a busy machine does not make a pattern look slow."""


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
    limits: SearchLimits,
    *,
    literal: bool,
    ignore_case: bool,
    context: int,
    offset: int,
) -> str:
    """Matches as grep writes them, and notes on what was not searched."""
    notes: list[str] = []
    expression = re.escape(pattern) if literal else _LEADING_ANYTHING.sub("", pattern)
    with closing(_Matcher(expression, ignore_case, limits.match_seconds, notes)) as matcher:
        matches = _matches(_texts(files, limits.search_seconds, notes), matcher, context)
        found = page(matches, offset, MATCHES, "matches")
    if found == "[No matches.]" and ("\n" in pattern or (r"\n" in pattern and not literal)):
        notes.append("[A pattern matches within one line: search for one, with context.]")
    return "\n".join([found, *notes])


def _texts(
    files: Iterable[Candidate], seconds: float, notes: list[str]
) -> Iterator[tuple[str, bytes]]:
    deadline = time.monotonic() + seconds
    name = None
    for name, read in files:
        if time.monotonic() > deadline:
            where = f"at the limit search-seconds ({seconds:g}), before {printable(name)}"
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
    if name is None:
        notes.append("[There was no file to search: check the folder and the glob.]")


def _matches(
    texts: Iterable[tuple[str, bytes]], matcher: "_Matcher", context: int
) -> Iterator[str]:
    """Each match with those lines around it that its neighbours do not show."""
    for name, data in texts:
        columns = dict(matcher.find(name, data))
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


class _Matcher:
    """Speaks to `_matcher.py`, and starts it again after a file has ended it."""

    def __init__(self, pattern: str, ignore_case: bool, seconds: float, notes: list[str]) -> None:
        self._opening = msgspec.json.encode([pattern, ignore_case, seconds]) + b"\n"
        self._seconds = seconds
        self._notes = notes
        self._slow_files = 0
        self._start()

    def find(self, name: str, data: bytes) -> list[tuple[int, int]]:
        """The index and column of each line that matches."""
        if answer := self._ask(b"%d\n%b" % (len(data), data)):
            return msgspec.json.decode(answer, type=list[tuple[int, int]])
        cause = f"pattern passed the limit match-seconds ({self._seconds:g}) on {name}"
        self._slow_files += 1
        if self._slow_files == SLOW_FILES:
            raise ToolError(
                f"The {cause}, and on others: simplify it (nested repeats such as '(a+)+' are "
                "slow), or give a glob."
            )
        self._notes.append(f"[Skipped: the {cause}.]")
        self.close()
        self._start()
        return []

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _start(self) -> None:
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_matcher.py"))]
        # In a session of its own, so that Ctrl-C lets the host finish the call.
        self._process = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )
        answer = self._ask(self._opening)
        if answer == b"null\n":
            return
        self.close()
        if not answer:
            raise RuntimeError(f"{command} ended with status {self._process.returncode}")
        raise ToolError(
            f"The pattern is not a regular expression ({msgspec.json.decode(answer)}): "
            "correct it, or set literal."
        )

    def _ask(self, request: bytes) -> bytes:
        """The answer's line, or nothing if the process has ended."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        with suppress(BrokenPipeError):
            requests.write(request)
            requests.flush()
        line = answers.readline()
        return line if line.endswith(b"\n") else b""
