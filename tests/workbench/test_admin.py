import re

import pytest

from tests.helpers.packages import make_package
from tests.helpers.processes import wait_for

pytestmark = pytest.mark.heavy


def roles(running):
    return {role.name: role for role in running.admin.roles.list()}


def members(running):
    return {member.user: member.role for member in running.admin.members.list()}


def test_an_owner_grants_an_access_feature_and_a_members_dock_gains_the_entry(
    running, sign_in, expect
):
    member, owner = sign_in(running, "member"), sign_in(running, at="roles")
    dock = member.get_by_role("list", name="Dock").get_by_role("link")
    expect(dock).to_have_text(["Notes"])
    owner.field("releases.use for member").check()
    expect(owner.get_by_text("Granted releases.use to member.")).to_be_visible()
    member.evaluate("dispatchEvent(new Event('focus'))")
    dock.get_by_text("Releases").click()
    expect(member.widget.get_by_text("No releases")).to_be_visible()
    owner.field("releases.use for member").uncheck()
    expect(owner.get_by_text("Revoked releases.use from member.")).to_be_visible()
    member.visit("catalog")
    expect(dock).to_have_text(["Notes"])


def test_features_show_their_tier_and_consumers(running, sign_in, expect):
    tab = sign_in(running, at="roles")
    expect(tab.locator("th", has_text="platform.production").locator(".badge")).to_have_text(
        "platform"
    )
    tab.field("Search features").fill("notes.write")
    expect(tab.locator("tr.group bdi")).to_have_text(["Notes"])
    tab.get_by_role("button", name="consumers").click()
    expect(tab.rows("Consumers").filter(has_text="notes_add")).to_have_count(1)


def test_a_custom_role_is_created_changed_and_deleted(running, sign_in, expect):
    tab = sign_in(running, at="roles")
    tab.may_log("status of 409")
    tab.click("New role")
    tab.field("Name").fill("viewer")
    tab.field("Priority").fill("15")
    tab.keyboard.press("Enter")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("already exists")
    tab.field("Name").fill("on/call")
    tab.confirm("Create role")
    assert roles(running)["on/call"].priority == 15
    tab.click("Edit on/call")
    tab.field("Priority").fill("40")
    tab.confirm("Save")
    expect(tab.get_by_role("columnheader").last).to_contain_text("Priority 40")
    tab.click("Edit on/call")
    tab.get_by_role("button", name="Delete role").click()
    tab.confirm("Delete")
    assert "on/call" not in roles(running)


def test_an_admin_is_offered_only_what_they_may_change_and_warned_of_the_final(
    running, sign_in, expect
):
    tab = sign_in(running, "admin", at="roles")
    expect(tab.field("files.write for viewer")).to_be_visible()
    for absent in ("files.write for owner", "* for viewer", "notes.write for viewer"):
        assert tab.field(absent).count() == 0
    tab.field("notes.write for member").click()
    tab.confirm("Cancel")
    expect(tab.field("notes.write for member")).to_be_checked()
    assert "notes.write" in roles(running)["member"].features
    tab.field("project.roles for admin").click()
    tab.confirm("Revoke")
    expect(tab.get_by_text("There is no such page")).to_be_visible()


def test_a_manager_manages_only_members_who_are_no_stronger(running, sign_in, expect):
    user = "a/b?c#d@example.com"
    running.admin.members.add(user, role="member")
    tab = sign_in(running, "manager", at="members")
    expect(
        tab.rows("Members").get_by_role("button", name=re.compile("^Change|^Remove"))
    ).to_have_count(2)
    tab.click(f"Change role of {user}")
    expect(tab.field("Role").locator("option")).to_have_text(["manager", "member", "viewer"])
    tab.field("Role").select_option("viewer")
    tab.confirm("Change role")
    assert members(running)[user] == "viewer"
    tab.click(f"Remove {user}")
    assert user in members(running)
    tab.confirm("Remove")
    expect(tab.rows("Members")).to_have_count(2)
    assert user not in members(running)


