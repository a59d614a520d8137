"""Turns what a handler returned or raised into an outcome that is safe to send."""

import logging
import traceback
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tollbar.errors import Forbidden, InternalError, TollbarError, ToolError
from tollbar.ledger.outcome import Outcome
from tollbar.packages.config import Secrets
from tollbar.packages.content import McpReply, as_prompt, as_tool_result, flat, nested
from tollbar.packages.results import encode
from tollbar.packages.surfaces import Command, Resource, Route, Surface

log = logging.getLogger("tollbar.calls")
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def returned(id: str, surface: Surface, value: Any, secrets: Secrets, limit: int) -> Outcome:
    if isinstance(value, Response) and isinstance(surface, Route):
        _scrub_response(value, secrets)
        return Outcome(id, "completed", value=value)
    if isinstance(value, bytes) and isinstance(surface, Resource):
        check_size(value, limit)
        return Outcome(id, "completed", value=secrets.scrub_bytes(value))
    reply = value if isinstance(value, McpReply) else _as_reply(surface, value)
    encoded = encode(value if reply is None else reply)
    check_size(encoded, limit)
    # A `Raw` is encoded unread. Kept for a replay, a bad one would fail the ledger's whole batch.
    _check_json(encoded.decode())
    encoded = secrets.scrub_json(encoded)
    if reply is None:
        return Outcome(id, "completed", encoded)
    return _replied(id, msgspec.json.decode(encoded, type=McpReply))


def _as_reply(surface: Surface, value: Any) -> McpReply | None:
    return as_prompt(value) if isinstance(surface, Command) else as_tool_result(value)


def _replied(id: str, reply: McpReply) -> Outcome:
    if reply.error is not None:
        error = ToolError(str(reply.error.get("message", "")))
        return Outcome(id, "failed", error=error, extra=encode(reply))
    rest = dict(reply.result or {})
    content = rest.get("content")
    if rest.pop("isError", False):
        text = "\n".join(block["text"] for block in content or () if block["type"] == "text")
        error = ToolError(text or "The tool failed, and gave no text.")
        return Outcome(id, "failed", error=error, extra=encode(McpReply(rest)))
    result = rest.pop("structuredContent", None)
    if blocks := result is None and content is not None:
        result = [flat(block) for block in rest["content"]]
        if list(map(nested, result)) == content:
            del rest["content"]
    extra = encode(McpReply(rest)) if rest else b""
    return Outcome(id, "completed", encode(result), blocks, extra=extra)


def raised(id: str, surface: Surface, error: BaseException, secrets: Secrets) -> Outcome:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    public: TollbarError
    if isinstance(error, ToolError | Forbidden):
        message = fit_to_send(error, secrets)
        public = Forbidden(message) if isinstance(error, Forbidden) else ToolError(message)
    elif isinstance(error, HTTPException) and isinstance(surface, Route):
        public = ToolError(fit_to_send(error.detail, secrets))
        public.status = error.status_code
    else:
        trace = secrets.scrub("".join(traceback.format_exception(error)).rstrip())
        log.error("%s failed in %s.\n%s", surface.name, id, trace, extra={"invocation_id": id})
        public = InternalError(f"The call failed. The host's log has the cause, under {id}.")
    return Outcome(id, "failed", error=public)


def fit_to_send(message: object, secrets: Secrets) -> str:
    """A package's words without secrets, or the lone surrogates that JSON cannot hold."""
    return secrets.scrub(str(message)).encode(errors="replace").decode()


def check_size(result: bytes, limit: int) -> None:
    if len(result) > limit:
        raise ToolError(
            f"The call ran, but its result of {len(result)} bytes is over the limit result-bytes "
            f"({limit}): ask for less at a time."
        )


def _scrub_response(response: Response, secrets: Secrets) -> None:
    response.raw_headers[:] = [(k, secrets.scrub_bytes(v)) for k, v in response.raw_headers]
    body = bytes(getattr(response, "body", b""))
    if (clean := secrets.scrub_bytes(body)) != body:
        response.body = clean
        response.headers["content-length"] = str(len(clean))
