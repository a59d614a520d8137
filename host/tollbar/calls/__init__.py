"""Admits, charges, runs and records calls."""

from tollbar.calls.calls import Calls
from tollbar.calls.invocation import Origin
from tollbar.ledger.outcome import Outcome

__all__ = ["Calls", "Origin", "Outcome"]