def test_an_invitation_is_made_and_withdrawn(running, sign_in, expect):
    tab = sign_in(running, "manager", at="members")
    tab.click("Invite")
    tab.field("User").fill("new@example.com")
    tab.field("Role").select_option("member")
    tab.confirm("Create invitation")
    [invitation] = running.admin.invitations.list()
    assert (invitation.user, invitation.role) == ("new@example.com", "member")
    tab.click("Withdraw new@example.com")
    tab.confirm("Withdraw")
    expect(tab.get_by_text("No open invitations")).to_be_visible()


def test_a_member_provisions_an_agent_that_is_no_stronger_and_removes_it(running, sign_in, expect):
    running.admin.roles.edit("member", grant=["releases.use"])
    tab = sign_in(running, "member", at="agents")
    tab.click("Provision an agent")
    expect(tab.field("Team member").locator("option")).to_have_text(
        ["Scribe (notes_scribe), as member"]
    )
    tab.field("Name").fill("tidy")
    tab.confirm("Provision")
    assert [(it.name, it.user) for it in running.admin.agents.list()] == [("tidy", "member")]
    tab.click("Remove tidy")
    tab.confirm("Remove")
    expect(tab.get_by_text("No agents yet")).to_be_visible()


def test_a_manager_revokes_a_credential_and_sees_no_stronger_one(running, sign_in, expect):
    running.token("owner")
    viewer = running.acting_as("viewer")
    tab = sign_in(running, "manager", at="credentials")
    expect(tab.rows("Credentials")).to_contain_text(["manager", "viewer"])
    expect(tab.rows("Credentials")).to_have_count(2)
    tab.get_by_role("button", name="of viewer").click()
    assert viewer.get("/v1/session").status_code == 200
    tab.confirm("Revoke")
    expect(tab.rows("Credentials")).to_have_count(1)
    assert viewer.get("/v1/session").status_code == 401


def test_a_package_is_disabled_enabled_restricted_and_scoped(running, sign_in, expect):
    member = running.acting_as("member")
    tab = sign_in(running, at="packages")
    card = tab.get_by_role("listitem", name="notes")

    def member_has_notes():
        return "notes_add" in member.get("/v1/tools").text

    tab.click("Disable notes")
    tab.confirm("Disable")
    expect(card).to_contain_text("disabled")
    expect(tab.nav).not_to_contain_text("Notes")
    tab.click("Enable notes")
    expect(tab.nav).to_contain_text("Notes")
    for override in ("project.audit", ""):
        tab.click("Restrict notes")
        tab.field("Override").select_option(override)
        tab.confirm("Save")
        expect(card).to_contain_text(f"Override{override or 'None'}")
        assert member_has_notes() == (not override)
    tab.click("Scope notes")
    tab.field("Scope").fill("user:owner")
    tab.confirm("Change scope")
    expect(card).to_have_count(0)
    assert not member_has_notes()


def test_a_quarantined_package_shows_the_cause_and_the_fix(start, tmp_path, sign_in, expect):
    running = start(make_package(tmp_path, {"id": "broken", "titel": "Broken"}))
    tab = sign_in(running, "owner", "project.roles=*:unlimited", at="packages")
    card = tab.get_by_role("listitem", name="broken")
    for text in ("quarantined", "'titel'", "'title'", "tollbar.json"):
        expect(card).to_contain_text(text)
    assert card.get_by_role("button").count() == 0


def test_explain_shows_each_checks_verdict_and_the_command_that_changes_it(
    running, sign_in, expect
):
    running.token("viewer")
    tab = sign_in(running, at="explain")
    tab.field("Member or agent").select_option("user:viewer")
    tab.field("Surface").fill("tool:notes_add")
    tab.click("Explain")
    verdict = tab.field("By role")
    expect(verdict).to_contain_text("viewer does not get the tool notes_add")
    expect(verdict.locator("li.refused")).to_contain_text("tollbar role grant viewer notes.write")
    expect(verdict.get_by_role("img", name="Passed").first).to_be_visible()
    running.admin.roles.edit("viewer", grant=["notes.write"])
    tab.reload()
    expect(tab.field("By session").locator("summary")).to_contain_text("Allowed")


