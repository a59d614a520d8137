"""A call's progress, as server-sent events."""

import asyncio
import math
from collections import deque
from collections.abc import Coroutine
from typing import Any

from starlette.types import Send

from tollbar.doors.mcp.messages import Id, Json, encode
from tollbar.doors.mcp.replies import Reply, send_part, send_reply, send_start

BUFFERED_REPORTS = 64
MESSAGE_CHARACTERS = 1000
_HEADERS = ((b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no"))


class ProgressStream:
    """Opens at the first report, so that a refusal before it keeps its HTTP status."""

    def __init__(self, token: Id) -> None:
        self._token = token
        self._reports: deque[Json] = deque(maxlen=BUFFERED_REPORTS)
        self._furthest = -math.inf
        self._news = asyncio.Event()

    def report(self, done: float, total: float | None, message: str | None) -> None:
        """Drops the oldest report when the client lags, and any that the protocol forbids."""
        if (progress := _number(done)) is None or progress <= self._furthest:
            return
        self._furthest = progress
        report: Json = {"progressToken": self._token, "progress": progress}
        if (end := _number(total)) is not None:
            report["total"] = end
        if message:
            report["message"] = message[:MESSAGE_CHARACTERS].encode(errors="replace").decode()
        self._reports.append(report)
        self._news.set()

    async def send(self, send: Send, work: Coroutine[Any, Any, Reply]) -> None:
        answer = asyncio.create_task(work)
        answer.add_done_callback(lambda _: self._news.set())
        try:
            await self._news.wait()
            if not self._reports:
                return await send_reply(send, answer.result())
            await send_start(send, 200, list(_HEADERS))
            while not answer.done():
                self._news.clear()
                if self._reports:
                    await send_part(send, _event(self._next()))
                else:
                    await self._news.wait()
            # A handler that timed out may still be reporting.
            rest = [self._next() for _ in range(len(self._reports))]
            events = b"".join(map(_event, [*rest, answer.result().body]))
            return await send_part(send, events, last=True)
        finally:
            # This ends only the waiting. The call belongs to the host, and runs to its end.
            answer.cancel()

    def _next(self) -> bytes:
        report = self._reports.popleft()
        return encode({"jsonrpc": "2.0", "method": "notifications/progress", "params": report})


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    return value if type(value) is int else number


def _event(message: bytes) -> bytes:
    # A result may hold JSON that its tool laid out itself, and a line break would end the field.
    return b"event: message\ndata: " + message.translate(None, b"\r\n") + b"\n\n"
