"""The caller's own agent card. It has the fields of both versions, so each client finds its own."""

from functools import cached_property

import importlib_metadata
import msgspec
from msgspec import Raw
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tollbar.doors.a2a.messages import HOW_TO_CALL
from tollbar.doors.a2a.tasks import Current, Json, Legacy
from tollbar.doors.http import json_response, sign_in
from tollbar.doors.rest.routing import Choice, choose
from tollbar.doors.services import Services
from tollbar.gate import Caller
from tollbar.gate.cache import Cache
from tollbar.packages.surfaces import Tool
from tollbar.settings import MIB

DESCRIPTION = (
    f"Runs the tools that are listed as skills. It reads no prose. {HOW_TO_CALL} "
    "The message's id is the task id: sending it again returns the first result and runs nothing. "
    "The answer is a task with the result as its artifact."
)
KEY_BYTES = 4096
"""Allowed for each key of the cache, so that many empty cards are bounded too."""


class Card:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._skills: Cache[bytes] = Cache(16 * MIB, lambda skills: len(skills) + KEY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await sign_in(self._services, scope)

        async def card() -> Response:
            return json_response(self._card(caller, self._services.address.base_url(scope)))

        response = await choose(scope["method"], [Choice("GET", card)])
        await response(scope, receive, send)

    @cached_property
    def _version(self) -> str:
        return importlib_metadata.version("tollbar")

    def _card(self, caller: Caller, base_url: str) -> Json:
        gate, url = self._services.gate, f"{base_url}/a2a/"
        skills = self._skills.get(
            gate.view(caller), lambda: msgspec.json.encode([*map(_skill, gate.list(caller, Tool))])
        )
        bearer = {"scheme": "Bearer"}
        return {
            "name": "Tollbar",
            "description": DESCRIPTION,
            "version": self._version,
            "supportedInterfaces": [
                {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version.name}
                for version in (Current, Legacy)
            ],
            "url": url,
            "preferredTransport": "JSONRPC",
            "protocolVersion": "0.3.0",
            "capabilities": {"streaming": False, "pushNotifications": False},
            "securitySchemes": {
                "bearer": {"httpAuthSecurityScheme": bearer, "type": "http", **bearer}
            },
            "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
            "security": [{"bearer": []}],
            "defaultInputModes": ["application/json"],
            "defaultOutputModes": ["application/json", "text/plain"],
            "skills": Raw(skills),
        }


def _skill(tool: Tool) -> Json:
    # A skill has no field for a schema, and the description is what a calling model reads.
    schema = msgspec.json.encode(tool.input_schema).decode()
    return {
        "id": tool.name,
        "name": tool.title or tool.name,
        "description": f"{tool.description}\n\nArguments, as JSON Schema: {schema}".lstrip(),
        "tags": [tool.package.id],
    }
