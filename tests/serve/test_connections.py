"""Slow, stalled and odd clients, as raw sockets on a server of the test's own."""

import json
import select
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import httpx
import pytest

from tests.helpers import mcp
from tests.helpers.lab import call, lab
from tests.helpers.processes import wait_for

MIB = 1024 * 1024
HEALTH = b"GET /v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n"
BIG = 12 * MIB
"""More than the system's socket buffers take."""
CANCELLABLE = """
@tool(requires=["lab.use"], cancellable=True)
async def wait(name: str) -> str:
    Path(f"waits-{name}").touch()
    try:
        while not Path(f"release-{name}").exists():
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        Path(f"cancelled-{name}").touch()
        raise
    return "waited"
"""
REPLIES = """
import sys
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

async def silent():
    await asyncio.sleep(600)

async def fails():
    raise RuntimeError

async def exits():
    sys.exit(1)

async def cancelled():
    raise asyncio.CancelledError

async def lingers():
    try:
        await asyncio.sleep(600)
    finally:
        await asyncio.sleep(600)

@route("GET", "/sized", timeout=600)
async def sized(work: str):
    async def chunks():
        yield await globals()[work]()
    return StreamingResponse(chunks(), headers={"content-length": "1"})

@route("GET", "/after")
async def after(work: str):
    return Response("sent", background=BackgroundTask(globals()[work]))
"""


def serving(folder, limits):
    with lab(
        folder, config=f"[limits]\nresult-bytes = {2 * BIG}\n{limits}", more=CANCELLABLE
    ) as served:
        served.secret = served.token()
        yield served
        assert served.stop() == 0
        assert "Traceback" not in served.log


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    limits = "header-seconds = 0.4\nbody-seconds = 0.6\nreply-seconds = 0.6\nidle-seconds = 0.8"
    yield from serving(tmp_path_factory.mktemp("hasty"), limits)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = f"connections = 6\nbuffered-bytes = {MIB}\nreply-seconds = 600\nbody-seconds = 600"
    yield from serving(tmp_path_factory.mktemp("small"), limits)


@pytest.fixture(scope="module")
def replying(tmp_path_factory):
    config = "[limits]\nstop-seconds = 0.2\nidle-seconds = 600"
    with lab(tmp_path_factory.mktemp("replying"), config=config, more=REPLIES) as served:
        served.secret = served.token()
        yield served


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(served, data=b""):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
            client.settimeout(20)
            client.connect(("127.0.0.1", httpx.URL(served.url).port))
            client.sendall(data)
            return client

        yield connect


def post(served, tool, body=b"{}", length=None):
    return (
        f"POST /v1/tools/lab_{tool} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {served.secret}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {length or len(body)}\r\n\r\n"
    ).encode() + body


def get(served, path):
    return (
        f"GET /packages/lab/{path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {served.secret}\r\n\r\n"
    ).encode()


def reply(client):
    response = HTTPResponse(client)
    response.begin()
    return response.status, response.read().decode()


def rest(client):
    """How many bytes come before the server hangs up."""
    count = 0
    with suppress(ConnectionError):
        while data := client.recv(MIB):
            count += len(data)
    return count


def trickle(client):
    for _ in range(200):
        if select.select([client], [], [], 0.05)[0]:
            return
        client.sendall(b" ")
    raise AssertionError("The server is still waiting.")


def test_headers_that_trickle_in_are_refused_by_the_limit_s_name(hasty, connect):
    client = connect(hasty, b"GET /v1/health HTTP/1.1\r\nX-Slow: a")
    trickle(client)
    status, text = reply(client)
    assert status == 408
    assert "header-seconds (0.4)" in json.loads(text)["error"]["message"]


def test_a_body_that_trickles_in_is_refused_by_the_limit_s_name(hasty, connect):
    client = connect(hasty, post(hasty, "run", b"{", length=5000))
    trickle(client)
    status, text = reply(client)
    assert (status, "body-seconds (0.6)" in text) == (408, True)
    assert rest(client) == 0


@pytest.mark.parametrize("first", [b"", HEALTH])
def test_a_silent_connection_is_closed(hasty, connect, first):
    assert bool(rest(connect(hasty, first))) == bool(first)


def test_a_reply_that_is_never_read_is_dropped(hasty, connect):
    client = connect(hasty, post(hasty, "fill", b'{"size": %d}' % BIG))
    wait_for(lambda: "reply-seconds (0.6)" in hasty.log)
    assert rest(client) < BIG


def test_a_call_may_outlast_every_deadline_of_its_client(hasty, connect):
    client = connect(hasty, post(hasty, "hold", b'{"name": "long"}'))
    assert not select.select([client], [], [], 1.3)[0]
    (hasty.folder / "release").touch()
    assert reply(client)[0] == 200


