"""Content blocks. A tool returns one, or a list of them, to send more than JSON."""

from msgspec import Struct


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
