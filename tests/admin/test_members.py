import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admin.office import admin_as, at, mint, roles_of
from tollbar.errors import Conflict, InvalidRequest, NotFound, SessionUnknown
from tollbar_sdk import Forbidden


def invite(client, user="ivy", role="member"):
    return client.post(at("invitations"), json={"user": user, "role": role})


def test_a_member_change_is_guarded_by_the_old_role_and_the_new(office):
    for role in ("admin", "viewer"):
        office.token(role)
    manager, before = office.acting_as("manager"), roles_of(office.admin)
    refused = [
        manager.patch(at("members", "viewer"), json={"role": "admin"}),
        manager.patch(at("members", "admin"), json={"role": "viewer"}),
        manager.delete(at("members", "admin")),
    ]
    assert [each.status_code for each in refused] == [403] * 3
    assert roles_of(office.admin) == before
    assert manager.get(at("assignable-roles")).json() == ["manager", "member", "viewer"]
    assert manager.patch(at("members", "viewer"), json={"role": "manager"}).status_code == 200
    assert manager.delete(at("members", "viewer")).status_code == 204


def test_nobody_changes_their_own_role_even_through_their_agent(office):
    manager = office.acting_as("manager")
    office.admin.agents.provision("docs_chief", name="bot", user="manager")
    for client in (manager, office.client(mint(office, agent="bot").token)):
        assert client.patch(at("members", "manager"), json={"role": "viewer"}).status_code == 403
        assert client.delete(at("members", "manager")).status_code == 403


def test_a_project_keeps_an_owner(office):
    members = office.admin.members
    with pytest.raises(Forbidden, match="only owner"):
        members.set_role("owner", "admin")
    with pytest.raises(Forbidden, match="only owner"):
        members.remove("owner")
    members.add("heir", role="owner")
    members.remove("owner")
    assert roles_of(office.admin) == {"heir": "owner"}


def test_of_two_owners_who_demote_each_other_at_once_one_stays(office):
    clients = {user: office.acting_as("owner", user=user) for user in ("owner", "other")}

    def demote(by, user):
        return clients[by].patch(at("members", user), json={"role": "admin"}).status_code

    for _ in range(5):
        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(demote, ["owner", "other"], ["other", "owner"])) == [200, 403]
        assert sorted(roles_of(office.admin).values()) == ["admin", "owner"]
        for user in clients:
            office.admin.members.set_role(user, "owner")


@pytest.mark.parametrize("loss", ["role", "session"])
def test_a_caller_is_judged_as_they_stand_inside_the_transaction(office, loss):
    office.token("manager")
    minted = mint(office, user="manager")
    admin = admin_as(office, minted.token)
    if loss == "role":
        office.admin.members.set_role("manager", "viewer")
    else:
        office.admin.sessions.revoke(minted.credential_id)
    with pytest.raises(
        (Forbidden, SessionUnknown), match=r"takes the feature project\.members|was revoked"
    ):
        admin.invitations.create("ivy", role="viewer")


@pytest.mark.parametrize("name", ["", "x" * 256, "line\nbreak", "nul\0", " padded"])
def test_a_users_name_is_1_to_255_printable_characters(office, name):
    office.admin.members.add("x" * 255, role="viewer")
    with pytest.raises(InvalidRequest, match="printable"):
        office.admin.members.add(name, role="viewer")


def test_removing_a_member_ends_their_sessions_agents_and_invitations(office):
    manager = office.acting_as("manager")
    manager.post(at("agents"), json={"teamMember": "docs_chief", "name": "bot"})
    bot = office.client(mint(office, agent="bot").token)
    assert [invite(manager).status_code, invite(bot, "ida").status_code] == [200, 200]
    office.admin.members.remove("manager")
    office.admin.members.add("manager", role="manager")
    assert [each.get("/v1/session").status_code for each in (manager, bot)] == [401, 401]
    admin = office.admin
    assert (admin.agents.list(), admin.invitations.list(), admin.sessions.list()) == ([], [], [])


def test_an_invitation_carries_no_credential_and_becomes_a_membership_at_the_first_mint(office):
    answer = invite(office.acting_as("manager")).json()
    assert answer.keys() == {"user", "role", "invitedBy", "expiresAt"}
    assert office.admin.sessions.preview(user="ivy", episode="work", grants=["*=*:1"]).invited
    assert "ivy" not in roles_of(office.admin)
    session = office.client(mint(office, user="ivy").token).get("/v1/session").json()
    assert (session["role"], office.admin.invitations.list()) == ("member", [])


def test_an_invitation_is_guarded_by_priority_when_made_replaced_or_withdrawn(office):
    manager = office.acting_as("manager")
    assert invite(manager, role="admin").status_code == 403
    invite(office.acting_as("owner"), role="admin")
    assert invite(manager, role="viewer").status_code == 403
    assert manager.delete(at("invitations", "ivy")).status_code == 403
    assert [each.role for each in office.admin.invitations.list()] == ["admin"]


def test_a_withdrawn_invitation_admits_nobody(office):
    manager = office.acting_as("manager")
    invite(manager)
    manager.delete(at("invitations", "ivy"))
    with pytest.raises(NotFound, match="not a member"):
        mint(office, user="ivy")


def test_an_invitation_expires_after_a_week(office, monkeypatch):
    invite(office.acting_as("manager"))
    week_later = time.time() + 7 * 24 * 3600

    class Clock:
        early = 60

        def time(self):
            return week_later - self.early

    monkeypatch.setattr(time, "time", (clock := Clock()).time)
    assert len(office.admin.invitations.list()) == 1
    clock.early = 0
    with pytest.raises(NotFound, match="not a member"):
        mint(office, user="ivy")


@pytest.mark.parametrize(
    "change",
    [
        lambda admin: admin.roles.edit("lead", revoke=["project.members"]),
        lambda admin: admin.roles.edit("lead", priority=21),
    ],
    ids=["lost the feature", "became weaker"],
)
def test_an_invitation_holds_only_if_the_inviter_could_still_make_it(office, change):
    office.admin.roles.create("lead", priority=15)
    office.admin.roles.edit("lead", grant=["project.members"])
    invite(office.acting_as("lead"))
    change(office.admin)
    with pytest.raises(Forbidden, match="can no longer give"):
        mint(office, user="ivy")
    assert "ivy" not in roles_of(office.admin)


def test_an_invitation_never_changes_a_member_or_brings_one_back(office):
    owner = office.acting_as("owner")
    invite(owner, role="admin")
    office.admin.members.add("ivy", role="viewer")
    mint(office, user="ivy")
    assert roles_of(office.admin)["ivy"] == "viewer"
    assert invite(owner, role="admin").status_code == 409
    with pytest.raises(Conflict):
        office.admin.members.add("ivy", role="admin")
    office.admin.members.remove("ivy")
    with pytest.raises(NotFound):
        mint(office, user="ivy")


def test_sessions_are_listed_and_revoked_under_the_priority_rule(office):
    office.token("viewer")
    above, below = mint(office, user="owner"), mint(office, user="viewer", episode="other")
    manager = office.acting_as("manager")
    assert {each["user"] for each in manager.get(at("sessions")).json()} == {"manager", "viewer"}
    only = manager.get(at("sessions"), params={"episode": "other"}).json()
    assert [each["credentialId"] for each in only] == [below.credential_id]
    assert manager.delete(at("sessions", above.credential_id)).status_code == 403
    assert manager.delete(at("sessions", below.credential_id)).json() == {"revoked": 1}
    statuses = [office.client(each.token).get("/v1/session").status_code for each in (above, below)]
    assert statuses == [200, 401]
