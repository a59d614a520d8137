"""A call is charged if it may have run, and only then."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.extensions.mounts.http_stub import JSON, HttpStub, rpc
from tests.extensions.mounts.test_calls import seen
from tests.helpers import mcp
from tests.helpers.processes import wait_for
from tests.helpers.shop import call

EVENTS = {"Content-Type": "text/event-stream"}
CUT = r'{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"%s"}]}}'
CUT_TEXTS = [(r"\ud83d\ude00 \\ud83d \ud83d", "😀 \\ud83d \ufffd"), ("a\xff", "a\ufffd")]


def spend(running):
    return running.admin.episodes.get("work").spend


def statuses(running):
    return sorted(each.status for each in running.admin.receipts.list().receipts)


@pytest.mark.parametrize("streams", [False, True])
def test_a_call_is_one_request_on_a_connection_that_stays_open(start, far, streams):
    far.streams = streams
    owner = start(config=far.config()).acting_as()
    for number in range(12):
        assert seen(owner, n=number) == {"n": number}
    assert far.of("ping") == []
    assert len({each["port"] for each in far.of("tools/call")}) <= 3


def test_a_connection_stays_open_over_an_agents_pauses(start, far, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("httpcore2._async.http11.time", clock)
    owner = start(config=far.config()).acting_as()
    for _ in range(6):
        seen(owner)
        clock.now += 120
    assert len({each["port"] for each in far.of("tools/call")}) <= 3


@pytest.mark.parametrize("status", [400, 404])
def test_a_lost_session_costs_a_new_one_and_one_charge(start, far, status):
    running = start(config=far.config())
    owner, far.unknown_session = running.acting_as(), status
    seen(owner)
    far.sessions.clear()
    assert (seen(owner, n=1), far.ran, spend(running)) == ({"n": 1}, 2, 2)


def test_a_400_within_a_good_session_is_the_servers_answer(start, far):
    owner = start(config=far.config()).acting_as()
    seen(owner)
    sessions = set(far.sessions)
    far.next = [(400, JSON, rpc(id=None, error={"code": -32602, "message": "Not so."}))]
    assert "Not so." in call(owner, "s_go").text
    assert (far.sessions, len(far.of("tools/call"))) == (sessions, 2)


def test_a_call_is_sent_again_only_once(start, far):
    running = start(config=far.config())
    far.next = [(404, {}, "")] * 3
    assert call(running.acting_as(), "s_go").status_code == 503
    assert (len(far.of("tools/call")), spend(running)) == (2, 0)


@pytest.mark.parametrize("body", ["", rpc(id=None, error={"code": -32000, "message": "No."})])
@pytest.mark.parametrize(("status", "told"), [(401, 403), (403, 403), (429, 429)])
def test_a_refusal_is_refunded_and_says_when_to_try_again(start, far, status, told, body):
    owner = start(config=far.config()).acting_as("owner", "*=*:1")
    far.next = [(status, JSON | {"Retry-After": "7"}, body)]
    refused = call(owner, "s_go", "t")
    assert (refused.status_code, refused.headers["Retry-After"]) == (told, "7")
    assert f"HTTP {status}" in refused.text
    assert (call(owner, "s_go", "t").status_code, far.ran) == (200, 1)


@pytest.mark.parametrize(
    "answer",
    [
        (200, {"Content-Type": "text/html"}, "<p>Hello"),
        (200, JSON, '{"jsonrpc":"2.0","id":ID,"result":null}'),
        (200, EVENTS, ""),
        (202, {}, ""),
        (303, {"Location": "/elsewhere"}, ""),
        (502, {}, "Bad gateway"),
    ],
)
def test_an_answer_that_is_none_is_indeterminate_and_never_repeated(start, far, answer):
    running = start(config=far.config())
    owner, far.next = running.acting_as(), [answer]
    assert call(owner, "s_go").status_code == 503
    assert (statuses(running), spend(running), len(far.of("tools/call"))) == (
        ["indeterminate"],
        1,
        1,
    )
    assert seen(owner) == {}


def test_the_first_call_after_an_outage_runs(start, far):
    running = start(config=far.config())
    owner = running.acting_as()
    seen(owner)
    far.stop()
    assert [
        call(each, "s_go").status_code for each in (owner, running.acting_as(user="b")) * 3
    ] == [503] * 6
    again = HttpStub(far.server_port)
    assert (seen(owner), seen(running.acting_as(user="b")), spend(running)) == ({}, {}, 3)
    again.stop()


@pytest.mark.parametrize(("text", "read"), CUT_TEXTS)
def test_half_a_character_costs_only_that_character(start, stub, far, text, read):
    owner = start(config={"servers": {"a": stub.table(), "b": {"url": far.url}}}).acting_as()
    far.next = [(200, JSON, CUT % text), (200, EVENTS, f"data: {CUT % text}\r\n\r\n")]
    for name in ("a_go", "b_go", "b_go"):
        result = mcp.call(owner, name, {"do": "write", "line": CUT % text})
        assert result["content"][0]["text"] == read


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc": "2.0", "id": ID, "result": null}',
        '{"result":{"content":[{"id":0}],},"jsonrpc":"2.0","id":ID}',
        '{"id":"ID","jsonrpc":"2.0","error":"No."}',
    ],
)
def test_an_unreadable_answer_fails_its_call_at_once(start, stub, line):
    owner = start(config=stub.config()).acting_as()
    pid = seen(owner)["pid"]
    assert call(owner, "s_go", do="write", line=line).status_code == 503
    assert seen(owner)["pid"] == pid


def test_a_huge_result_or_a_failed_listing_loses_no_other_call(start, stub):
    running = start(config=stub.config(instance="project"))
    ann, bob = (running.acting_as(user=user) for user in ("ann", "bob"))
    pid = seen(ann)["pid"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, ann, "s_go", "t", do="hang")
        wait_for(lambda: len(stub.calls) == 2)
        assert "result-bytes" in call(bob, "s_go", size=17_000_000).text
        stub.answer({"resources/list": {"result": None}, "tools/list": {"result": None}})
        seen(bob, do="notify")
        assert (seen(bob)["pid"], waiting.done()) == (pid, False)
        ann.post("/v1/cancel", json={"invocationId": "a2a:work:t"}).raise_for_status()


def test_calls_that_a_stopped_process_never_took_are_free(start, stub):
    running = start(config=stub.config() | {"limits": {"server-call-seconds": 4}})
    owner = running.acting_as()
    pid = seen(owner)["pid"]
    os.kill(pid, signal.SIGSTOP)
    assert call(owner, "s_go", value="x" * 300_000).status_code == 504
    with ThreadPoolExecutor(11) as pool:
        small = list(pool.map(lambda _: call(owner, "s_peek").status_code, range(11)))
    os.kill(pid, signal.SIGCONT)
    assert (small, spend(running)) == ([503] * 11, 2)
    assert (seen(owner)["pid"], stub.calls) == (pid, ["go"] * 3)


def test_a_call_that_is_stopped_before_it_is_sent_is_free(start, stub):
    running = start(config=stub.config())
    owner = running.acting_as()
    os.kill(pid := seen(owner)["pid"], signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        pool.submit(call, owner, "s_go", value="x" * 300_000)
        wait_for(lambda: spend(running) == 2)
        waiting = pool.submit(call, owner, "s_peek", "t")
        wait_for(lambda: spend(running) == 3)
        owner.post("/v1/cancel", json={"invocationId": "a2a:work:t"}).raise_for_status()
        assert waiting.result().json()["error"]["class"] == "Cancelled"
        os.kill(pid, signal.SIGCONT)
    assert (seen(owner)["pid"], stub.calls, spend(running)) == (pid, ["go"] * 3, 3)


def test_a_flood_of_output_is_mostly_left_out_of_the_log(start, stub, caplog):
    caplog.set_level("INFO")
    assert seen(start(config=stub.config()).acting_as(), do="flood")["name"] == "go"
    assert 100_000 < len(caplog.text) < 2_000_000


@pytest.mark.anyio
async def test_a_question_on_a_calls_own_stream_reaches_its_client(start, far):
    from mcp.types import ElicitResult

    async def answer(context, params):
        return ElicitResult(action="accept", content={})

    running = start(config=far.config(instance="project"))
    async with mcp.connect(running.url, running.token(), elicitation_callback=answer) as client:
        result = await client.call_tool("s_go", {"ask": True})
    assert result.structured_content["action"] == "accept"
    assert seen(running.acting_as(), ask=True) == {"action": "cancel"}
