import time
from datetime import UTC, datetime

import pytest

from tests.helpers.people import signed_in
from tests.helpers.shop import call
from tollbar.extensions.rules import dry_run

LARGE = {"tools": ["billing_refund"], "when": "args.amount > 100", "approval": "billing.large"}
AFTER = {"tools": ["billing_refund"], "after": ["web_*"], "approval": "billing.large"}
DAY = 86_400


@pytest.fixture
def running(start, packages, monkeypatch):
    monkeypatch.setattr(dry_run, "PAGE", 2)
    return start(*packages, config={"record-arguments": ["billing_*"]})


def counts(report):
    return report.stopped, report.judged, report.unjudged


def now():
    return datetime.fromtimestamp(time.time(), UTC)


def test_it_names_the_calls_that_the_rule_then_stops_and_changes_nothing(running, rules, member):
    amounts = [5, 500, 100, 101, 7]
    for amount in amounts:
        call(member, "billing_refund", amount=amount)
    call(member, "billing_balance")
    trail = running.admin.audit.list().entries
    report = rules.dry_run("large", **LARGE)
    assert (rules.list(), running.admin.audit.list().entries) == ([], trail)
    assert counts(report) == (2, 5, 0)
    assert [(each.user, each.arguments) for each in report.calls] == [
        ("member", '{"amount":101.0,"note":""}'),
        ("member", '{"amount":500.0,"note":""}'),
    ]
    assert counts(limited := rules.dry_run("large", limit=1, **LARGE)) == (2, 5, 0)
    assert limited.calls == report.calls[:1]
    rules.add("large", **LARGE)
    assert [n for n in amounts if call(member, "billing_refund", amount=n).is_error] == [500, 101]


def test_it_counts_what_it_cannot_judge_and_says_why(start, packages, rules, member):
    call(start(*packages).acting_as("member"), "billing_refund")
    call(member, "billing_refund", note="x" * 20_000)
    assert counts(report := rules.dry_run("large", **LARGE)) == (1, 1, 1)
    assert report.unjudged_because == {"their arguments were not recorded": 1}
    assert counts(rules.dry_run("notes", **LARGE | {"when": "args.note == ''"})) == (0, 0, 2)
    assert counts(rules.dry_run("users", **LARGE | {"when": "user == 'member'"})) == (2, 2, 0)


def test_a_caller_who_holds_the_feature_is_not_stopped(running, rules, member):
    narrow = running.acting_as("manager", "billing.use=*:9", user="narrow")
    for client in (member, running.acting_as("manager"), narrow):
        call(client, "billing_refund")
    report = rules.dry_run("large", tools=["billing_refund"], requires="billing.large")
    assert [each.user for each in report.calls] == ["narrow", "member"]
    running.admin.members.remove("narrow")
    assert counts(rules.dry_run("x", tools=["billing_*"], requires="billing.large")) == (1, 2, 1)


def test_after_looks_at_what_each_episode_had_run_by_then(later, running, rules):
    one, other = (running.acting_as("member", episode=id, ttl=30 * DAY) for id in ("one", "other"))
    call(one, "billing_refund", amount=1)
    call(one, "web_fetch")
    call(one, "billing_refund", amount=2)
    call(other, "billing_refund", amount=3)
    assert counts(rules.dry_run("web", **AFTER)) == (1, 3, 0)
    later(8 * DAY)
    running.admin.receipts.prune(before=now())
    call(one, "billing_refund", amount=4)
    assert counts(rules.dry_run("web", **AFTER)) == (1, 1, 0)
    assert counts(rules.dry_run("web", for_seconds=3600, **AFTER)) == (0, 1, 0)
    whole = rules.dry_run("web", since=datetime(2020, 1, 1), **AFTER)
    assert whole.unjudged_because == {"their receipts were pruned": 3}


def test_it_covers_every_project_unless_one_is_named(running, rules, member):
    running.admin.projects.create("second", owner="owner")
    call(member, "billing_refund")
    call(running.acting_as("member", project="second"), "billing_refund")
    assert [each.project for each in rules.dry_run("x", **LARGE).calls] == ["second", "default"]
    assert counts(running.admin.within("second").rules.dry_run("x", **LARGE)) == (1, 1, 0)


def test_over_http_it_tells_nothing_of_arguments_that_the_reader_may_not_see(running, member):
    call(member, "billing_refund")

    def tried(role):
        client = signed_in(running, role).workbench()
        return client.post("/v1/admin/dry-runs", json={"name": "large", **LARGE})

    assert tried("owner").json()["calls"][0]["user"] == "member"
    hidden = tried("admin").json()
    assert (hidden["calls"], hidden["judged"], hidden["unjudged"]) == ([], 0, 1)
    running.admin.roles.edit("admin", revoke=["project.audit"])
    assert tried("admin").status_code == 403
