"""What a call sends before its result, as server-sent events: progress, and questions."""

import asyncio
import math
from collections import deque
from collections.abc import Coroutine
from typing import Any

from starlette.types import Send

from tollbar.doors import events
from tollbar.doors.mcp.messages import Id, Json, encode
from tollbar.doors.mcp.replies import Reply, send_part, send_reply, send_start
from tollbar.packages.results import finite

BUFFERED_REPORTS = 64
MESSAGE_CHARACTERS = 1000


class ProgressStream:
    """Opens at the first report, so that a refusal before it keeps its HTTP status."""

    def __init__(self, token: Id | None) -> None:
        self._token = token
        self._requests: deque[Json] = deque()
        self._reports: deque[Json] = deque(maxlen=BUFFERED_REPORTS)
        self._furthest = -math.inf
        self._news = asyncio.Event()

    def report(self, done: float, total: float | None, message: str | None) -> None:
        """Drops the oldest report when the client lags, and any that the protocol forbids."""
        if (progress := finite(done)) is None or progress <= self._furthest:
            return
        self._furthest = progress
        report: Json = {"progressToken": self._token, "progress": progress}
        if (end := finite(total)) is not None:
            report["total"] = end
        if message:
            report["message"] = message[:MESSAGE_CHARACTERS].encode(errors="replace").decode()
        self._reports.append(report)
        self._news.set()

    def push(self, request: Json) -> None:
        self._requests.append(request)
        self._news.set()

    async def send(self, send: Send, work: Coroutine[Any, Any, Reply]) -> None:
        answer = asyncio.create_task(work)
        answer.add_done_callback(lambda _: self._news.set())
        try:
            await self._news.wait()
            if not (self._reports or self._requests):
                return await send_reply(send, answer.result())
            await send_start(send, 200, list(events.HEADERS))
            while not answer.done():
                self._news.clear()
                if self._reports or self._requests:
                    await send_part(send, events.event(self._next()))
                    continue
                try:
                    await asyncio.wait_for(self._news.wait(), events.KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    await send_part(send, events.KEEP_ALIVE)
            # A handler that timed out may still be reporting.
            rest = [self._next() for _ in range(len(self._reports))]
            ending = b"".join(map(events.event, [*rest, answer.result().body]))
            return await send_part(send, ending, last=True)
        finally:
            # This ends only the waiting. The call belongs to the host, and runs to its end.
            answer.cancel()

    def _next(self) -> bytes:
        if not self._reports:
            return encode({"jsonrpc": "2.0", **self._requests.popleft()})
        report = self._reports.popleft()
        return encode({"jsonrpc": "2.0", "method": "notifications/progress", "params": report})
