"""Guards of the administration functions that no route of today reaches, or that a race does."""

import time

import pytest

from tests.admin.office import admin_as, at, mint
from tollbar import Identity, TollbarError
from tollbar.admin.admin import FullAdmin
from tollbar.errors import InvalidRequest, NotFound, SessionExpired
from tollbar_sdk import Forbidden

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


def test_a_caller_whose_session_expired_meanwhile_changes_nothing(office, monkeypatch):
    admin, later = admin_as(office, office.token("owner")), time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(SessionExpired):
        admin.roles.create("late", priority=50)


def test_a_login_that_is_no_member_neither_invites_nor_provisions_for_its_namesake(start, docs):
    identity = Identity(user="guest", role="owner", episode="chat", grants=["*=*:1"])
    running = start(docs, authenticate=lambda token: identity)
    guest = admin_as(running, "guest")
    running.admin.members.add("guest", role="owner")
    with pytest.raises(Forbidden, match="Only a member"):
        guest.invitations.create("ivy", role="viewer")
    with pytest.raises(Forbidden, match="Only a member"):
        guest.agents.provision("docs_clerk", name="bot")


def test_the_system_must_say_whose_agent_it_provisions(office):
    with pytest.raises(InvalidRequest, match="whose agent"):
        office.admin.agents.provision("docs_clerk", name="bot")


def test_the_system_cannot_delegate(office):
    with pytest.raises(Forbidden, match="Only a minted session"):
        FullAdmin(office.admin._context).delegation.create(grants=["*=*:1"])


@pytest.mark.parametrize("name", ["", "x" * 256, " ann", "a\nb"])
def test_every_function_that_stores_a_name_checks_it(office, name):
    office.token("viewer")
    system, owner = office.admin, admin_as(office, office.token("owner"))
    for attempt in (
        lambda: system.members.add(name, role="viewer"),
        lambda: system.members.add("ivy", role=name),
        lambda: owner.members.set_role("viewer", name),
        lambda: owner.roles.create(name, priority=50),
        lambda: owner.invitations.create(name, role="viewer"),
        lambda: owner.invitations.create("ivy", role=name),
        lambda: owner.agents.provision("docs_clerk", name=name),
    ):
        with pytest.raises(InvalidRequest, match="cannot name a"):
            attempt()


@pytest.mark.parametrize("scope", ["team:bot", "user:", "agent"])
def test_a_malformed_scope_is_refused(office, scope):
    office.admin.agents.provision("docs_clerk", name="bot", user="owner")
    with pytest.raises(InvalidRequest, match="is not a scope"):
        office.admin.packages.scope("docs", scope)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        *(({"ttl": ttl}, "A ttl is") for ttl in (0, 1.5, True, 10**10)),
        ({"grants": []}, "at least one grant"),
        ({"grants": [f"feature{n}=*:1" for n in range(65)]}, "the limit grants"),
        ({"agent": "bot"}, "give one of them"),
    ],
)
def test_a_session_on_impossible_terms_is_not_minted(office, terms, cause):
    office.admin.agents.provision("docs_clerk", name="bot", user="owner")
    with pytest.raises(InvalidRequest, match=cause):
        office.admin.sessions.mint(**MINT | terms)
    assert office.admin.sessions.list() == []


def test_a_revoke_names_one_session_or_one_episode(office):
    id, sessions = mint(office).credential_id, office.admin.sessions
    for unclear in ({}, {"credential_id": id, "episode": "work"}):
        with pytest.raises(InvalidRequest, match="Name either"):
            sessions.revoke(**unclear)
    assert [each.credential_id for each in sessions.list()] == [id]


@pytest.mark.parametrize("id", ["a\0b", "\udcff"])
def test_an_id_that_no_store_can_hold_is_unknown(office, id):
    assert office.admin.sessions.revoke(id) == office.admin.sessions.revoke(episode=id) == 0
    with pytest.raises(NotFound, match="Unknown episode"):
        office.admin.receipts.list(episode=id)
