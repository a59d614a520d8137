"""A load generator light enough to share two cores with the server. It checks every reply."""

import asyncio
import random
import re
import statistics
from itertools import count
from time import perf_counter
from typing import Literal, NamedTuple

import msgspec
import uvloop
from msgspec import Struct

from tests.support.mcp import MODERN, message

STATUS = re.compile(rb"HTTP/1\.1 200 .*?\r\ncontent-length: (\d+)\r\n", re.IGNORECASE | re.DOTALL)
OTHERS = ("files_", "skills_", "notes_")
"""Tollbar also lists the packages that are installed beside it."""
PATIENCE_SECONDS = 120
FIRST_NUMBER = 10**9
NUMBER = 1_234_567_890
"""Stands for the request's number while its bytes are prepared."""


class WrongReply(Exception):
    pass


class Text(Struct):
    text: str


class Named(Struct):
    name: str


class CallResult(Struct, rename="camel"):
    content: list[Text]
    structured_content: dict[str, str]
    is_error: Literal[False] = False


class Listing(Struct):
    tools: list[Named]


class CallReply(Struct):
    id: int
    result: CallResult


class ListReply(Struct):
    id: int
    result: Listing


def template(method, params=None, revision=MODERN):
    """A request that lacks its token, and in which every number has ten digits."""
    parts = message(method, params, revision, NUMBER)
    body = msgspec.json.encode(parts["json"])
    headers = parts["headers"] | {"Content-Type": "application/json", "Content-Length": len(body)}
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode(), body


class Work:
    """Numbered requests, which take the tokens in turn and the templates at random."""

    def __init__(self, tokens, templates):
        self._tokens = [token.encode() for token in tokens]
        self._templates = templates
        self._numbers = count(FIRST_NUMBER)
        self._choose = random.Random(0).choice

    def request(self, port):
        number = next(self._numbers)
        headers, body = self._choose(self._templates)
        return number, (
            b"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nAuthorization: Bearer %b\r\n%b\r\n%b"
            % (
                port,
                self._tokens[number % len(self._tokens)],
                headers,
                body.replace(b"%d" % NUMBER, b"%d" % number),
            )
        )


class Calling(Work):
    def __init__(self, tokens, tools, revision=MODERN):
        calls = [{"name": name, "arguments": {"text": f"call {NUMBER}"}} for name in tools]
        super().__init__(tokens, [template("tools/call", call, revision) for call in calls])

    def is_right(self, number, body):
        reply, text = msgspec.json.decode(body, type=CallReply), f"call {number}"
        result = reply.result
        return (
            reply.id == number
            and result.structured_content == {"result": text}
            and result.content == [Text(text)]
        )


class Lists(Work):
    def __init__(self, tokens, tools):
        super().__init__(tokens, [template("tools/list")])
        self._names = sorted(tools)

    def is_right(self, number, body):
        reply = msgspec.json.decode(body, type=ListReply)
        names = [tool.name for tool in reply.result.tools if not tool.name.startswith(OTHERS)]
        return reply.id == number and sorted(names) == self._names


class Timing(NamedTuple):
    seconds: float
    latencies: list[float]

    def percentile(self, rank):
        return statistics.quantiles([*self.latencies] * 2, n=100, method="inclusive")[rank - 1]


class Client(asyncio.Protocol):
    """One connection, which sends its next request as soon as it has checked a reply."""

    def __init__(self, work, port, latencies, may_send):
        self._work, self._port, self._latencies, self._may_send = work, port, latencies, may_send
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport

    def connection_lost(self, error):
        if not self.done.done():
            self.done.set_exception(WrongReply(f"The server hung up: {error}"))

    def send(self):
        if not self._may_send():
            self.done.set_result(None)
            return self._transport.close()
        self._number, request = self._work.request(self._port)
        self._buffer, self._missing, self._sent = [], None, perf_counter()
        return self._transport.write(request)

    def data_received(self, data):
        try:
            if self._missing is None:
                head, blank, data = b"".join([*self._buffer, data]).partition(b"\r\n\r\n")
                if not blank:
                    self._buffer = [head]
                    return
                if not (status := STATUS.match(head + blank)):
                    raise WrongReply(head + blank + data[:500])
                self._buffer, self._missing = [], int(status[1])
            self._buffer.append(data)
            self._missing -= len(data)
            if self._missing <= 0:
                self._latencies.append(perf_counter() - self._sent)
                self._check(b"".join(self._buffer))
                self.send()
        except WrongReply as error:
            self.done.set_exception(error)
            self._transport.abort()

    def _check(self, body):
        try:
            if not self._work.is_right(self._number, body):
                raise WrongReply(body[:500])
        except msgspec.DecodeError as error:
            raise WrongReply(f"{error}: {body[:500]}") from None


def drive(port, work, connections, *, seconds=None, requests=None):
    """Keep each connection busy, for that long or for that many requests in all."""

    async def run():
        loop, latencies, sent = asyncio.get_running_loop(), [], count()

        def may_send():
            return next(sent) < requests if requests else perf_counter() < start + seconds

        def new_client():
            return Client(work, port, latencies, may_send)

        clients = [
            (await loop.create_connection(new_client, "127.0.0.1", port))[1]
            for _ in range(connections)
        ]
        start = perf_counter()
        for client in clients:
            client.send()
        async with asyncio.timeout((seconds or requests / 100) + PATIENCE_SECONDS):
            await asyncio.gather(*(client.done for client in clients))
        return Timing(perf_counter() - start, latencies)

    return uvloop.run(run())