def test_one_connection_serves_more_than_a_thousand_requests_sent_ahead(small, connect):
    client = connect(small, HEALTH * 1100 + HEALTH.replace(b"Host", b"Connection: close\r\nHost"))
    with client.makefile("rb") as stream:
        assert stream.read().count(b"HTTP/1.1 200") == 1101


def test_a_large_body_and_a_large_reply_pass_whole(small):
    with small.client(small.secret) as client:
        text = "0123456789" * 300_000
        assert call(client, "run", text=text).json()["result"] == text
        assert len(call(client, "fill", size=BIG).json()["result"]) == BIG


def test_a_client_that_sends_all_before_it_reads_still_gets_an_early_refusal(small, connect):
    status, text = reply(connect(small, post(small, "run", b" " * BIG)))
    assert (status, "body-bytes" in text) == (413, True)


def test_a_refusal_that_leaves_many_chunks_unread_frees_its_connection(hasty, connect):
    head = b"POST /v1/tools/x HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    client = connect(hasty, head + b"1\r\nx\r\n" * 50)
    response = HTTPResponse(client)
    response.begin()
    assert (response.status, response.getheader("connection")) == (401, "close")
    response.read()
    assert rest(client) == 0


@pytest.mark.parametrize(
    "headers",
    [
        b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk",
        b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13",
    ],
)
def test_an_offer_to_upgrade_is_answered_in_http_1(hasty, connect, headers):
    client = connect(hasty, HEALTH[:-2] + headers + b"\r\n\r\n")
    assert reply(client)[0] == 200
    client.sendall(HEALTH)
    assert reply(client)[0] == 200


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "speaks HTTP/1.1"),
        (b"\x16\x03\x01\x02\x00\x01", 400, "not valid HTTP"),
        (HEALTH[:-2] + b"X: " + b"a" * 40_000 + b"\r\n\r\n", 431, "header-bytes (32768)"),
        (b"GET /" + b"a" * MIB, 431, "header-bytes (32768)"),
        (HEALTH[:-2] + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "not both"),
        (HEALTH[:-2] + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "not valid HTTP"),
    ],
    ids=["http2", "tls", "long header", "endless url", "two lengths", "bad chunk"],
)
def test_what_is_no_acceptable_request_gets_a_reason(hasty, connect, data, status, words):
    client = connect(hasty, data)
    answer = reply(client)
    assert (answer[0], words in answer[1]) == (status, True)
    assert rest(client) == 0


def test_stalled_connections_give_way_to_a_prompt_client(small, connect):
    stalled = [connect(small, b"GET /v1/he") for _ in range(12)]
    assert reply(connect(small, HEALTH))[0] == 200
    gone, _, _ = select.select(stalled, [], [], 0)
    assert gone == stalled[:7]


def test_a_newcomer_is_refused_when_every_connection_has_a_call_running(small, connect):
    busy = [connect(small, post(small, "hold", b'{"name": "%d"}' % n)) for n in range(6)]
    wait_for(lambda: len(list(small.folder.glob("began-*"))) == 6)
    status, text = reply(connect(small, HEALTH))
    (small.folder / "release").touch()
    assert (status, "connections (6)" in text) == (503, True)
    assert [reply(client)[0] for client in busy] == [200] * 6


