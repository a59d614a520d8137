"""Requests as bytes on a socket, since an HTTP client would refuse or mend the odd ones."""

import json
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPResponse
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

HANG_SECONDS = 120
"""Long enough for a slow machine to work through a queue of large bodies."""


@dataclass
class Request:
    """Bytes, wherever they stand, are sent as they are. Text is quoted or escaped."""

    method: str
    path: list
    query: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    body: Any = b""

    @property
    def target(self):
        path = b"/" + b"/".join(map(_in_url, self.path))
        query = b"&".join(_in_url(key) + b"=" + _in_url(value) for key, value in self.query.items())
        return path + b"?" + query if query else path

    def __bytes__(self):
        body = as_json(self.body)
        framing = {"Host": "127.0.0.1", "Connection": "close", "Content-Length": len(body)}
        headers = [
            b"%b: %b" % (name.encode(), _plain(value))
            for name, value in (framing | self.headers).items()
            if value is not None
        ]
        start = b"%b %b HTTP/1.1" % (self.method.encode(), self.target)
        return b"\r\n".join([start, *headers, b"", body])


class Reply(NamedTuple):
    status: int
    headers: Any
    body: bytes

    def json(self):
        return json.loads(self.body)


def exchange(url, parts, method="POST"):
    """The reply to the bytes in `parts`. A server that keeps silent raises `TimeoutError`."""
    with _connected(url) as connection:
        # A refusal may come, and the connection end, before all is sent.
        with suppress(ConnectionError):
            for part in parts:
                connection.sendall(part)
        with HTTPResponse(connection, method=method) as response:
            response.begin()
            # A stream of notices has no end.
            streams = response.headers.get_content_type() == "text/event-stream"
            endless = streams and method.upper() == "GET"
            return Reply(response.status, response.headers, b"" if endless else response.read())


def last_words(url, data):
    """All that a server says to a client that sends `data`, then closes its sending side."""
    heard = b""
    with _connected(url) as connection, suppress(ConnectionError):
        connection.sendall(data)
        with suppress(OSError):  # The server may have hung up already.
            connection.shutdown(socket.SHUT_WR)
        while part := connection.recv(65536):
            heard += part
    return heard


def _connected(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), HANG_SECONDS)


def as_json(value):
    if isinstance(value, bytes):
        return value
    if isinstance(value, list):
        return b"[%b]" % b",".join(map(as_json, value))
    if isinstance(value, dict):
        return b"{%b}" % b",".join(as_json(k) + b":" + as_json(v) for k, v in value.items())
    return json.dumps(value).encode()


def nested(depth, opening=b"[", closing=b"]"):
    return opening * depth + b"0" + closing * depth


def _plain(value):
    return value.encode(errors="surrogatepass") if isinstance(value, str) else as_json(value)


def _in_url(value):
    return value if isinstance(value, bytes) else quote(_plain(value), safe="").encode()
