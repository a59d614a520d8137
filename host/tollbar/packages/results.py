"""An author's values as JSON."""

from collections import deque
from pathlib import PurePath
from typing import Any

import msgspec


def encode(value: Any) -> bytes:
    """JSON for what msgspec encodes, pydantic models and paths. Raises `TypeError` otherwise."""
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except RecursionError:
        raise TypeError("the value contains itself, or is nested too deeply") from None
    except (ValueError, OverflowError, msgspec.EncodeError) as error:
        raise TypeError(f"the value is not JSON: {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, deque):
        return list(value)
    if serializer := getattr(type(value), "__pydantic_serializer__", None):
        return serializer.to_python(value, mode="json", by_alias=True)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")