def test_the_oldest_stalled_body_gives_way_when_memory_runs_short(small, connect):
    body = b'{"text": "%s"}' % (b"x" * (MIB * 3 // 4))
    stalled = connect(small, post(small, "run", body)[:-1])
    assert reply(connect(small, HEALTH))[0] == 200
    later = connect(small, post(small, "run", body)[:-1])
    status, text = reply(stalled)
    assert (status, f"buffered-bytes ({MIB})" in text) == (503, True)
    later.sendall(body[-1:])
    assert reply(later)[0] == 200


def test_unread_replies_give_way_when_memory_runs_short(small, connect):
    clients = [connect(small, post(small, "fill", b'{"size": %d}' % BIG)) for _ in range(3)]
    wait_for(lambda: small.log.count("dropped. The host is at the limit buffered-bytes") == 2)
    for client in clients:
        client.close()


def test_stalled_clients_do_not_keep_the_host_from_stopping(tmp_path, connect):
    config = f"[limits]\nstop-seconds = 0.2\nresult-bytes = {2 * BIG}\nreply-seconds = 600"
    with lab(tmp_path, config=config + "\nbody-seconds = 600\nheader-seconds = 600") as served:
        served.secret = served.token()
        connect(served, b"GET /v1/he")
        connect(served, post(served, "run", b"{", length=5000))
        assert connect(served, post(served, "fill", b'{"size": %d}' % BIG)).recv(1)
        assert served.stop() == 0
        assert "Traceback" not in served.log


def test_a_request_s_clean_up_does_not_keep_the_host_from_stopping(tmp_path, connect):
    with lab(tmp_path, config="[limits]\nstop-seconds = 0.2", more=REPLIES) as served:
        served.secret = served.token()
        assert reply(connect(served, get(served, "after?work=lingers"))) == (200, "sent")
        assert served.stop() == 0


@pytest.mark.parametrize("work", ["exits", "cancelled"])
def test_a_response_that_exits_or_is_cancelled_ends_its_connection_alone(replying, connect, work):
    client = connect(replying, get(replying, f"after?work={work}"))
    assert (reply(client), rest(client)) == ((200, "sent"), 0)
    assert reply(connect(replying, HEALTH))[0] == 200


@pytest.mark.parametrize("work", ["silent", "fails"])
def test_a_stream_that_has_a_length_opens_before_its_first_chunk(replying, connect, work):
    head = connect(replying, get(replying, f"sized?work={work}")).recv(MIB)
    assert head.startswith(b"HTTP/1.1 200") and b"content-length: 1\r\n" in head


def test_a_body_that_its_client_cuts_short_is_a_bad_request(small, connect):
    client = connect(small, post(small, "run", b"{", length=2))
    client.shutdown(socket.SHUT_WR)
    status, text = reply(client)
    assert (status, "before its body was whole" in text) == (400, True)


def test_a_client_that_expects_it_is_told_to_send_its_body(small, connect):
    head = post(small, "run", b"", length=13).replace(b"Host", b"Expect: 100-continue\r\nHost")
    client = connect(small, head)
    assert client.recv(1000).startswith(b"HTTP/1.1 100 ")
    client.sendall(b'{"text": "a"}')
    status, text = reply(client)
    assert (status, json.loads(text)["result"]) == (200, "a")


def test_every_way_to_frame_a_request_can_follow_every_other(small, connect):
    plain = post(small, "run", b'{"text": "a"}')
    chunked = plain.replace(b"Content-Length: 13", b"Transfer-Encoding: chunked")
    ways = [
        plain,
        chunked.replace(b'{"text": "a"}', b'1\r\n{\r\nc\r\n"text": "a"}\r\n0\r\n\r\n'),
        plain.replace(b"POST", b"post").replace(b"\r\n", b"\n"),
        plain.replace(b"Host", b"Connection: Upgrade\r\nUpgrade: h2c\r\nHost"),
    ]
    pairs = b"".join(first + second for first in ways for second in ways)
    client = connect(small, pairs + plain.replace(b"HTTP/1.1", b"HTTP/1.0"))
    with client.makefile("rb") as stream:
        assert stream.read().count(b'"result":"a"') == 2 * len(ways) ** 2 + 1


def test_nothing_runs_after_a_request_with_two_lengths(small, connect):
    head = HEALTH[:-2] + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n"
    with connect(small, head + b"0\r\n\r\n" + HEALTH).makefile("rb") as stream:
        answers = stream.read()
    assert (answers.count(b"HTTP/1.1 "), b"not both" in answers) == (1, True)


def test_stray_bytes_after_the_last_request_do_not_refuse_it(small, connect):
    request = post(small, "run", b'{"text": "a"}').replace(b"HTTP/1.1", b"HTTP/1.0")
    assert reply(connect(small, request + b"\r\n"))[0] == 200


def test_a_client_that_half_closes_gets_every_reply(small, connect):
    client = connect(small, HEALTH + post(small, "fill", b'{"size": %d}' % BIG))
    client.shutdown(socket.SHUT_WR)
    with client.makefile("rb") as stream:
        answers = stream.read()
    assert (answers.count(b"HTTP/1.1 "), answers.count(b"HTTP/1.1 200")) == (2, 2)
    assert b"x" * BIG in answers


def cancellable_call(served, name):
    meta = {
        "io.modelcontextprotocol/protocolVersion": mcp.MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "lab_wait", "arguments": {"name": name}, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = f"MCP-Protocol-Version: {mcp.MODERN}\r\nMcp-Method: tools/call\r\nMcp-Name: lab_wait"
    request = post(served, "wait", json.dumps(message).encode())
    return request.replace(b"/v1/tools/lab_wait HTTP/1.1", b"/mcp HTTP/1.1\r\n" + headers.encode())


def test_hanging_up_cancels_a_call_and_half_closing_does_not(small, connect):
    stays, leaves = (connect(small, cancellable_call(small, name)) for name in ("stays", "leaves"))
    stays.shutdown(socket.SHUT_WR)
    wait_for(lambda: len(list(small.folder.glob("waits-*"))) == 2)
    leaves.close()
    wait_for((small.folder / "cancelled-leaves").exists)
    (small.folder / "release-stays").touch()
    status, text = reply(stays)
    assert (status, json.loads(text)["result"]["content"][0]["text"]) == (200, "waited")
    assert rest(stays) == 0
