"""HTTP replies, on bare ASGI."""

from msgspec import Struct
from starlette.types import Send

JSON = (b"content-type", b"application/json")


class Reply(Struct, frozen=True):
    status: int
    body: bytes
    session: str | None = None


ACCEPTED = Reply(202, b"")


async def send_reply(send: Send, reply: Reply) -> None:
    headers = [(b"content-length", b"%d" % len(reply.body))]
    if reply.body:
        headers.append(JSON)
    if reply.session:
        headers.append((b"mcp-session-id", reply.session.encode()))
    if reply.status in (429, 503):
        headers.append((b"retry-after", b"1"))
    await send_start(send, reply.status, headers)
    await send_part(send, reply.body, last=True)


async def send_start(send: Send, status: int, headers: list[tuple[bytes, bytes]]) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})


async def send_part(send: Send, body: bytes, *, last: bool = False) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": not last})
