"""Content blocks. A tool returns one, or a list of them, to send more than JSON."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Block(Struct, frozen=True, tag_field="type", rename="camel", omit_defaults=True):
    """The base of the four blocks."""


class Text(Block, frozen=True, tag="text"):
    text: str


class Image(Block, frozen=True, tag="image"):
    data: bytes
    mime_type: str


class Audio(Block, frozen=True, tag="audio"):
    data: bytes
    mime_type: str


class EmbeddedResource(Block, frozen=True, tag="resource"):
    """A document sent whole: give `text` or `blob`."""

    uri: str
    text: str | None = None
    blob: bytes | None = None
    mime_type: str | None = None

    def __post_init__(self) -> None:
        if (self.text is None) == (self.blob is None):
            raise ValueError("EmbeddedResource takes either text or blob")


class ToolResult(Struct, Generic[T], frozen=True):
    """Blocks for a model to read, together with data for a program.

    The hint `ToolResult[T]` gives the tool the output schema of `T`.
    """

    content: Any = None
    """A block, a string, or a list of them. Without it, the data is sent as text too."""
    structured_content: T | None = None
    meta: Mapping[str, Any] | None = None
    """The result's `_meta`, which only MCP carries: a widget reads it, and a model does not."""
