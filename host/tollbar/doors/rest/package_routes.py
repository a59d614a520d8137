"""The routes that packages serve, below `/packages/<id>`."""

from collections.abc import Iterator
from functools import partial
from json import JSONDecodeError
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from tollbar.doors.http import error_response, read_body
from tollbar.doors.rest.endpoint import Exchange
from tollbar.doors.rest.routing import Choice
from tollbar.packages.surfaces import Route

INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
"""A content security policy under which a reply is never a page of the host's origin."""


class _Request(Request):
    async def json(self) -> Any:
        try:
            return await super().json()
        except (ValueError, RecursionError) as error:
            raise _NotJson(error) from None


class _NotJson(HTTPException, JSONDecodeError):
    """The caller's fault, and still what a route that checks for itself would catch."""

    def __init__(self, cause: Exception) -> None:
        found = cause if isinstance(cause, JSONDecodeError) else JSONDecodeError(str(cause), "", 0)
        vars(self).update(vars(found))
        self.status_code, self.detail, self.headers = 400, f"The body must be JSON: {cause}.", None


def package_choices(exchange: Exchange, path: str) -> Iterator[Choice]:
    package, _, rest = path.removeprefix("/packages/").partition("/")
    found = [
        (route, match.groupdict())
        for route in exchange.services.gate.list(exchange.caller, Route)
        if route.package.id == package and (match := route.pattern.match(f"/{rest}"))
    ]
    # A fixed path wins over one with parameters, in whatever order they were declared.
    for route, texts in sorted(found, key=lambda each: len(each[1])):
        try:
            in_path = {name: route.convertors[name].convert(text) for name, text in texts.items()}
        except ValueError:
            continue
        yield Choice(route.method, partial(_answer, exchange, route, in_path))


async def _answer(exchange: Exchange, route: Route, in_path: dict[str, Any]) -> Response:
    services, scope = exchange.services, exchange.request.scope
    body = await read_body(scope, exchange.request.receive, services.settings.limits.body_bytes)

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    # A package that logs or forwards its request's headers must not pass the token on.
    headers = [header for header in scope["headers"] if header[0] != b"authorization"]
    request = _Request({**scope, "headers": headers, "path_params": in_path}, receive)
    outcome = await services.calls.route(exchange.caller, route.name, request)
    if outcome.error:
        response = error_response(outcome.error, outcome.invocation_id)
    else:
        response = outcome.value or Response(outcome.result, media_type="application/json")
    del response.headers["Set-Cookie"]
    response.headers["Content-Security-Policy"] = INERT
    response.headers["Tollbar-Invocation-Id"] = outcome.invocation_id
    return response
