"""A press never ends a sign-in unasked, or acts as another member or in another project."""

import pytest

from tests.helpers.people import App, signed_in
from tests.helpers.processes import wait_for
from tests.workbench.test_sign_in import open_link

pytestmark = pytest.mark.heavy


@pytest.fixture
def running(running):
    running.admin.members.add("member", role="member")
    return running


@pytest.fixture
def tab(running, new_tab):
    return open_link(new_tab(), running, "owner")


@pytest.fixture
def other(running):
    running.admin.projects.create("other", owner="owner")
    return running.admin.within("other")


def use_in_second_tab(tab, link):
    second = tab.context.new_page()
    second.goto(link)
    second.get_by_role("button", name="Sign in", exact=True).click()
    return second


def test_signing_out_and_anothers_link_both_ask_first(running, tab, expect):
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.dialog).to_contain_text("you need a new link")
    tab.confirm("Cancel")
    second = use_in_second_tab(tab, running.admin.members.link("member", url=running.url))
    expect(second.get_by_role("dialog")).to_contain_text("This browser is signed in as owner")
    second.get_by_role("button", name="Cancel").click()
    expect(tab.visit("access").rows("Clients and tokens")).to_contain_text("Chrome on Linux")


def test_a_consent_page_does_not_lend_whoever_signed_in_since(running, tab, expect):
    tab.may_log("status of 409")
    tab.goto(f"{running.url}/auth/authorize?{App(running).query()}")
    allow = tab.get_by_role("button", name="Allow")
    allow.wait_for()
    second = use_in_second_tab(tab, running.admin.members.link("member", url=running.url))
    second.get_by_role("button", name="Sign out owner").click()
    second.get_by_role("heading", name="Workspace").wait_for()
    allow.click()
    expect(tab.get_by_role("alert")).to_contain_text("since been signed in as member")


def test_an_unticked_package_stays_so_in_another_project(running, other, tab, expect):
    second = use_in_second_tab(tab, other.members.link("owner", url=running.url))
    second.get_by_role("heading", name="Workspace").wait_for()
    tab.goto(f"{running.url}/auth/authorize?{App(running).query()}")
    tab.get_by_label("Notes").uncheck()
    tab.field("Project").select_option(index=1)
    expect(tab.get_by_label("Notes")).not_to_be_checked()


def test_a_link_for_another_project_never_acts_in_this_one(running, other, tab, expect):
    tab.may_log("status of 40")
    tab.goto(f"{running.url}/workbench#/access/pay/token?project=other")
    expect(tab.main).to_contain_text("This link is for the project other")
    tab.click("Sign in there")
    tab.field("Link or token").fill(other.members.link("owner", url=running.url))
    tab.keyboard.press("Enter")
    tab.get_by_role("heading", name="My access").wait_for()
    expect(tab.field("Project")).to_have_value("other")


def test_an_owners_link_lets_a_member_back_in_when_pasted_at_localhost(
    running, tab, new_tab, expect
):
    tab.visit("members").click("New link for member")
    tab.dialog.get_by_role("button", name="Make the link").click()
    link = tab.get_by_role("dialog", name="The link for member").locator("code").inner_text()
    theirs = new_tab()
    theirs.goto(f"{running.url.replace('127.0.0.1', 'localhost')}/workbench")
    theirs.field("Link or token").fill(link)
    theirs.keyboard.press("Enter")
    theirs.confirm("Clear them and sign in")
    expect(theirs.main).to_contain_text("member, priority 20")


def test_a_clients_sign_in_page_takes_a_link_and_enter_at_localhost(running, new_tab, expect):
    tab, query = new_tab(), App(running).query()
    tab.goto(f"{running.url.replace('127.0.0.1', 'localhost')}/auth/authorize?{query}")
    tab.field("Your sign-in link").fill(running.admin.members.link("member", url=running.url))
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("button", name="Allow")).to_be_visible()


def test_a_grant_that_reaches_nothing_is_pointed_out(tab, expect):
    tab.visit("access").click("New token")
    tab.field("Name").fill("Script")
    tab.field("Grants").fill("note.read=*:5 notes.read=*:5")
    tab.keyboard.press("Enter")
    warnings = tab.get_by_role("dialog", name="Your new token").locator(".notice")
    expect(warnings).to_contain_text("note.read=* reaches nothing")


def test_with_a_provider_only_an_address_can_be_invited(start, provider, sign_in, expect):
    running = start(config=provider.config({"domain": "example.com", "role": "member"}))
    tab = sign_in(running, at="members")
    tab.click("Invite")
    expect(tab.field("User")).to_have_attribute("type", "email")
    body = {"user": "kim", "role": "member"}
    refusal = running.acting_as().post("/v1/admin/invitations", json=body)
    assert "not an email address" in refusal.text


def test_a_link_with_anothers_token_asks_before_it_ends_the_sign_in(running, tab, expect):
    token = signed_in(running, "member").post("session").json()["token"]
    tab.goto(f"{running.url}/workbench#token={token}")
    expect(tab.dialog).to_contain_text("This browser is signed in as owner")
    tab.confirm("Cancel")
    tab.get_by_role("button", name="Sign out").click()
    tab.confirm("Cancel")
    second = tab.context.new_page()
    second.goto(f"{running.url}/workbench")
    expect(second.locator("main")).to_contain_text("owner, priority")


@pytest.mark.parametrize("late", ["the refusal", "the renewal"])
def test_a_change_is_not_sent_again_in_another_project(running, other, tab, expect, late):
    second = use_in_second_tab(tab, other.members.link("owner", url=running.url))
    second.get_by_role("heading", name="Workspace").wait_for()
    second.close()
    tab.may_log("status of 401")
    tab.evaluate("sessionStorage.clear()")
    tab.goto(f"{running.url}/workbench?#/packages?project=default")
    held = []
    expired = {"status": 401, "json": {"error": {"class": "SessionExpired", "message": "Over."}}}
    tab.get_by_role("button", name="Disable notes").click()
    if late == "the refusal":
        tab.route("**/packages/notes", lambda route: held.append(route), times=1)
    else:
        tab.route("**/packages/notes", lambda route: route.fulfill(**expired), times=1)
        tab.route("**/auth/session", lambda route: held.append(route), times=1)
    tab.dialog.get_by_role("button", name="Disable", exact=True).click()
    wait_for(lambda: tab.title() and held)
    tab.keyboard.press("Escape")
    tab.field("Project").select_option("other")
    expect(tab.locator("[aria-label=Project] [selected]")).to_have_text("other")
    held[0].fulfill(**expired) if late == "the refusal" else held[0].continue_()
    expect(tab.locator("#toasts")).to_contain_text("this was not done")
    assert all(each.enabled for each in other.packages.list())
    expect(tab.visit("workspace").main).to_contain_text("in the project other")


def test_a_command_that_is_shown_names_the_project(running, other, new_tab, expect):
    tab = new_tab()
    tab.goto(other.members.link("owner", url=running.url))
    tab.get_by_role("button", name="Sign in", exact=True).click()
    tab.nav.get_by_role("link", name="Packages").click()
    tab.click("Scope notes")
    expect(tab.dialog).to_contain_text("tollbar package scope notes project --project other")
