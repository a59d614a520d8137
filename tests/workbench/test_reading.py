"""What an admin reads is true, whole and in sight. The admin holds no package's features."""

import sqlite3

import pytest

from tests.helpers.processes import wait_for
from tests.helpers.servers import Stub, tool
from tests.helpers.shop import call
from tests.workbench.test_sign_in import open_link

pytestmark = pytest.mark.heavy


@pytest.fixture
def tab(running, new_tab):
    for role in ("admin", "member"):
        running.admin.members.add(role, role=role)
    return open_link(new_tab(viewport={"width": 1280, "height": 800}), running, "admin")


def test_unused_tools_are_the_projects_and_a_rows_receipts_export(running, tab, expect):
    call(running.acting_as("member"), "notes_add", text="Milk")
    call(running.acting_as("viewer"), "notes_list")
    unused = tab.visit("usage").get_by_role("table", name="Unused tools")
    expect(unused).to_contain_text("notes_delete")
    expect(unused).not_to_contain_text("notes_add")
    tab.click("Last week")
    expect(tab.main).to_contain_text("No calls in this period")
    tab.click("7 days")
    tab.rows("Usage").get_by_role("link", name="member").click()
    with tab.expect_download() as download:
        tab.click("Export these receipts")
    _, row = download.value.path().read_text().splitlines()
    assert "notes_add" in row


def test_explain_says_whom_a_fix_reaches_and_offers_the_narrow_one(running, tab, expect):
    running.admin.packages.restrict("notes", "project.audit")
    tab.visit("explain?who=user:member&surface=notes_add").click("Lift the restriction on notes")
    expect(tab.dialog).to_contain_text("affects everyone in the project")
    tab.confirm("Cancel")
    tab.click("Grant project.audit to member alone")
    tab.confirm("Make the change")
    assert call(running.acting_as("member"), "notes_list").status_code == 200
    assert call(running.acting_as("member", user="peer"), "notes_list").status_code == 404


def test_a_log_object_that_was_changed_in_the_store_is_marked(running, db, tab, expect):
    objects = [{"name": name, "payload": name} for name in ("kept", "größe")]
    body = {"observedHead": None, "objects": objects}
    running.acting_as("member").post("/v1/commit", json=body)
    with sqlite3.connect(db) as store:
        store.execute("UPDATE log_objects SET payload = '0' WHERE payload = '\"kept\"'")
    store.close()
    tab.visit("episodes?id=work&tab=log")
    tab.rows("Log").get_by_role("button").click()
    for name, warnings in (("kept", 1), ("größe", 0)):
        item = tab.dialog.get_by_role("listitem").filter(has_text=name)
        item.locator("summary").click()
        item.locator("pre").wait_for()
        expect(item.get_by_role("alert")).to_have_count(warnings)


def test_explain_leads_to_a_servers_marked_difference(start, tmp_path, new_tab, expect):
    stub = Stub(tmp_path)
    running = start(config=stub.config())
    running.admin.members.add("admin", role="admin")
    stub.offer(tool("go") | {"description": "go far."}, tool("new"))
    owner = running.acting_as()
    call(owner, "s_go", do="notify")
    wait_for(lambda: owner.get("/v1/admin/servers").json()[0]["changes"])
    tab = open_link(new_tab(), running, "admin")
    tab.may_log("status of 404")
    tab.visit("explain?who=user:owner&surface=s_new").click("Review the changes")
    expect(tab.dialog.locator("ins").first).to_have_text("far")
    expect(tab.dialog.get_by_text("would gain")).to_be_in_viewport()


def test_controls_and_new_columns_are_in_sight_at_1280(running, tab, new_tab, expect):
    member = open_link(new_tab(), running, "member").visit("access")
    member.click("New token")
    member.field("Name").fill("x" * 80)
    member.keyboard.press("Enter")
    member.get_by_role("dialog", name="Your new token").wait_for()
    tab.visit("members").click("Clients of member")
    expect(tab.get_by_role("button", name="Revoke xxx")).to_be_in_viewport(ratio=1)
    assert tab.dialog.locator("td").evaluate_all(
        "all => all.every(it => it.scrollWidth <= it.clientWidth)"
    )
    for number in range(8):
        running.admin.roles.create(f"role-{number}", priority=25)
    tab.visit("roles").click("New role")
    tab.field("Name").fill("newest")
    tab.field("Priority").fill("90")
    tab.confirm("Create role")
    expect(tab.get_by_role("columnheader", name="newest")).to_be_in_viewport(ratio=0.9)


def test_a_spent_budget_says_when_it_starts_again(running, sign_in, expect):
    tab = sign_in(running, "member", "*=*:1/month")
    call(running.client(tab.token), "notes_list")
    tab.come_back()
    expect(tab.locator(".budget")).to_contain_text("Starts again in")


def test_a_period_that_is_cut_short_says_so(tab, expect):
    tab.visit("usage?days=chosen&first=2024-01-01&last=2024-12-31")
    expect(tab.locator(".notice")).to_have_count(0)
    tab.field("From, in UTC").fill("2020-01-01")
    expect(tab.locator(".notice")).to_contain_text("cover only 2024-01-01 to 2024-12-31")
