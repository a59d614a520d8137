"""Members."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, structs

from tollbar.admin.agents import remove_agent
from tollbar.admin.context import AdminContext, Section, Transaction
from tollbar.admin.links import LINK_SECONDS, Link, make_link
from tollbar.admin.own_features import (
    OwnFeatureInfo,
    change_own_features,
    describe_own_features,
    with_ruled_features,
)
from tollbar.admin.roles import OWNER, checked_difference
from tollbar.admin.sessions.issuing import check_ttl
from tollbar.admin.sessions.revoking import remove_holder, revoke_with_delegates
from tollbar.advice import command
from tollbar.errors import Conflict, InvalidRequest
from tollbar.store import Connection, new_id
from tollbar.store.members import note_removal, save_member
from tollbar.store.people import forget_unless_member
from tollbar.store.projects import Member, check_distinct, check_name, folded_name, scope_of
from tollbar.store.sessions import find_sessions
from tollbar_sdk.errors import Forbidden


class MemberInfo(Struct, frozen=True, rename="camel"):
    user: str
    role: str
    priority: int
    email: str | None = None
    suspended: bool = False
    features: Sequence[OwnFeatureInfo] = ()
    """Their own, beside their role's."""


class Removal(Struct, frozen=True, rename="camel"):
    """What removing a member would take with them."""

    agents: Sequence[str]
    stranded: int
    """How many packages and sources are scoped to them or their agents, and would reach nobody."""


def foresee_removal(context: AdminContext, user: str) -> Removal:
    with context.read("project.members") as tx:
        member, project = tx.member(user), tx.project
        tx.check_roles(member.role)
    agents = [agent for agent in project.agents.values() if agent.member == member.id]
    scopes = {scope_of(member), *map(scope_of, agents)}
    held = [each.scope for each in project.placements.values()]
    held += [each.scope for each in project.sources.values()]
    return Removal(sorted(agent.name for agent in agents), sum(map(scopes.__contains__, held)))


def edit_features(
    context: AdminContext,
    user: str,
    grant: Iterable[str] = (),
    revoke: Iterable[str] = (),
    ttl: int | None = None,
) -> MemberInfo:
    added, removed = checked_difference(grant, revoke)
    until = None if ttl is None else time.time() + check_ttl(ttl)
    with context.change("project.roles") as tx:
        return _info(tx, change_own_features(tx, tx.member(user), added, removed, until))


