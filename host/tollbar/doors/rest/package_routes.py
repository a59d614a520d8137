"""The routes that packages serve, below `/packages/<id>`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from starlette.responses import Response
from starlette.types import Message

from tollbar.doors.http import error_response, read_body
from tollbar.doors.rest.endpoint import Exchange
from tollbar.doors.rest.routing import Choice
from tollbar.packages.surfaces import Route
from tollbar.runtime.requests import PackageRequest

INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
"""A content security policy under which a reply is never a page of the host's origin."""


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
    request = PackageRequest(scope, receive, limits.json_containers)
    outcome = await services.calls.route(exchange.caller, route.name, request)
    if outcome.error:
        response = error_response(outcome.error, outcome.invocation_id)
    else:
        response = outcome.value or Response(outcome.result, media_type="application/json")
    del response.headers["Set-Cookie"]
    response.headers["Content-Security-Policy"] = INERT
    response.headers["Tollbar-Invocation-Id"] = outcome.invocation_id
    return response
