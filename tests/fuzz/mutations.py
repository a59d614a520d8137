"""Ways to spoil a valid request a little, so that it gets past the first check."""

import base64
import copy
import re
from dataclasses import replace

from hypothesis import strategies as st

from tests.fuzz.wire import as_json, nested
from tollbar.doors.mcp.revisions import SUPPORTED


def _cursor(text):
    return base64.urlsafe_b64encode(text).decode().rstrip("=")


NUMBERS = [
    *(0, -1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 10**400),
    *(-0.0, 0.5, 1.0, 5e-324, 1e18, 1.7e308),
    *(b"1e999", b"-1E-999", b"NaN", b"9" * 5000),
]
DATES = [
    *("0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00", "0001-01-01T00:00:00Z"),
    *("9999-12-31T23:59:59.999999-23:59", "9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59"),
    *("1969-12-31T23:59:60Z", "P999999999999D"),
]
TEXTS = [
    *("", " ", "\0", "a\0b", "\ud800", "\U0010ffff", "\u202e", "\r\nx: y", "\x1b[2J", "²", "٣"),
    *("é" * 200, "\U0001f600" * 255, "x" * 5000, "9" * 5000, "a/" * 1000, "(" * 500, "{a,b}" * 40),
    *(".", "..", "../x", "/", "\\", "%", "%00", "%ff", "_'\"", "*", "[", "[z-a]", "a{9999999999}"),
    *("{0}", "${steps.9}", "//[", "nan", "sNaN", "1e999", "null", "user:\0", "agent:x", "a:b:\0"),
    *("*=*:" + "9" * 30, "*=\0:1", "*=*:²", "sha256:" + "0" * 64, b'"\xff"', b"%ff%00"),
    *map(_cursor, (b'[1e308,"x"]', b'[5e-324,"\\u0000"]', b'[0,"\xff"]', nested(2000))),
]
DEPTHS = (60, 250, 257, 900, 960, 975, 990, 5000)
STRUCTURES = [
    *(None, True, [], {}, [None], {"": {}}, {"\0": 1}, b'{"a":1,"a":2}', '{"a": [1]}'),
    *(nested(depth) for depth in DEPTHS),
    *(nested(depth).decode() for depth in DEPTHS),
    nested(960, b'{"a":', b"}"),
]
ODD = [*NUMBERS, *DATES, *TEXTS, *STRUCTURES]
HEADERS = {
    "Accept": ["", "text/event-stream", "*/*;q=x"],
    "A2A-Version": ["1.0", "0.3", "1.0.99", "٣.٣", "1.0, 0.3"],
    "Authorization": [None, "Bearer", "Bearer " + "0" * 64, "Basic AA==", "bearer  ="],
    "Content-Encoding": ["gzip"],
    "Content-Type": ["application/json; charset=utf-16", "multipart/form-data"],
    "Cookie": ['=;;="\\777'],
    "Host": [None, "[::1", "localhost:99999999", "127.0.0.1:²", "[127.0.0.1]", "[localhost", "::1"],
    "Idempotency-Key": ["first", "k" * 201],
    "If-None-Match": ["*"],
    "Mcp-Method": ["ping"],
    "Mcp-Name": ["=?base64?/w==?=", "=?base64?=", "=?base64?AA==?="],
    "MCP-Protocol-Version": [None, *SUPPORTED],
    "Origin": ["null", "http://127.0.0.1", "http://["],
    "Range": ["bytes=9-1"],
    "Traceparent": ["00-" + "f" * 32],
    "Upgrade": ["websocket", "h2c"],
}
FRAMING = [
    *(
        b"\r",
        b"\n",
        b"\r\n",
        b"\r\n\r\n",
        b"\r\n ",
        b" ",
        b"\t",
        b"\0",
        b"\xff",
        b":",
        b";a=b",
        b"#",
    ),
    *(b"-1", b"f" * 30, b"9" * 5000, b"x" * 40_000, b" * HTTP/1.0\r\n", b" HTTP/2.0\r\n\r\n"),
    *(b"\r\nContent-Length: 1", b"\r\nTransfer-Encoding: gzip", b"\r\nExpect: 100-continue"),
]
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY", "get")

texts = st.text(st.characters(), max_size=8)
values = st.sampled_from(ODD) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


def places(request):
    """The way to each value of a request, with that value."""
    yield from _below(request.body, ("body",))
    yield from _below(request.query, ("query",))
    for index in range(min(2, len(request.path) - 1), len(request.path)):
        yield ("path", index), request.path[index]


