"""What a policy leaves for the ledger to check, because only a transaction can tell."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from tollbar.store.base import Connection
from tollbar.store.receipts import Receipt
from tollbar_sdk.errors import TollbarError


class Charging(Struct, frozen=True):
    """A call, in the transaction that holds its episode's lock."""

    db: Connection
    now: float
    receipt: Receipt
    judged: Sequence[Receipt]
    """The calls before it in this transaction, which the store does not hold yet."""
    reads: dict[Hashable, Any]
    """Where conditions keep their queries, so that the calls of a transaction share them."""


class Condition(Protocol):
    def send_queries(self, charging: Charging) -> None:
        """Those that `refusal` will need, so that they travel with the ledger's own.

        Nothing is judged yet, and the call may turn out to be a replay or over its budget.
        """

    def refusal(self, charging: Charging) -> TollbarError | None:
        """For a call within its budgets. An error denies it.

        This runs in the ledger's thread, and holds up every charge.
        """

    def undo(self, db: Connection, receipt: Receipt) -> None:
        """Give back what the call used up, since it was charged and never ran."""
