"""The inbox: a press decides only the call that was read, and each card says how it stands."""

import pytest

from tests.helpers.bank import bank
from tests.helpers.shop import call
from tests.workbench.test_sign_in import open_link

pytestmark = pytest.mark.heavy


@pytest.fixture
def running(start, tmp_path):
    running = start(bank(tmp_path))
    for role in ("member", "manager"):
        running.admin.members.add(role, role=role)
    return running


@pytest.fixture
def agent(running):
    return running.acting_as("member")


def ask(agent, amount=1):
    return call(agent, "pay_send", amount=amount).json()["error"]


@pytest.fixture
def tab(running, new_tab):
    return open_link(new_tab(viewport={"width": 1280, "height": 1400}), running, "manager")


@pytest.mark.parametrize("hand", ["mouse", "keyboard"])
def test_a_second_press_approves_nothing_more(running, agent, tab, expect, hand):
    ids = [ask(agent, amount)["approvalId"] for amount in (1, 2, 3)]
    cards = tab.visit("approvals").main.get_by_role("listitem")
    places = [each.bounding_box() for each in cards.all()]
    button = cards.first.get_by_role("button", name="Approve")
    button.focus()
    box = button.bounding_box()
    for _ in range(2):
        if hand == "mouse":
            tab.mouse.click(box["x"] + 9, box["y"] + 9)
        else:
            tab.keyboard.press("Enter")
        expect(cards.first).to_contain_text("It runs once")
    assert [each.bounding_box() for each in cards.all()] == places
    statuses = [running.admin.approvals.get(id).status for id in ids]
    assert statuses == ["approved", "pending", "pending"]


def test_a_withdrawn_approval_lets_nothing_run(agent, tab, expect):
    first = ask(agent)
    tab.visit("approvals").click("Approve")
    tab.click("Withdraw")
    expect(tab.main).to_contain_text("The approval was withdrawn")
    assert ask(agent)["approvalId"] != first["approvalId"]


def test_an_open_inbox_follows_what_happens_elsewhere(running, agent, tab, expect):
    tab.may_log("409")
    expect(tab.visit("approvals").main).to_contain_text("Nothing waits")
    id = ask(agent)["approvalId"]
    tab.click("Deny")
    running.admin.approvals.approve(id, by="owner")
    tab.confirm("Deny")
    expect(tab.main).to_contain_text("Approved by owner. It runs once")
    assert call(agent, "pay_send", amount=1).status_code == 200
    expect(tab.main).to_contain_text("it has run")
    expect(tab.get_by_text("Nothing waits")).to_be_hidden()
    assert tab.main.get_by_role("button", name="Withdraw").count() == 0


def test_a_call_whose_token_was_revoked_says_so(running, agent, tab, expect):
    url = ask(agent)["url"]
    running.admin.sessions.revoke(agent.get("/v1/session").json()["credentialId"])
    tab.goto(url)
    expect(tab.main).to_contain_text("The session that asked has ended")


def test_someone_who_is_barred_is_told_why(running, tab, new_tab, expect):
    running.admin.approvals.require("pay_send", feature="pay.approve", self_approval=False)
    url = ask(running.acting_as("manager"))["url"]
    tab.goto(url)
    expect(tab.main).to_contain_text("A rule bars self-approval")
    tab.visit("members").click("Invite")
    tab.field("User").fill("friend")
    tab.field("Role").select_option("manager")
    tab.dialog.get_by_role("button", name="Create invitation").click()
    link = tab.get_by_role("dialog", name="The link for friend").locator("code").inner_text()
    friend = new_tab()
    friend.may_log("403")
    friend.goto(link)
    friend.get_by_role("button", name="Sign in", exact=True).click()
    friend.get_by_role("heading", name="Workspace").wait_for()
    friend.goto(url)
    expect(friend.main).to_contain_text("manager let you in by a link")


def test_an_inbox_that_cannot_be_updated_says_so(agent, tab, expect):
    tab.may_log("ERR_FAILED")
    ask(agent)
    tab.visit("approvals").route("**/v1/approvals", lambda route: route.abort())
    tab.come_back()
    expect(tab.get_by_role("alert")).to_contain_text("may be out of date")
    expect(tab.nav.locator(".badge:visible")).to_have_text("1")
    tab.unroute("**/v1/approvals")
    tab.come_back()
    expect(tab.get_by_role("alert")).to_have_count(0)
