"""Guards of the administration functions that no route of today reaches, or that a race does."""

import pytest

from tests.admin.office import admin_as, at
from tollbar.errors import Forbidden, TollbarError

MINT = {"episode": "work", "grants": ["*=*:unlimited"], "user": "owner"}


def test_a_caller_who_was_demoted_meanwhile_has_the_weaker_priority(office):
    admin = admin_as(office, office.token("admin"))
    office.admin.members.set_role("admin", "manager")
    with pytest.raises(Forbidden, match="stronger than yours"):
        admin.invitations.create("ivy", role="admin")


def test_editing_an_unknown_role_or_withdrawing_no_invitation_is_not_found(office):
    owner = office.acting_as("owner")
    assert owner.patch(at("roles", "ghost"), json={}).status_code == 404
    assert owner.delete(at("roles", "ghost")).status_code == 404
    assert owner.delete(at("invitations", "ivy")).status_code == 404


def test_the_system_cannot_invite(office):
    with pytest.raises(Forbidden, match="needs an inviter"):
        office.admin.invitations.create("ivy", role="viewer")


def test_a_caller_cannot_provision_an_agent_for_another_member(office):
    admin = admin_as(office, office.token("member"))
    with pytest.raises(Forbidden, match="belongs to the member"):
        admin.agents.provision("docs_clerk", name="bot", user="owner")
    assert office.admin.agents.list() == []


@pytest.mark.parametrize("function", ["mint", "preview"])
def test_only_the_system_mints_or_previews_a_session(office, function):
    sessions = admin_as(office, office.token("owner")).sessions
    with pytest.raises(Forbidden, match="Only the operator"):
        getattr(sessions, function)(**MINT)


@pytest.mark.parametrize("function", ["mint", "preview"])
def test_another_projects_episode_is_refused(office, function):
    office.admin.projects.create("other", owner="owner")
    office.admin.within("other").sessions.mint(**MINT)
    with pytest.raises(TollbarError, match="another project"):
        getattr(office.admin.sessions, function)(**MINT)


def test_a_delegate_without_a_ttl_ends_no_later_than_its_parent(office):
    parent = office.acting_as("member", ttl=60)
    child = parent.post("/v1/sessions", json={"grants": ["*=*:1"]}).json()
    assert child["expiresAt"] == parent.get("/v1/session").json()["expiresAt"]


def test_an_invitation_is_spent_once_its_user_is_a_member(office):
    owner = office.acting_as("owner")
    owner.post(at("invitations"), json={"user": "ivy", "role": "admin"})
    office.admin.members.add("ivy", role="viewer")
    assert owner.get(at("invitations")).json() == []