def _below(value, way):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*way, key), item
            yield from _below(item, (*way, key))


def _opened(request, way):
    """A copy of the request, and in it what holds the place."""
    request = copy.deepcopy(request)
    holder = getattr(request, way[0])
    for key in way[1:-1]:
        holder = holder[key]
    return request, holder


def put(request, way, value):
    request, holder = _opened(request, way)
    holder[way[-1]] = value
    if "Mcp-Name" in request.headers and way[2:] in (("name",), ("uri",)):
        # Or the door would stop at the header that no longer matches.
        name = str(value).encode(errors="replace")
        request.headers["Mcp-Name"] = b"=?base64?%b?=" % base64.b64encode(name)
    return request


def _replaced(draw, request):
    way, old = draw(st.sampled_from(list(places(request))))
    if isinstance(old, str) and draw(st.booleans()):
        kept = draw(st.sampled_from([old, old[: old.rfind("/") + 1]]))
        return put(request, way, kept + draw(st.sampled_from(TEXTS).map(str) | texts))
    return put(request, way, draw(values))


def _rekeyed(draw, request):
    way, _ = draw(st.sampled_from(list(places(request))))
    request, holder = _opened(request, way)
    if isinstance(holder, dict):
        value = holder.pop(way[-1])
        if draw(st.booleans()):
            holder[draw(st.sampled_from(TEXTS) | texts)] = value
    else:
        holder.append(holder[way[-1]])
    return request


def _with_header(draw, request):
    name = draw(st.sampled_from(list(HEADERS)))
    line = st.binary(max_size=8).map(lambda data: data.translate(None, b"\r\n"))
    return replace(
        request, headers=request.headers | {name: draw(st.sampled_from(HEADERS[name]) | line)}
    )


def _garbled(draw, request):
    body = as_json(request.body)
    at, text = draw(st.integers(0, len(body))), body.decode(errors="replace")
    spoilt = [body[:at], body[:at] + draw(st.binary(min_size=1, max_size=3)) + body[at:], body * 2]
    spoilt += [text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32-be")]
    return replace(request, body=draw(st.sampled_from(spoilt) | values))


def _with_method(draw, request):
    return replace(request, method=draw(st.sampled_from(METHODS)))


@st.composite
def mutated(draw, requests):
    request = requests[draw(st.integers(0, len(requests) - 1))]
    kinds = [*[_replaced] * 6, _rekeyed, _with_header, _with_header, _garbled, _with_method]
    for mutate in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=2)):
        request = mutate(draw, request)
    return request


@st.composite
def misframed(draw, request):
    """The bytes of a request, plain or chunked, with a fault in the HTTP around its content."""
    if draw(st.booleans()):
        body = as_json(request.body)
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(c), c) for c in (body[:9], body[9:]) if c)
        headers = request.headers | {"Content-Length": None, "Transfer-Encoding": "chunked"}
        request = replace(request, headers=headers, body=chunks + b"0\r\n\r\n")
    data = bytes(request)
    at = draw(st.sampled_from([found.start() for found in re.finditer(rb"[ \r\n]|^|$", data)]))
    rest = data[at + draw(st.sampled_from([0, 0, 1, 2, len(data)])) :]
    return data[:at] + draw(st.sampled_from(FRAMING) | st.binary(max_size=3)) + rest


def sweep(requests):
    """Each odd value of the right type in each place, then each odd header and method.

    A place that several requests share, such as a JSON-RPC id, is swept in the first.
    """
    seen = set()
    for request in requests:
        for way, old in places(request):
            held = None if way[0] == "path" else repr(old)
            if (place := (request.method, put(request, way, None).target, way, held)) not in seen:
                seen.add(place)
                yield from (put(request, way, value) for value in _odd_like(old, way))
    for request in {request.method: request for request in requests}.values():
        for name, odd in HEADERS.items():
            yield from (replace(request, headers=request.headers | {name: each}) for each in odd)
        yield from (replace(request, method=method) for method in METHODS)


def _odd_like(old, way):
    if isinstance(old, dict | list):
        return STRUCTURES
    if not isinstance(old, str):
        return NUMBERS
    odd = [*DATES, *TEXTS, *(NUMBERS if way[0] != "body" else ())]
    if stem := old[: old.rfind("/") + 1]:
        odd += [stem + text for text in TEXTS if isinstance(text, str)]
    return odd
