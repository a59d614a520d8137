"""The A2A door: versions 1.0 and 0.3 over JSON-RPC, with the caller's tools as skills."""

from starlette.routing import BaseRoute, Route

from tollbar.doors.a2a.card import Card
from tollbar.doors.a2a.endpoint import Endpoint
from tollbar.doors.services import Services


def routes(services: Services) -> list[BaseRoute]:
    endpoint, card = Endpoint(services), Card(services)
    return [
        Route("/a2a/", endpoint),
        Route("/a2a", endpoint),
        Route("/.well-known/agent-card.json", card),
        Route("/.well-known/agent.json", card),
    ]
