"""What each session's requests hold of the host, so that no token can starve the others."""

from collections.abc import Callable
from functools import partial
from typing import Self, TypeVar

import anyio
from anyio import to_thread
from starlette.types import Scope

from tollbar.doors.memory_budget import Share
from tollbar.errors import TooManyRequests
from tollbar.support.fair_share import FairShare

T = TypeVar("T")

RESERVATION = "tollbar.reservation"
OTHER_REQUESTS = 64
"""Allowed beyond calls-in-flight, so that a busy session can still look at its calls."""
READERS = 4
"""Fewer than the store's connections, which leaves some for calls."""


class Reservation:
    """What one request holds until it ends: a place in its session's count, and memory."""

    __slots__ = ("leave", "root_credential", "share")

    def __init__(self, scope: Scope) -> None:
        scope[RESERVATION] = self
        self.root_credential = ""
        self.share: Share | None = None
        self.leave: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.share:
            self.share.release()
        if self.leave:
            self.leave()


class Occupancy:
    def __init__(self, calls_in_flight: int) -> None:
        self._limit = calls_in_flight
        self._requests: dict[str, int] = {}
        self._readers = FairShare(READERS, most=READERS // 2)
        self._threads = anyio.CapacityLimiter(READERS)

    def enter(self, scope: Scope, root_credential: str) -> None:
        if (count := self._requests.get(root_credential, 0)) >= self._limit + OTHER_REQUESTS:
            raise TooManyRequests(
                f"This session has {OTHER_REQUESTS} more requests open than the limit "
                f"calls-in-flight ({self._limit}): wait for some to finish."
            )
        self._requests[root_credential] = count + 1
        reservation: Reservation = scope[RESERVATION]
        reservation.root_credential = root_credential
        reservation.leave = partial(self._leave, root_credential)

    def _leave(self, root_credential: str) -> None:
        self._requests[root_credential] -= 1
        if not self._requests[root_credential]:
            del self._requests[root_credential]

    async def in_thread(self, root_credential: str, work: Callable[[], T]) -> T:
        """For a request that is no call. Calls never wait for these threads."""
        await self._readers.take(root_credential)
        try:
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            self._readers.give_back(root_credential)


def share_of(scope: Scope) -> Share | None:
    """For work that outlives its request, and so must hold the body's share for longer."""
    share: Share | None = scope[RESERVATION].share
    return share
