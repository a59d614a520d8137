"""Splits a docstring in Google, Sphinx or NumPy style into its prose and its parameters."""

import inspect
import re

_HEADING = re.compile(
    r"(args|arguments|params|(other )?parameters|keyword (args|arguments))(?P<colon>:?)", re.I
)
_GOOGLE = re.compile(r"(?:[-*] )?`?(?P<names>\w+)`?\s*(?:\(.*?\))?\s*:(?P<text>.*)")
_NUMPY = re.compile(r"(?P<names>\w+(?:, *\w+)*)\s*(?::.*)?(?P<text>)")
_SPHINX = re.compile(
    r":(?:param|parameter|arg|argument|key|keyword)\s+(?:[^:]*\s)?(?P<names>\w+):(?P<text>.*)"
)


def parse_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The text without its parameter sections, and each parameter's description."""
    if not docstring:
        return "", {}
    lines = inspect.cleandoc(docstring).splitlines()
    prose: list[str] = []
    parameters: dict[str, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at].strip()
        heading = _HEADING.fullmatch(line)
        if heading and _is_underlined(lines, at):
            at = _read_section(lines, at + 2, _NUMPY, parameters)
        elif heading and heading["colon"] and _has_entry(lines[at + 1 :]):
            at = _read_section(lines, at + 1, _GOOGLE, parameters)
        elif entry := _SPHINX.fullmatch(line):
            at = _read_entry(lines, at, entry, parameters)
        else:
            if not line.startswith((":type ", ":rtype:")):
                prose.append(lines[at])
            at += 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), parameters


def _read_section(lines: list[str], at: int, style: re.Pattern[str], into: dict[str, str]) -> int:
    depth = None
    while at < len(lines):
        if not lines[at].strip():
            at += 1
            continue
        depth = _indent(lines[at]) if depth is None else depth
        entry = style.fullmatch(lines[at].strip())
        if not entry or _indent(lines[at]) < depth or _is_underlined(lines, at):
            break
        at = _read_entry(lines, at, entry, into)
    return at


def _read_entry(lines: list[str], at: int, entry: re.Match[str], into: dict[str, str]) -> int:
    end = at + 1
    while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > _indent(lines[at])):
        end += 1
    text = " ".join(" ".join([entry["text"], *lines[at + 1 : end]]).split())
    for name in entry["names"].split(","):
        into[name.strip()] = text
    return end


def _has_entry(lines: list[str]) -> bool:
    return bool(_GOOGLE.fullmatch(next(filter(None, map(str.strip, lines)), "")))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and set(lines[at + 1].strip()) == {"-"}
