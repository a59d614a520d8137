"""A rule that applies once the episode has run a matching call."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.helpers import mcp
from tests.helpers.processes import wait_for
from tests.helpers.shop import call, error_of
from tollbar.extensions.rules import judging

WEB = {"tools": ["billing_refund"], "after": ["web_*"], "requires": "billing.large"}


def refund(client, **arguments):
    return call(client, "billing_refund", **arguments).status_code


def delegate(running, client):
    reply = client.post("/v1/sessions", json={"grants": ["*=*:9"]})
    return running.client(reply.json()["token"])


READINGS = {
    "tool": lambda running, client: call(client, "web_fetch"),
    "failure": lambda running, client: call(client, "web_fetch", fail=True),
    "nested": lambda running, client: call(client, "billing_relay", name="web_fetch"),
    "delegate": lambda running, client: call(delegate(running, client), "web_fetch"),
    "resource": lambda running, client: mcp.rpc(client, "resources/read", {"uri": "web://page"}),
    "prompt": lambda running, client: mcp.rpc(client, "prompts/get", {"name": "web_summary"}),
}


@pytest.mark.parametrize("reading", READINGS)
def test_any_way_of_reading_counts_for_its_own_episode(running, rules, member, reading):
    rules.add("web", **WEB)
    assert refund(member) == 200
    READINGS[reading](running, member)
    assert [refund(member), refund(delegate(running, member))] == [403, 403]
    assert refund(running.acting_as("member", episode="other")) == 200


def test_a_workflows_step_counts_for_its_next_step(rules, member, ran):
    rules.add("web", **WEB)
    assert "The rule web" in member.post("/v1/workflows/billing_browse", json={}).text
    assert ran == []


def test_a_call_that_was_denied_or_does_not_match_does_not_count(running, rules, member):
    rules.add("web", **WEB | {"after": ["web_fetch", "billing_relay"]})
    assert call(running.acting_as("member", "*=*:0"), "web_fetch").status_code == 403
    READINGS["resource"](running, member)
    assert [refund(member), refund(member)] == [200, 200]


def test_it_holds_for_calls_from_before_the_rule_and_after_pruning(running, rules, member):
    call(member, "web_fetch")
    running.admin.receipts.prune(before=datetime.now(UTC))
    assert not running.admin.receipts.list().receipts
    rules.add("web", **WEB)
    assert refund(member) == 403


def test_for_limits_how_far_back_it_looks(later, running, rules):
    member = running.acting_as("member", ttl=9999)
    rules.add("web", **WEB, for_seconds=60)
    call(member, "web_fetch")
    later(50)
    call(running.acting_as("member", "*=*:0"), "web_fetch")
    assert refund(member) == 403
    later(15)
    assert refund(member) == 200
    call(member, "web_fetch")
    assert refund(member) == 403


def test_a_slow_call_counts_from_its_end(later, start, shop, packages):
    running = start(shop, *packages, config={"limits": {"call-seconds": 999}})
    running.admin.rules.add("slow", **WEB | {"after": ["shop_wait"]}, for_seconds=60)
    member = running.acting_as("member")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call, member, "shop_wait")
        shop.entered.acquire()
        later(100)
        shop.release.set()
    assert refund(member) == 403


def test_with_a_condition_too_both_must_hold(running, rules, member):
    rule = WEB | {"requires": None, "approval": "billing.approve"}
    rules.add("web", **rule, when="args.amount > 100")
    assert refund(member) == 200
    call(member, "web_fetch")
    assert refund(member, amount=1) == 200
    held = call(member, "billing_refund")
    assert error_of(held) == (403, "ApprovalRequired")
    running.admin.approvals.approve(held.json()["error"]["approvalId"])
    assert [refund(member), refund(member)] == [200, 403]


def test_of_racing_calls_that_follow_each_other_only_one_runs(start, packages, running, ran):
    running.admin.rules.add("once", **WEB | {"after": ["billing_refund"]})
    token = running.token("member")
    clients = [running.client(token), start(*packages).client(token)] * 10
    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(refund, clients)) == [200, *[403] * 19]
    assert len(ran) == 1


def test_calls_that_are_charged_together_share_a_query_for_each_episode(
    running, rules, monkeypatch
):
    rules.add("web", **WEB)
    reader, other = (running.acting_as("member", episode=name) for name in ("reader", "other"))
    call(reader, "web_fetch")
    asked, ask = [], judging.last_calls
    monkeypatch.setattr(judging, "last_calls", lambda *a, **k: asked.append(a[1]) or ask(*a, **k))
    ledger = running.host._services.calls.ledger
    with ThreadPoolExecutor(7) as pool:
        # The ledger waits with a first call, so the others queue behind it.
        with running.host._store.write() as db:
            db.lock("episodes", ["other"])
            pool.submit(call, other, "billing_balance")
            wait_for(lambda: ledger._limiter.borrowed_tokens)
            statuses = pool.map(refund, [reader, other] * 3)
            wait_for(lambda: len(ledger._charges) == 6)
        assert list(statuses) == [403, 200] * 3
    assert sorted(asked) == ["other", "reader"]
