"""Server-sent events, and noticing that their reader has gone."""

from starlette.types import Receive

HEADERS = ((b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no"))
KEEP_ALIVE = b": still here\n\n"
KEEP_ALIVE_SECONDS = 25


def event(message: bytes) -> bytes:
    # A result may hold JSON that its tool laid out itself, and a line break would end the field.
    return b"event: message\ndata: " + message.translate(None, b"\r\n") + b"\n\n"


async def until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
