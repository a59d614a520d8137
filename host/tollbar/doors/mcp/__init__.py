"""The MCP door: both generations of the protocol on one URL, with no state between requests."""

from starlette.routing import BaseRoute, Route

from tollbar.doors.mcp.endpoint import Endpoint
from tollbar.doors.services import Services


def routes(services: Services) -> list[BaseRoute]:
    endpoint = Endpoint(services)
    return [Route("/mcp/", endpoint), Route("/mcp", endpoint)]
