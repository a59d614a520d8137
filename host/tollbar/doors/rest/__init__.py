"""The HTTP API and the packages' own routes."""

from starlette.routing import BaseRoute, Route

from tollbar.doors.rest.door import Health, RestDoor
from tollbar.doors.services import Services


def routes(services: Services) -> list[BaseRoute]:
    """The door takes every path that no other has, so it comes last."""
    return [Route("/v1/health", Health(services)), RestDoor(services)]
