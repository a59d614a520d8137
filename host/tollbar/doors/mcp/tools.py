"""`tools/list` and `tools/call`."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import structs

from tollbar.calls import Origin, Outcome
from tollbar.doors.jsonrpc import Json, encode
from tollbar.doors.mcp import tool_search
from tollbar.doors.mcp.content import tool_result
from tollbar.doors.mcp.elicitation import Elicitation, Retry
from tollbar.doors.mcp.messages import Request, present, when_gone
from tollbar.doors.mcp.param_headers import ParamHeader, check_param_header, param_headers_of
from tollbar.doors.mcp.tasks import summary
from tollbar.doors.searching import Searching
from tollbar.doors.services import Services
from tollbar.errors import (
    InvalidArguments,
    NotFound,
    SecretRequired,
    TaskConflict,
    TaskIndeterminate,
    TaskRunning,
)
from tollbar.gate import Caller
from tollbar.gate.filters import shown_schema
from tollbar.packages.surfaces import Tool, Widget

TASK_SECONDS = 2
"""A call that takes longer becomes a task, for a client that takes tasks."""
_FOR_THE_MODEL = (InvalidArguments, SecretRequired, TaskConflict, TaskIndeterminate, TaskRunning)
"""Clients show a model a result, but often not a protocol error."""


class ToolCall(Retry):
    name: str
    arguments: Any = None


class Tools:
    def __init__(self, services: Services, elicitation: Elicitation) -> None:
        self._elicitation = elicitation
        self._gate = services.gate
        self._calls = services.calls
        self._configs = services.calls.registry.configs
        self._searching = Searching(services)
        self._encoded: WeakKeyDictionary[Tool, bytes] = WeakKeyDictionary()
        self._headers: WeakKeyDictionary[Tool, tuple[ParamHeader, ...]] = WeakKeyDictionary()

    def entries(self, caller: Caller, only: Iterable[Tool] | None = None) -> Iterator[bytes]:
        widgets = {widget.name: widget.uri for widget in self._gate.list(caller, Widget)}
        for tool in self._gate.list(caller, Tool) if only is None else only:
            schema = shown_schema(caller, tool, self._configs)
            if schema is not tool.output_schema:
                entry = encode(_described(tool, schema))
            elif not (entry := self._encoded.get(tool, b"")):
                entry = self._encoded[tool] = encode(_described(tool, schema))
            if meta := _meta(tool, widgets.get(tool.widget or "")):
                entry = b'%b,"_meta":%b}' % (entry[:-1], encode(meta))
            yield entry

    async def call(self, request: Request, call: ToolCall) -> Json:
        by_search = request.options.search and call.name in ("tools_search", "tools_call")
        try:
            if by_search and call.name == "tools_search":
                return await self._search(request.caller, call)
            if by_search:
                inner = tool_search.read(call.arguments, tool_search.Call)
                call = structs.replace(call, name=inner.name, arguments=inner.arguments)
            else:
                call = self._under_public_name(request.caller, call)
                self._check_headers(request, call)
            outcome = await self._call(request, call)
        except _FOR_THE_MODEL as error:
            outcome = Outcome("", "denied", error=error)
        except NotFound as error:
            if not by_search:
                raise
            outcome = Outcome("", "denied", error=error)
        if outcome.status == "running" and not outcome.error:
            state = await self._calls.following.look(request.caller, outcome.invocation_id)
            return {**summary(state), "resultType": "task"}
        return tool_result(outcome)

    async def _call(self, request: Request, call: ToolCall) -> Outcome:
        arguments = {} if call.arguments is None else call.arguments
        run = partial(self._elicitation.call, request, call, Tool, call.name, arguments)
        if not self._stops_on_leaving(request, call.name):
            return await run(_origin(request, None))
        gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        with when_gone(request, partial(gone.set_result, None)):
            return await run(_origin(request, gone))

    def _under_public_name(self, caller: Caller, call: ToolCall) -> ToolCall:
        name = caller.index.public_tool_name(call.name)
        # A refusal names what was called, so it must not learn the name of a hidden tool.
        if name != call.name and self._gate.get(caller, Tool, name):
            return structs.replace(call, name=name)
        return call

    async def _search(self, caller: Caller, call: ToolCall) -> Json:
        asked = tool_search.read(call.arguments, tool_search.Search)
        found: Any = await self._searching.search(caller, (Tool,), asked.query, asked.limit)
        listing = b'{"tools":[%b]}' % b",".join(self.entries(caller, found))
        return tool_result(Outcome("", "completed", listing))

    def _check_headers(self, request: Request, call: ToolCall) -> None:
        if not request.modern or request.headers is None:
            return
        # Most tools have none, and so are spared a second pass through the gate.
        named: Any = request.caller.index.named(Tool, call.name)
        if not any(map(self._headers_of, named)):
            return
        if tool := self._gate.get(request.caller, Tool, call.name):
            for header in self._headers_of(tool):
                check_param_header(header, request.headers, call.arguments)

    def _stops_on_leaving(self, request: Request, name: str) -> bool:
        """In revision 2026-07-28 a client cancels by leaving. One with a task id will be back."""
        if not (request.modern or request.gone_for_good) or request.meta.task_id is not None:
            return False
        # The call itself passes the gate. Watching a client for a hidden tool shows nothing.
        named: Any = request.caller.index.named(Tool, name)
        return any(each.cancellable for each in named)

    def _headers_of(self, tool: Tool) -> tuple[ParamHeader, ...]:
        if (headers := self._headers.get(tool)) is None:
            headers = self._headers[tool] = tuple(param_headers_of(tool.input_schema))
        return headers


def _origin(request: Request, stop: asyncio.Future[None] | None) -> Origin:
    meta, trace = request.meta, None
    if meta.traceparent:
        trace = {"traceparent": meta.traceparent, "tracestate": meta.tracestate}
    return Origin(
        "mcp",
        meta.task_id,
        request.progress,
        trace=trace,
        can_ask="f" in request.modes,
        patience=TASK_SECONDS if request.takes_tasks else None,
        hold=request.share.hold if request.share else None,
        stop=stop,
        alias=request.alias(request.id),
    )


def _described(tool: Tool, output_schema: Mapping[str, Any] | None) -> Json:
    """Without `_meta`, which differs between callers."""
    if tool.definition:
        given = {key: value for key, value in tool.definition.items() if key != "_meta"}
        return given | present(outputSchema=output_schema and _as_object(output_schema))
    return present(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        inputSchema=tool.input_schema,
        outputSchema=output_schema and _as_object(output_schema),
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
