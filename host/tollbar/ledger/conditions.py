"""What a policy leaves for the ledger to check, because only a transaction can tell."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from tollbar.store.base import Connection
from tollbar.store.receipts import Receipt
from tollbar_sdk.errors import TollbarError


class Charging(Struct, frozen=True):
    """A call that is within its budgets, in the transaction that holds its episode's lock."""

    db: Connection
    now: float
    receipt: Receipt
    judged: Sequence[Receipt]
    """The calls before it in this transaction, which the store does not hold yet."""
    answers: dict[Hashable, Any]
    """For conditions to keep what they have read, so that the transaction's calls share a query."""


class Condition(Protocol):
    def refusal(self, charging: Charging) -> TollbarError | None:
        """An error denies the call. This runs in the ledger's thread, and holds up every charge."""

    def undo(self, db: Connection, receipt: Receipt) -> None:
        """Give back what the call used up, since it was charged and never ran."""
