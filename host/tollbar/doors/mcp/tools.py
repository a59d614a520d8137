"""`tools/list` and `tools/call`."""

from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Raw, Struct

from tollbar.calls import Origin, Outcome
from tollbar.doors.mcp.content import blocks_of, given
from tollbar.doors.mcp.messages import Json, Request, encode, present
from tollbar.doors.mcp.param_headers import ParamHeader, check_param_header, param_headers_of
from tollbar.doors.services import Services
from tollbar.errors import (
    InvalidArguments,
    TaskConflict,
    TaskIndeterminate,
    TaskRunning,
)
from tollbar.gate import Caller
from tollbar.packages.content import text_block
from tollbar.packages.surfaces import Tool, Widget

INVOCATION_KEY = "tollbar/invocationId"
ERROR_KEY = "tollbar/errorClass"


class ToolCall(Struct):
    name: str
    arguments: Any = None


class Tools:
    def __init__(self, services: Services) -> None:
        self._gate = services.gate
        self._calls = services.calls
        self._encoded: WeakKeyDictionary[Tool, bytes] = WeakKeyDictionary()
        self._headers: WeakKeyDictionary[Tool, tuple[ParamHeader, ...]] = WeakKeyDictionary()

    def entries(self, caller: Caller) -> Iterator[bytes]:
        widgets = {widget.name: widget.uri for widget in self._gate.list(caller, Widget)}
        for tool in self._gate.list(caller, Tool):
            if (entry := self._encoded.get(tool)) is None:
                entry = self._encoded[tool] = encode(_described(tool))
            if meta := _meta(tool, widgets.get(tool.widget or "")):
                entry = b'%b,"_meta":%b}' % (entry[:-1], encode(meta))
            yield entry

    async def call(self, request: Request, call: ToolCall) -> Json:
        if request.modern:
            self._check_headers(request, call)
        meta, trace = request.meta, None
        if meta.traceparent:
            trace = {"traceparent": meta.traceparent, "tracestate": meta.tracestate}
        origin = Origin("mcp", meta.task_id, request.progress, trace=trace)
        arguments = {} if call.arguments is None else call.arguments
        try:
            outcome = await self._calls.call(request.caller, Tool, call.name, arguments, origin)
        except (InvalidArguments, TaskConflict, TaskIndeterminate, TaskRunning) as error:
            # Clients show a model a result, but often not a protocol error.
            meta_of_error = {ERROR_KEY: type(error).__name__}
            return {"content": [text_block(str(error))], "isError": True, "_meta": meta_of_error}
        return _result(outcome)

    def _check_headers(self, request: Request, call: ToolCall) -> None:
        tool = self._gate.find(request.caller, Tool, call.name)
        if (headers := self._headers.get(tool)) is None:
            headers = self._headers[tool] = tuple(param_headers_of(tool.input_schema))
        for header in headers:
            check_param_header(header, request.headers, call.arguments)


def _result(outcome: Outcome) -> Json:
    result = given(outcome)
    meta = result.pop("_meta", {}) | {INVOCATION_KEY: outcome.invocation_id}
    if "content" not in result:
        result["content"] = blocks_of(outcome)
    result |= {"isError": outcome.error is not None, "_meta": meta}
    if outcome.error:
        meta[ERROR_KEY] = type(outcome.error).__name__
    elif not outcome.blocks:
        value = Raw(outcome.result)
        is_object = outcome.result.startswith(b"{")
        result["structuredContent"] = value if is_object else {"result": value}
    return result


def _described(tool: Tool) -> Json:
    """Without `_meta`, which differs between callers."""
    if tool.definition:
        return {key: value for key, value in tool.definition.items() if key != "_meta"}
    return present(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        inputSchema=tool.input_schema,
        outputSchema=tool.output_schema and _as_object(tool.output_schema),
        # Revision 2025-03-26 looks for the title here.
        annotations={**present(title=tool.title), **tool.annotations},
    )


def _meta(tool: Tool, widget_uri: str | None) -> Json:
    meta = dict((tool.definition or {}).get("_meta") or {})
    if tool.visibility is not None:
        meta["ui"] = {**meta.get("ui", {}), "visibility": tool.visibility}
    if widget_uri:
        meta["ui"] = {**meta.get("ui", {}), "resourceUri": widget_uri}
    return meta


def _as_object(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    if schema.get("type") == "object":
        return schema
    result = dict(schema)
    definitions = {"$defs": result.pop("$defs")} if "$defs" in result else {}
    wrapper = {"type": "object", "properties": {"result": result}, "required": ["result"]}
    return wrapper | definitions
