"""Deadlines that are seldom reached, on one timer. A timer for each would slow every call."""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from math import inf

Ring = Callable[[], None]


class Deadlines:
    def __init__(self) -> None:
        self._pending: dict[Ring, tuple[float, Context]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._next = inf

    def set(self, ring: Ring, when: float) -> None:
        """Call `ring`, in this context, once the loop's time has reached `when`."""
        self._pending[ring] = when, copy_context()
        if when < self._next:
            self._wake_at(when)

    def clear(self, ring: Ring) -> None:
        self._pending.pop(ring, None)

    def _wake_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next = when
        self._timer = asyncio.get_running_loop().call_at(when, self._wake, context=Context())

    def _wake(self) -> None:
        # A loop may run a timer a clock's tick early.
        now, self._next = max(asyncio.get_running_loop().time(), self._next), inf
        try:
            for ring in [ring for ring, (when, _) in self._pending.items() if when <= now]:
                if due := self._pending.pop(ring, None):
                    due[1].run(ring)
        finally:
            if self._pending:
                self._wake_at(min(when for when, _ in self._pending.values()))
