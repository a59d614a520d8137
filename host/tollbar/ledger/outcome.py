"""How a call ended, and the form in which that is kept for a replay."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from tollbar import errors
from tollbar.errors import TollbarError
from tollbar.packages.content import Json, McpReply, nested
from tollbar.store.receipts import Answer, Receipt, Status

_NO_EXTRA = McpReply()


class Outcome(Struct, frozen=True):
    invocation_id: str
    status: Status
    result: bytes = b"null"
    """As JSON: the structured result, or else the blocks. REST and `ctx.call` give this."""
    blocks: bool = False
    """Whether the result is a list of content blocks, each in its flat form."""
    error: TollbarError | None = None
    value: Any = None
    """What is not JSON and is never kept: a route's own response, or a resource's bytes."""
    extra: bytes = b""
    """An `McpReply` as JSON, with only the fields that `result` and `error` cannot give back."""

    def mcp(self) -> McpReply:
        return msgspec.json.decode(self.extra, type=McpReply) if self.extra else _NO_EXTRA

    def content(self) -> list[Json] | None:
        """The content blocks in MCP's form, if the handler gave any. A failure can have them."""
        content: list[Json] | None = (self.mcp().result or {}).get("content")
        if content is None and self.blocks:
            return [nested(block) for block in msgspec.json.decode(self.result)]
        return content


class Kept(Answer, omit_defaults=True):
    extra: Raw = Raw()


def keep(outcome: Outcome) -> str:
    kept = Kept(Raw(outcome.result), outcome.blocks, str(outcome.error or ""))
    if outcome.extra:
        kept.extra = Raw(outcome.extra)
    return msgspec.json.encode(kept).decode()


def recall(receipt: Receipt) -> Outcome:
    """The outcome of a receipt that has an answer."""
    kept = msgspec.json.decode(receipt.answer or "", type=Kept)
    error = getattr(errors, receipt.error)(kept.message) if receipt.error else None
    result, extra = bytes(kept.result), bytes(kept.extra)
    return Outcome(receipt.id, receipt.status, result, kept.blocks, error, extra=extra)
