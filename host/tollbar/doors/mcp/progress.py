"""Sends what a call reports of its progress, without ever making the call wait."""

import math
from collections import deque
from typing import Self

from tollbar.doors.jsonrpc import Id, Json, outgoing
from tollbar.doors.mcp.messages import SendMessage
from tollbar.packages.json_values import finite
from tollbar.support.tasks import TaskSet

BUFFERED_REPORTS = 64
MESSAGE_CHARACTERS = 1000


class Reports:
    """When its block ends, every report that was kept has been sent."""

    def __init__(self, token: Id, send: SendMessage) -> None:
        self._token = token
        self._send = send
        self._unsent: deque[Json] = deque(maxlen=BUFFERED_REPORTS)
        self._furthest = -math.inf
        self._tasks = TaskSet()
        self._sending = self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._closed = True
        with self._tasks:
            if isinstance(error, Exception | None):
                await self._tasks.all_ended()

    def add(self, done: float, total: float | None, message: str | None) -> None:
        """Drops the oldest report when the client lags, and any that the protocol forbids."""
        progress = finite(done)
        # A handler that timed out may still be reporting.
        if self._closed or progress is None or progress <= self._furthest:
            return
        self._furthest = progress
        report: Json = {"progressToken": self._token, "progress": progress}
        if (end := finite(total)) is not None:
            report["total"] = end
        if message:
            report["message"] = message[:MESSAGE_CHARACTERS].encode(errors="replace").decode()
        self._unsent.append(report)
        if not self._sending:
            self._sending = True
            self._tasks.start(self._send_all)

    async def _send_all(self) -> None:
        while self._unsent:
            await self._send(outgoing("notifications/progress", self._unsent.popleft()))
        self._sending = False
