"""The caller's own OpenAPI document: the endpoints, tools and routes that exist for them."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from importlib_metadata import version
from msgspec import Struct, field
from starlette.routing import compile_path

from tollbar.doors.rest.calls import Answer, call_tool, run_workflow
from tollbar.doors.rest.endpoint import Endpoint, Exchange
from tollbar.packages.surfaces import Route, Surface, Tool, Workflow

Json = dict[str, Any]
COMPONENTS = "#/components/schemas/"
TASK_ID = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "With `questions`, the call may put a question instead of failing.",
    "schema": {"type": "string", "examples": ["questions"]},
}


class Asking(Struct, rename="camel"):
    task_id: str
    question: dict[str, Any]


class Problem(Struct):
    kind: str = field(name="class")
    message: str


class Failure(Struct, rename="camel"):
    error: Problem
    invocation_id: str | msgspec.UnsetType = msgspec.UNSET


def document(exchange: Exchange, endpoints: Iterable[Endpoint]) -> Json:
    services, caller = exchange.services, exchange.caller
    visible = [endpoint for endpoint in endpoints if endpoint.exists_for(caller)]
    builder = _Builder(visible)
    for endpoint in visible:
        builder.add_endpoint(endpoint)
    for tool in services.gate.list(caller, Tool):
        builder.add_call("tools", tool, tool.input_schema)
    for workflow in services.gate.list(caller, Workflow):
        inputs = {"properties": {name: {} for name in workflow.inputs}, "required": workflow.inputs}
        builder.add_call("workflows", workflow, {"type": "object", **inputs})
    for route in services.gate.list(caller, Route):
        builder.add_route(route)
    health = {"summary": "Readiness.", "security": [], "responses": builder.responses(200, dict)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tollbar", "version": version("tollbar")},
        "servers": [{"url": services.address.base_url(exchange.request.scope)}],
        "security": [{"bearer": []}],
        "paths": {"/v1/health": {"get": {"operationId": "health", **health}}, **builder.paths},
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": builder.components,
        },
    }


def _returns(endpoint: Endpoint) -> Any:
    return endpoint.returns or endpoint.hints["return"]


def _json(schema: Mapping[str, Any]) -> Json:
    return {"application/json": {"schema": schema}}


class _Builder:
    def __init__(self, endpoints: list[Endpoint]) -> None:
        hints: list[Any] = [Failure, Answer, Asking, dict]
        for endpoint in endpoints:
            hints += [endpoint.hints[name] for name in endpoint.parameters]
            hints += [endpoint.hints[name] for name in ("body", "query") if name in endpoint.hints]
            if not isinstance(_returns(endpoint), str):
                hints.append(_returns(endpoint))
        schemas, self.components = msgspec.json.schema_components(
            hints, ref_template=COMPONENTS + "{name}"
        )
        self._schemas = dict(zip(hints, schemas, strict=True))
        self.paths: dict[str, Json] = {}

    def responses(self, status: int, returns: Any) -> Json:
        failure = {"description": "An error.", "content": _json(self._schemas[Failure])}
        if returns is type(None):
            return {"204": {"description": "Done."}, "default": failure}
        content = {returns: {}} if isinstance(returns, str) else _json(self._schemas[returns])
        found = {str(status): {"description": "Success.", "content": content}}
        if returns is Answer:
            found["202"] = {"description": "A question.", "content": _json(self._schemas[Asking])}
        return found | {"default": failure}

    def add_endpoint(self, endpoint: Endpoint) -> None:
        hints, handler = endpoint.hints, endpoint.handler
        parameters = [_in_path(name, self._schemas[hints[name]]) for name in endpoint.parameters]
        if "query" in hints:
            query = self.components[self._schemas[hints["query"]]["$ref"].removeprefix(COMPONENTS)]
            parameters += [
                {
                    "name": name,
                    "in": "query",
                    "required": name in query["required"],
                    "schema": schema,
                }
                for name, schema in query["properties"].items()
            ]
        operation = {
            "operationId": f"{handler.__module__.rpartition('.')[2]}.{handler.__name__}",
            "summary": inspect.getdoc(handler) or "",
            "parameters": parameters + [TASK_ID, PREFER] * (handler in (call_tool, run_workflow)),
            "responses": self.responses(endpoint.status, _returns(endpoint)),
        }
        if "body" in hints:
            operation["requestBody"] = {"content": _json(self._schemas[hints["body"]])}
        self._add(endpoint.method, endpoint.template, operation)

    def add_call(self, section: str, surface: Surface, schema: Mapping[str, Any]) -> None:
        prefix = f"{surface.kind}.{surface.name}."
        rebased = _rebased(schema, COMPONENTS + prefix)
        self.components |= {prefix + name: each for name, each in rebased.pop("$defs", {}).items()}
        operation = {
            "parameters": [TASK_ID, PREFER],
            "requestBody": {"content": _json(rebased)},
            "responses": self.responses(200, Answer),
        }
        self._add("POST", f"/v1/{section}/{surface.name}", _about(surface) | operation)

    def add_route(self, route: Route) -> None:
        operation = {
            "parameters": [_in_path(name, {"type": "string"}) for name in route.convertors],
            "responses": {"default": {"description": "The package's reply, or an error."}},
        }
        path = f"/packages/{route.package.id}{compile_path(route.path)[1]}"
        self._add(route.method, path, _about(route) | operation)

    def _add(self, method: str, path: str, operation: Json) -> None:
        self.paths.setdefault(path, {})[method.lower()] = operation


def _in_path(name: str, schema: Json) -> Json:
    return {"name": name, "in": "path", "required": True, "schema": schema}


def _about(surface: Surface) -> Json:
    return {
        "operationId": f"{surface.kind}.{surface.name}",
        "description": surface.description,
        "tags": [surface.package.id],
    }


def _rebased(schema: Any, base: str) -> Any:
    """A copy whose references to its own `$defs` point into the document's components."""
    if isinstance(schema, list):
        return [_rebased(item, base) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    copy = {key: _rebased(value, base) for key, value in schema.items()}
    if isinstance(copy.get("$ref"), str):
        copy["$ref"] = copy["$ref"].replace("#/$defs/", base)
    return copy
