"""The routes that packages serve, below `/packages/<id>`."""

from collections.abc import Iterator
from functools import partial
from json import JSONDecodeError
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope

from tollbar.doors.http import check_containers, decode, error_response, read_body
from tollbar.doors.rest.endpoint import Exchange
from tollbar.doors.rest.routing import Choice
from tollbar.packages.surfaces import Route
from tollbar_sdk.errors import TollbarError

INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
"""A content security policy under which a reply is never a page of the host's origin."""


class _Request(Request):
    """Reads JSON as the host does. Python's own decoder lets in what no reply could hold."""

    def __init__(self, scope: Scope, receive: Receive, containers: int) -> None:
        super().__init__(scope, receive)
        self._containers = containers

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            body = await self.body()
            try:
                check_containers(body, self._containers)
                self._json = decode(body, object)
            except TollbarError as error:
                raise _NotJson(error) from None
        return self._json


class _NotJson(HTTPException, JSONDecodeError):
    """The caller's fault, and still what a route that checks for itself would catch."""

    def __init__(self, cause: TollbarError) -> None:
        vars(self).update(vars(JSONDecodeError(str(cause), "", 0)))
        self.status_code, self.detail, self.headers = cause.status, str(cause), None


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
    limits = services.settings.limits
    body = await read_body(scope, exchange.request.receive, limits.body_bytes)

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    # A package that logs or forwards its request's headers must not pass the token on.
    headers = [header for header in scope["headers"] if header[0] != b"authorization"]
    scope = services.address.as_public({**scope, "headers": headers, "path_params": in_path})
    request = _Request(scope, receive, limits.json_containers)
    outcome = await services.calls.route(exchange.caller, route.name, request)
    if outcome.error:
        response = error_response(outcome.error, outcome.invocation_id)
    else:
        response = outcome.value or Response(outcome.result, media_type="application/json")
    del response.headers["Set-Cookie"]
    response.headers["Content-Security-Policy"] = INERT
    response.headers["Tollbar-Invocation-Id"] = outcome.invocation_id
    return response
