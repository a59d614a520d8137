"""Compiles a route's path and a resource's URI template."""

import re
from typing import Any

from starlette.convertors import Convertor
from starlette.routing import compile_path

from tollbar.packages.names import Invalid

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_RESERVED_SCHEMES = ("skill", "ui", "source")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):\S+")
_EXPRESSION = re.compile(r"\{([^{}]*)\}")
_VARIABLE = re.compile(r"\+?([A-Za-z_]\w*)\*?", re.ASCII)


def check_method(method: object) -> str:
    if not isinstance(method, str) or method.upper() not in _METHODS:
        raise Invalid(f"{method!r} is not an HTTP method", f"use one of {', '.join(_METHODS)}")
    return method.upper()


def compile_route(path: object) -> tuple[re.Pattern[str], dict[str, Convertor[Any]]]:
    fix = "write it like '/notes/{id}', with `:int`, `:float`, `:uuid` or `:path` after a name"
    if not isinstance(path, str) or not path.startswith("/"):
        raise Invalid(f"the path {path!r} does not start with '/'", fix)
    try:
        pattern, plain, convertors = compile_path(path)
    except (AssertionError, KeyError, ValueError) as error:
        raise Invalid(f"the path {path!r} is not valid ({error})", fix) from None
    literal = plain
    for name in convertors:
        literal = literal.replace(f"{{{name}}}", "x")
    if not literal.isprintable() or re.search(r"[{}<>?# ]|/\.\.?(/|$)", literal):
        raise Invalid(f"the path {path!r} is not one that a request can have", fix)
    return pattern, convertors


def compile_uri(uri: object) -> re.Pattern[str]:
    """`{name}` stays within a segment. `{+name}`, or `{name*}`, takes slashes too."""
    fix = "write it like 'notes://note/{id}', or with one '{+path}' that may hold slashes"
    if not isinstance(uri, str) or not uri.isprintable() or not (scheme := _SCHEME.fullmatch(uri)):
        raise Invalid(f"{uri!r} is not a URI", fix)
    if scheme[1].lower() in _RESERVED_SCHEMES:
        raise Invalid(
            f"the scheme of {uri!r} is the host's own", "use your package's id as the scheme"
        )
    first, *rest = _EXPRESSION.split(uri)
    expressions, literals = rest[::2], [first, *rest[1::2]]
    names = [match[1] for match in map(_VARIABLE.fullmatch, expressions) if match]
    wide = [expression for expression in expressions if expression not in names]
    if (
        len(set(names)) != len(expressions)
        or len(wide) > 1
        or not all(literals[:-1])
        or re.search("[{}]", "".join(literals))
    ):
        raise Invalid(f"the template {uri!r} is not supported", fix)
    pattern = re.escape(first)
    for at, (name, expression) in enumerate(zip(names, expressions, strict=True)):
        character = "." if expression in wide else "[^/?#]"
        if at and "/" not in literals[at]:
            # Two variables that could both take the text between them would backtrack for ever.
            character = f"(?:(?!{re.escape(literals[at])}){character})"
        pattern += f"(?P<{name}>{character}+){re.escape(literals[at + 1])}"
    return re.compile(rf"\A{pattern}\Z")


def without_names(pattern: re.Pattern[str]) -> str:
    """Equal for two addresses that differ only in the names of their variables."""
    return re.sub(r"\(\?P<\w+>", "(", pattern.pattern)
