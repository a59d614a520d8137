"""What a handler returned, as JSON or as content blocks."""

from pathlib import PurePath
from typing import Any

import msgspec

from tollbar_sdk.content import Block, Text


def encode(value: Any) -> bytes:
    """JSON for what msgspec encodes, pydantic models and paths. Raises `TypeError` otherwise."""
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except RecursionError:
        raise TypeError("the value contains itself, or is nested too deeply") from None
    except (ValueError, OverflowError, msgspec.EncodeError) as error:
        raise TypeError(f"the value is not JSON: {error}") from error


def as_blocks(value: Any) -> list[Block] | None:
    """The blocks, if the value is one or a list of them. Strings among blocks become text."""
    if isinstance(value, Block):
        return [value]
    if (
        isinstance(value, list | tuple)
        and all(isinstance(item, Block | str) for item in value)
        and any(isinstance(item, Block) for item in value)
    ):
        return [Text(item) if isinstance(item, str) else item for item in value]
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(value)
    if serializer := getattr(type(value), "__pydantic_serializer__", None):
        return serializer.to_python(value, mode="json", by_alias=True)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")
