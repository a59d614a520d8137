"""The rest door."""

from starlette.routing import BaseRoute

from tollbar.doors.services import Services


def routes(services: Services) -> list[BaseRoute]:
    return []
