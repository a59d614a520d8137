"""Path patterns, for URI policies and for the built-in tools. Private to Tollbar."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import translate

_CHARACTERS = 512
_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def folded(name: str) -> str:
    """One spelling for all those that some file system takes for the same name."""
    if name.isascii():
        return name.lower()
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", visible).casefold())


class Glob:
    """Matches as `.gitignore` does, with `{a,b}` too, and in any letter case.

    A pattern without an inner or leading slash matches at any depth. One that matches a folder
    matches all that is in it. Raises `ValueError` with the cause and the fix.
    """

    def __init__(self, pattern: str) -> None:
        if len(pattern) > _CHARACTERS or not pattern.isprintable():
            raise ValueError(f"use up to {_CHARACTERS} printable characters")
        if pattern.startswith("!"):
            raise ValueError("it cannot be negated, so name what it should match")
        if "\\" in pattern:
            raise ValueError("separate folders with '/', and write a literal '*' as '[*]'")
        self._alternatives = [_steps(each) for each in _expanded(folded(pattern))]

    def matches(self, parts: Sequence[str]) -> bool:
        names = [folded(part) for part in parts]
        return any(_matches(steps, names) for steps in self._alternatives)


def _expanded(pattern: str) -> list[str]:
    pending, done = [pattern], []
    while pending:
        text = pending.pop()
        if found := _BRACES.search(text):
            before, after = text[: found.start()], text[found.end() :]
            pending += [before + choice + after for choice in found[1].split(",")]
        else:
            done.append(text)
        if len(pending) + len(done) > _ALTERNATIVES:
            raise ValueError(f"use up to {_ALTERNATIVES} alternatives in braces")
    return done


def _steps(pattern: str) -> list[re.Pattern[str] | None]:
    """One expression for each name, or `None` for any number of names."""
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if not names or ".." in names:
        raise ValueError("name files below the folder, as in 'docs/**' or '*.md', without '..'")
    if "/" not in pattern.rstrip("/"):
        names.insert(0, "**")
    # Unlike a plain translation, fnmatch's does not backtrack exponentially on many stars.
    return [None if name == "**" else re.compile(translate(name)) for name in names]


def _matches(steps: Sequence[re.Pattern[str] | None], names: Sequence[str]) -> bool:
    reached = [0]
    for step in steps:
        if step is None:
            reached = list(range(reached[0], len(names) + 1))
        else:
            reached = [at + 1 for at in reached if at < len(names) and step.match(names[at])]
        if not reached:
            return False
    return True
