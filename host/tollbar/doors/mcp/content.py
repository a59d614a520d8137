"""A handler's result as MCP's content blocks."""

import msgspec

from tollbar.calls import Outcome
from tollbar.doors.mcp.messages import Json


def blocks_of(outcome: Outcome) -> list[Json]:
    """The blocks that the handler returned, or else its result as one text."""
    if not outcome.blocks:
        return [text_block(text_of(outcome.result))]
    blocks: list[Json] = msgspec.json.decode(outcome.result)
    return [_embedded(block) if block["type"] == "resource" else block for block in blocks]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def text_of(result: bytes) -> str:
    """A string as itself, which reads better than its JSON. All else as JSON."""
    return msgspec.json.decode(result, type=str) if result.startswith(b'"') else result.decode()


def _embedded(block: Json) -> Json:
    return {"type": block.pop("type"), "resource": block}
