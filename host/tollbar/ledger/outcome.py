"""How a call ended, and the form in which that is kept for a replay."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from tollbar import errors
from tollbar.errors import TollbarError
from tollbar.store.receipts import Answer, Receipt, Status


class Outcome(Struct, frozen=True):
    invocation_id: str
    status: Status
    result: bytes = b"null"
    """As JSON."""
    blocks: bool = False
    """Whether the result is a list of the SDK's content blocks."""
    error: TollbarError | None = None
    value: Any = None
    """What is not JSON and is never kept: a route's own response, or a resource's bytes."""


def keep(outcome: Outcome) -> str:
    kept = Answer(Raw(outcome.result), outcome.blocks, str(outcome.error or ""))
    return msgspec.json.encode(kept).decode()


def recall(receipt: Receipt) -> Outcome:
    """The outcome of a receipt that has an answer."""
    kept = msgspec.json.decode(receipt.answer or "", type=Answer)
    error = getattr(errors, receipt.error)(kept.message) if receipt.error else None
    return Outcome(receipt.id, receipt.status, bytes(kept.result), kept.blocks, error)
