"""Server-sent events, and noticing that their reader has gone."""

import asyncio
from typing import Self

from starlette.types import Receive, Send

from tollbar.support.tasks import TaskSet

HEADERS = ((b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no"))
KEEP_ALIVE = b": still here\n\n"
KEEP_ALIVE_SECONDS = 25


class EventStream:
    """A reply that begins at its first event. It is kept alive while it is entered."""

    def __init__(self, send: Send) -> None:
        self.is_open = False
        self._send = send
        self._writing = asyncio.Lock()
        self._tasks = TaskSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._tasks.cancel()

    async def send(self, message: bytes) -> None:
        await self._write(event(message))

    async def keep_alive(self) -> None:
        await self._write(KEEP_ALIVE)

    async def end(self, last: bytes = b"") -> None:
        await self._write(last and event(last), more=False)

    async def _write(self, body: bytes, *, more: bool = True) -> None:
        async with self._writing:
            if not self.is_open:
                self.is_open, headers = True, list(HEADERS)
                if more:
                    self._tasks.start(self._keep_open)
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._send({"type": "http.response.body", "body": body, "more_body": more})

    async def _keep_open(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await self.keep_alive()


def event(message: bytes) -> bytes:
    # A result may hold JSON that its tool laid out itself, and a line break would end the field.
    return b"event: message\ndata: " + message.translate(None, b"\r\n") + b"\n\n"


async def until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
