"""The sign-in door: OAuth's metadata and endpoints, and the pages on which a person signs in."""

from collections.abc import Awaitable, Callable
from functools import cache, partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from tollbar.doors.auth.metadata import protected_resource, server_metadata
from tollbar.doors.services import Services


def routes(services: Services) -> list[BaseRoute]:
    found: list[BaseRoute] = [
        Route(
            "/.well-known/oauth-protected-resource{rest:path}",
            partial(protected_resource, services),
        )
    ]
    if not services.settings.signs_in:
        return found

    @cache
    def door() -> Callable[[Request], Awaitable[Response]]:
        # Imported at the first sign-in, so a host that has none loads no OAuth library.
        from tollbar.doors.auth.endpoints import Endpoints

        return Endpoints(services).answer

    async def answer(request: Request) -> Response:
        return await door()(request)

    return [
        *found,
        Route(
            "/.well-known/oauth-authorization-server{rest:path}", partial(server_metadata, services)
        ),
        Route("/.well-known/openid-configuration{rest:path}", partial(server_metadata, services)),
        Route("/auth/{name}", answer, methods=["GET", "POST"]),
    ]