class Roster:
    """Adds members in one transaction. It looks names and addresses up, as there may be many."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self.by_address: dict[str, list[Member]] = defaultdict(list)
        for member in tx.project.members.values():
            self._note(member)

    def add(self, user: str, role: str, email: str | None) -> Member:
        check_name(user, "user")
        check_name(role, "role")
        check_not_member(self._tx, user, self._by_name[folded_name(user)])
        email = _checked_email(user, email, self.by_address[(email or "").lower()])
        member = insert_member(self._tx.db, self._tx.project.id, user, role, email)
        self._tx.record("member.add", user, role=role, **{"email": email} if email else {})
        self._note(member)
        return member

    def _note(self, member: Member) -> None:
        self._by_name[folded_name(member.name)].append(member.name)
        self.by_address[_address(member)].append(member)


class Members(Section):
    def list(self) -> Sequence[MemberInfo]:
        with self._context.read("project.members", "project.roles") as tx:
            members = sorted(tx.project.members.values(), key=lambda member: member.name)
            return [_info(tx, member) for member in members]

    def assignable_roles(self) -> Sequence[str]:
        """The defined roles that the caller may give, strongest first."""
        with self._context.read("project.members") as tx:
            roles = sorted(tx.project.roles.values(), key=lambda role: (role.priority, role.name))
            return [role.name for role in roles if tx.outranks(role.priority)]

    def add(self, user: str, *, role: str, email: str | None = None) -> MemberInfo:
        """The system adds a member at once; a caller invites."""
        self._context.require_system()
        with self._context.change() as tx:
            return _info(tx, Roster(tx).add(user, role, email))

    def set_email(self, user: str, email: str | None) -> MemberInfo:
        """Whoever next signs in at the provider with that address becomes this member."""
        self._context.require_system()
        with self._context.change() as tx:
            old, email = tx.member(user), _checked_email(user, email, tx.project.members.values())
            member = structs.replace(old, email=email, person=None, suspended=0, ruled=0)
            member = with_ruled_features(member, ())
            save_member(tx.db, tx.project.id, member)
            if old.person:
                # The person who was this member must not stay signed in as them.
                theirs = find_sessions(tx.db, tx.project.id, holders=tx.project.holders_for(old))
                revoke_with_delegates(tx, [each for each in theirs if each.consent])
                forget_unless_member(tx.db, old.person)
            if member != old:
                tx.record("member.set-email", user, email=email, was=old.email)
            return _info(tx, member)

    def link(self, user: str, *, url: str | None = None) -> str:
        """A link that signs the member in, once, within a day. `url` is where the host is."""
        self._context.require_system()
        self._context.require_sign_in()
        with self._context.change(revises=False) as tx:
            link = Link(tx.project.id, tx.member(user).id)
            tx.record("member.link", user)
            url = url or self._context.url(tx.db)
            return make_link(tx.db, url, link, time.time() + LINK_SECONDS)

    def set_role(self, user: str, role: str) -> MemberInfo:
        check_name(role, "role")
        with self._context.change("project.members") as tx:
            member = changeable(tx, user, role)
            tx.check_roles(role)
            save_member(tx.db, tx.project.id, structs.replace(member, role=role, ruled=0))
            if role != member.role:
                tx.record("member.set-role", user, role=role, was=member.role)
            return _info(tx, structs.replace(member, role=role))

    def grant(self, user: str, features: Iterable[str], *, ttl: int | None = None) -> MemberInfo:
        """Give one member features beside their role's, for `ttl` seconds or until revoked."""
        return edit_features(self._context, user, grant=features, ttl=ttl)

    def revoke(self, user: str, features: Iterable[str]) -> MemberInfo:
        """Take back what `grant` gave."""
        return edit_features(self._context, user, revoke=features)

    def remove(self, user: str) -> None:
        """Also ends their sessions, agents and invitations."""
        with self._context.change("project.members") as tx:
            member = changeable(tx, user, None)
            agents = [agent for agent in tx.project.agents.values() if agent.member == member.id]
            sessions = sum(remove_agent(tx, agent) for agent in agents) + remove_holder(tx, member)
            for who in filter(None, (member.person, member.email, member.name.lower())):
                note_removal(tx.db, tx.project.id, who)
            names = sorted(agent.name for agent in agents)
            tx.record("member.remove", user, was=member.role, agents=names, sessions=sessions)


def _info(tx: Transaction, member: Member) -> MemberInfo:
    priority = tx.project.role(member.role).priority
    suspended, features = bool(member.suspended), describe_own_features(member)
    return MemberInfo(member.name, member.role, priority, member.email, suspended, features)


def check_email(email: str) -> str:
    if not (re.fullmatch(r"[^\s@]{1,64}@[^\s@]{1,190}", email) and email.isprintable()):
        raise InvalidRequest(f"{email[:80]!r} is not an email address: write name@example.com.")
    return email.lower()


def _address(member: Member) -> str:
    return member.email or member.name.lower()


def _checked_email(user: str, email: str | None, others: Iterable[Member]) -> str | None:
    email = None if email is None else check_email(email)
    for other in others:
        if email and other.name != user and email == _address(other):
            raise Conflict(f"The member {other.name!r} already has that address.")
    return email


def changeable(tx: Transaction, user: str, new_role: str | None) -> Member:
    member = tx.member(user)
    if tx.caller and tx.caller.session.user == user:
        raise Forbidden("Nobody changes their own role or membership: ask someone else.")
    tx.check_roles(member.role)
    owners = (each for each in tx.project.members.values() if each.role == OWNER)
    if member.role == OWNER and new_role != OWNER and [*owners] == [member]:
        raise Forbidden(f"{user!r} is the project's only owner: make another member owner first.")
    return member


def check_not_member(tx: Transaction, user: str, alike: Collection[str] | None = None) -> None:
    """`alike` spares a search, for a caller who knows which members' names fold as this one."""
    names = tx.project.members if alike is None else alike
    if user in names:
        fix = command(tx.project.id, "member set-role")
        raise Conflict(f"{user!r} is already a member: change their role with `{fix}`.")
    check_distinct(user, names, "member")


def insert_member(
    db: Connection, project: str, user: str, role: str, email: str | None = None
) -> Member:
    member = Member(new_id(), user, role, email)
    save_member(db, project, member)
    return member
