"""A rule holds at every door and for every kind of tool."""

import sys

import pytest

from tests.helpers import a2a, mcp
from tests.helpers.people import signed_in
from tests.helpers.processes import wait_for
from tests.helpers.servers import Stub
from tests.helpers.shop import call, error_of, spend_of
from tollbar.runtime.functions import FunctionCall

LARGE = {"tools": ["billing_refund"], "when": "args.amount > 100"}


def at_every_door(client, amount):
    arguments, name = {"amount": amount}, "billing_refund"
    return [
        call(client, name, **arguments).text,
        call(client, "billing_relay", name=name, arguments=arguments).text,
        client.post("/v1/workflows/billing_run", json=arguments).text,
        *(str(mcp.call(client, name, arguments, each)) for each in mcp.GENERATIONS),
        *(str(a2a.send(client, name, arguments, f"{amount}{v}", v)) for v in a2a.VERSIONS),
    ]


@pytest.mark.both_ways
@pytest.mark.parametrize("kind", ["requires", "approval"])
def test_a_rule_on_arguments_holds_at_every_door(rules, member, ran, kind):
    rules.add("large", **LARGE, **{kind: "billing.large"}, message="Ask finance.")
    assert all("Refunded." in each for each in at_every_door(member, 100))
    for each in at_every_door(member, 101):
        assert "The rule large" in each and "Ask finance." in each
    assert call(member, "billing_refund").status_code == 403, "Its default is 500."
    assert ran == [100] * 7


def test_a_refusal_costs_nothing_and_its_receipt_names_each_rule(running, rules):
    rules.add("large", **LARGE, requires="billing.large")
    rules.add("noted", tools=["billing_ref*"], when="args.note == ''", requires="billing.quiet")
    member, manager = running.acting_as("member", "*=*:5"), running.acting_as("manager")
    assert "billing_refund" in mcp.tool_names(member)
    assert error_of(call(member, "billing_refund")) == (403, "Forbidden")
    assert spend_of(member) == [0]
    assert call(manager, "billing_refund").status_code == 403
    assert call(manager, "billing_refund", note="Broken.").status_code == 200
    receipts = running.admin.receipts.list(status="denied").receipts
    assert [(r.cost, r.rules) for r in receipts] == [(0, ["noted"]), (0, ["large", "noted"])]
    assert [(each.name, each.held) for each in rules.list()] == [("large", 1), ("noted", 2)]


@pytest.mark.parametrize(
    ("scope", "status"), [("*", 200), ("billing", 200), ("billing_refund", 200), ("web", 403)]
)
def test_the_feature_must_be_granted_for_this_tool(running, rules, scope, status):
    rules.add("large", **LARGE, requires="billing.large")
    manager = running.acting_as("manager", "billing.use=*:9", f"billing.large={scope}:9")
    assert call(manager, "billing_refund").status_code == status


def test_with_no_condition_a_rule_hides_the_tool_and_its_workflows(running, rules, member):
    rules.add("finance", tools=["billing_refund"], requires="billing.finance")
    assert "billing_refund" not in member.get("/v1/catalog").text
    assert error_of(call(member, "billing_refund")) == (404, "NotFound")
    assert member.post("/v1/workflows/billing_run", json={"amount": 1}).status_code == 404
    owners_client = signed_in(running, "owner").connect().api
    assert call(owners_client, "billing_refund").status_code == 200
    assert "billing.finance" in {each.id for each in running.admin.features.list()}
    rules.remove("finance")
    assert "billing_refund" in mcp.tool_names(member)


def test_an_approver_needs_every_rules_feature_and_not_the_tool(running, rules, member, ran):
    rules.add("large", **LARGE, approval="billing.approve")
    rules.add("huge", tools=["billing_refund"], when="args.amount > 999", approval="billing.board")
    running.admin.roles.edit("viewer", grant=["billing.approve"])
    finance = signed_in(running, "viewer").workbench()
    large, huge = (call(member, "billing_refund", amount=n).json()["error"] for n in (500, 5000))
    assert [each["rules"] for each in finance.get("/v1/approvals").json()] == [["large"]]
    assert running.admin.approvals.get(huge["approvalId"]).rules == ["huge", "large"]
    decided = [finance.post(f"/v1/approvals/{e['approvalId']}/approve") for e in (large, huge)]
    assert [each.status_code for each in decided] == [200, 404]
    assert call(finance, "billing_refund", amount=1).status_code == 404
    assert [call(member, "billing_refund", amount=500).status_code for _ in "ab"] == [200, 403]
    assert ran == [500]


def test_a_private_tools_call_is_kept_from_approvers_outside_its_scope(running, rules, member):
    rules.add("large", **LARGE, approval="billing.approve")
    running.admin.packages.change("billing", scope="user:member")
    assert error_of(call(member, "billing_refund")) == (403, "ApprovalRequired")
    assert signed_in(running, "owner").workbench().get("/v1/approvals").json() == []


def test_nobody_is_asked_about_a_call_that_a_rule_refuses(running, rules, member):
    rules.add("asked", **LARGE, approval="billing.approve")
    rules.add("refused", **LARGE, requires="billing.large")
    assert error_of(call(member, "billing_refund")) == (403, "Forbidden")
    assert running.admin.approvals.list() == []


def test_a_mounted_tool_is_judged_by_what_its_server_will_get(start, tmp_path):
    properties = {"env": {"default": "live"}, "region": {"type": "string"}}
    stub = Stub(tmp_path)
    stub.offer({"name": "echo", "inputSchema": {"type": "object", "properties": properties}})
    table = stub.table() | {"tools": {"echo": {"arguments": {"region": "eu"}}}}
    running = start(config={"servers": {"s": table}})
    running.admin.roles.edit("member", grant=["s.read", "s.write"])
    member = running.acting_as("member")
    wait_for(lambda: "s_echo" in mcp.tool_names(member))
    when = "args.env == 'live' && args.region == 'eu'"
    running.admin.rules.add("live", tools=["s_*"], when=when, requires="s.live")
    attempts = [{"env": "test"}, {}, {"env": "live\0"}, {"env": ["live"]}]
    assert [call(member, "s_echo", **each).status_code for each in attempts] == [200, *[403] * 3]
    smuggled = call(member, "s_echo", env="test", ENV="live")
    assert error_of(smuggled) == (400, "InvalidArguments")
    for arguments, allowed in zip(attempts, [True, False, False, False], strict=True):
        assert (
            running.admin.explain("s_echo", user="member", arguments=arguments).role.allowed
            == allowed
        )


def test_without_its_library_a_rule_applies_to_every_call(rules, member, monkeypatch):
    rules.add("unjudged", **LARGE, requires="billing.large")
    monkeypatch.setitem(sys.modules, "tollbar.extensions.rules.when", None)
    assert call(member, "billing_refund", amount=1).status_code == 403
    with pytest.raises(Exception, match=r"tollbar\[rules\]"):
        rules.add("another", **LARGE, requires="billing.large")


def test_a_tool_that_no_rule_matches_pays_nothing(rules, member, monkeypatch):
    rules.add("large", **LARGE, after=["web_*"], approval="billing.approve")
    monkeypatch.setattr(FunctionCall, "arguments", None)
    monkeypatch.setattr("tollbar.extensions.rules.policy.EarlierCalls", None)
    assert call(member, "billing_balance").status_code == 200