def test_explain_offers_the_fix_as_a_button_or_says_who_can_make_it(running, sign_in, expect):
    running.token("viewer")
    place = "explain?who=user:viewer&surface=tool:notes_add"
    admin = sign_in(running, "admin", at=place)
    expect(admin.field("By role")).to_contain_text("Someone whose role is owner can change this")
    owner = sign_in(running, at=place)
    owner.field("By role").get_by_role("button", name="notes.write").last.click()
    expect(owner.dialog).to_contain_text("all with the role viewer")
    owner.confirm("Make the change")
    assert "notes.write" in roles(running)["viewer"].features


def test_a_double_click_opens_one_dialog(running, sign_in, expect):
    running.token("viewer")
    tab = sign_in(running, at="members")
    tab.main.get_by_role("button", name="Change role of viewer").dblclick()
    tab.field("Role").select_option("member")
    tab.confirm("Change role")
    expect(tab.locator("dialog")).to_have_count(0)
    assert members(running)["viewer"] == "member"


def test_an_open_invitation_is_replaced_only_after_a_question(running, sign_in, expect):
    tab = sign_in(running, at="members")
    for role in ("viewer", "member"):
        tab.click("Invite")
        tab.field("User").fill("new@example.com")
        tab.field("Role").select_option(role)
        tab.dialog.get_by_role("button", name="Create invitation").click()
        expect(tab.rows("Invitations")).to_contain_text(["viewer"])
    expect(tab.dialog).to_contain_text("They are already invited as viewer.")
    tab.confirm("Replace")
    assert [each.role for each in running.admin.invitations.list()] == ["member"]


def test_removing_someone_warns_of_what_is_scoped_to_them(running, sign_in, expect):
    running.token("member")
    running.admin.packages.scope("notes", "user:member")
    tab = sign_in(running, at="members")
    tab.click("Remove member")
    expect(tab.dialog).to_contain_text("scoped to them will reach nobody")


def test_weakening_ones_own_role_is_asked_first(running, sign_in, expect):
    running.admin.roles.create("lead", priority=5)
    running.admin.roles.edit("lead", grant=["project.roles"])
    tab = sign_in(running, "lead", at="roles")
    tab.click("Edit lead")
    tab.field("Priority").fill("25")
    tab.keyboard.press("Enter")
    expect(tab.dialog).to_contain_text("Weaken your own role?")
    assert roles(running)["lead"].priority == 5


def test_the_audit_trail_is_filtered_and_its_filters_survive_a_reload(running, sign_in, expect):
    running.admin.roles.edit("viewer", grant=["notes.write"])
    tab = sign_in(running, at="audit")
    tab.field("Action").select_option("role")
    tab.field("Member, role or package").fill("viewer")
    expect(tab.rows("Audit trail")).to_have_count(2)
    tab.reload()
    expect(tab.rows("Audit trail")).to_contain_text(["notes.write", "notes.read"])
    expect(tab.rows("Audit trail")).to_have_count(2)


def test_a_manager_is_not_offered_to_remove_a_stronger_members_agent(running, sign_in, expect):
    running.admin.members.add("kim", role="member")
    for user in ("owner", "kim"):
        running.admin.agents.create(f"of-{user}", role="viewer", user=user)
    tab = sign_in(running, "manager", at="agents")
    expect(tab.rows("Agents").get_by_role("button")).to_have_count(1)
    expect(tab.rows("Agents").get_by_role("button")).to_have_accessible_name("Remove of-kim")


def test_a_late_reply_does_not_untick_a_later_grant(running, sign_in, expect):
    tab, held = sign_in(running, at="roles"), []
    tab.route("**/roles/viewer", lambda route: held.append((route, route.fetch())), times=1)
    tab.field("releases.use for viewer").check()
    wait_for(lambda: tab.title() and held)
    tab.field("project.audit for viewer").check()
    expect(tab.locator("#toasts")).to_contain_text("Granted project.audit")
    [(route, reply)] = held
    route.fulfill(response=reply)
    tab.settle()
    tab.field("Search features").fill("project.audit")
    expect(tab.field("releases.use for viewer")).to_have_count(0)
    expect(tab.field("project.audit for viewer")).to_be_checked()
