"""Picking by method among what a path matches. Only what the caller can see is ever offered."""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import Scope

from tollbar.doors.http import error_response
from tollbar.errors import MethodNotAllowed, NotFound


class Choice(NamedTuple):
    method: str
    answer: Callable[[], Awaitable[Response]]


def own_path(scope: Scope) -> str:
    """The path below wherever the app is mounted."""
    path: str = scope["path"]
    root = scope.get("root_path", "")
    if not path.isprintable():
        raise no_route()
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


async def choose(method: str, choices: Iterable[Choice]) -> Response:
    others: dict[str, Choice] = {}
    for choice in choices:
        if choice.method == method:
            return await choice.answer()
        others.setdefault(choice.method, choice)
    if method == "HEAD" and "GET" in others:
        return await others["GET"].answer()
    if not others:
        raise no_route()
    allowed = ", ".join(sorted(others))
    response = error_response(MethodNotAllowed(f"This route takes {allowed}."))
    response.headers["Allow"] = allowed
    return response


def no_route() -> NotFound:
    return NotFound("There is no such route: /v1/openapi.json lists yours.")
