"""Pages of rows, newest first, that stay in step while rows are added."""

import base64

import msgspec

from tollbar.errors import InvalidRequest
from tollbar.store.base import Where

LARGEST_PAGE = 1000


def check_limit(limit: int, name: str = "limit") -> None:
    if not 0 < limit <= LARGEST_PAGE:
        raise InvalidRequest(f"`{name}` is a whole number from 1 to {LARGEST_PAGE}.")


def cursor_at(time: float, id: str) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode((time, id))).decode().rstrip("=")


def past(where: Where, column: str, cursor: str | None) -> Where:
    """Keep the rows that come after the cursor, in the order `column DESC, id DESC`."""
    if cursor is None:
        return where
    try:
        text = base64.urlsafe_b64decode(cursor + "==")
        time, id = msgspec.json.decode(text, type=tuple[float, str])
        if not id.isprintable():
            raise ValueError(id)
    except (ValueError, msgspec.DecodeError):
        raise InvalidRequest("`cursor` must be the `next` of an earlier page.") from None
    return where.also(f"{column} <= ? AND ({column} < ? OR id < ?)", time, time, id)
