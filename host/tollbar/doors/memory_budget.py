"""The memory for bodies that have arrived and are being worked on."""

import asyncio
import gc

from starlette.types import Scope

from tollbar.errors import Unavailable

LIGHT_BYTES = 4096
"""A body this small is never weighed, so it never waits."""
SHARE = "tollbar.share"


class MemoryBudget:
    """Heavy bodies take turns, or a few hundred within `body-bytes` would exhaust the host."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._taken = 0
        self._waiting = 0
        self._uncollected = 0
        self._freed = asyncio.Event()

    async def take(self, size: int, weight: int, deadline: float) -> "Share":
        # Any body can run alone, and leaves room for lighter ones beside it.
        weight = min(weight, self._limit * 3 // 4)
        if self._taken + weight > self._limit:
            await self._wait(size, weight, deadline)
        self._taken += weight
        return Share(self, weight)

    def give_back(self, weight: int) -> None:
        self._taken -= weight
        self._uncollected += weight
        if self._uncollected >= self._limit // 4:
            # An exception often ties its frames, and so a failed call's arguments, into a cycle.
            # Python counts containers to decide when to look for those, and a body may have few.
            self._uncollected = 0
            asyncio.get_running_loop().call_soon(gc.collect)
        self._freed.set()
        self._freed = asyncio.Event()

    async def _wait(self, size: int, weight: int, deadline: float) -> None:
        if self._waiting and self._waiting + size > self._limit // 2:
            raise self._full()
        self._waiting += size
        try:
            async with asyncio.timeout_at(deadline):
                while self._taken + weight > self._limit:
                    await self._freed.wait()
        except TimeoutError:
            raise self._full() from None
        finally:
            self._waiting -= size

    def _full(self) -> Unavailable:
        return Unavailable(
            f"The host is at the limit decoded-bytes ({self._limit}): try again shortly."
        )


class Share:
    """One body's part of the workload."""

    def __init__(self, memory_budget: MemoryBudget, weight: int) -> None:
        self._memory_budget = memory_budget
        self._weight = weight
        self._holders = 1

    def hold(self) -> None:
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._memory_budget.give_back(self._weight)


def share_of(scope: Scope) -> Share | None:
    """For work that outlives its request, and so must hold the body's share for longer."""
    shares: list[Share] = scope.get(SHARE, [])
    return shares[0] if shares else None
