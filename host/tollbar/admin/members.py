"""Members."""

from collections.abc import Sequence

from msgspec import Struct, structs

from tollbar.admin.context import AdminContext, Section, Transaction
from tollbar.admin.roles import OWNER
from tollbar.advice import command
from tollbar.errors import Conflict
from tollbar.store import Connection, new_id
from tollbar.store.members import delete_holder, save_member
from tollbar.store.projects import Member, check_distinct, check_name, scope_of
from tollbar_sdk.errors import Forbidden


class MemberInfo(Struct, frozen=True, rename="camel"):
    user: str
    role: str
    priority: int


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


class Members(Section):
    def list(self) -> Sequence[MemberInfo]:
        with self._context.read("project.members", "project.roles") as tx:
            members = sorted(tx.project.members.values(), key=lambda member: member.name)
            return [_info(tx, member.name, member.role) for member in members]

    def assignable_roles(self) -> Sequence[str]:
        """The defined roles that the caller may give, strongest first."""
        with self._context.read("project.members") as tx:
            roles = sorted(tx.project.roles.values(), key=lambda role: (role.priority, role.name))
            return [role.name for role in roles if tx.outranks(role.priority)]

    def add(self, user: str, *, role: str) -> MemberInfo:
        """The system adds a member at once; a caller invites."""
        self._context.require_system()
        check_name(user, "user")
        check_name(role, "role")
        with self._context.change() as tx:
            check_not_member(tx, user)
            insert_member(tx.db, tx.project.id, user, role)
            tx.record("member.add", user, role=role)
            return _info(tx, user, role)

    def set_role(self, user: str, role: str) -> MemberInfo:
        check_name(role, "role")
        with self._context.change("project.members") as tx:
            member = changeable(tx, user, role)
            tx.check_roles(role)
            save_member(tx.db, tx.project.id, structs.replace(member, role=role, ruled=0))
            if role != member.role:
                tx.record("member.set-role", user, role=role, was=member.role)
            return _info(tx, user, role)

    def remove(self, user: str) -> None:
        """Also ends their sessions, agents and invitations."""
        with self._context.change("project.members") as tx:
            member = changeable(tx, user, None)
            for agent in tx.project.agents.values():
                if agent.member == member.id:
                    delete_holder(tx.db, tx.project.id, agent)
            delete_holder(tx.db, tx.project.id, member)
            tx.record("member.remove", user, was=member.role)


def _info(tx: Transaction, user: str, role: str) -> MemberInfo:
    return MemberInfo(user, role, tx.project.role(role).priority)


def changeable(tx: Transaction, user: str, new_role: str | None) -> Member:
    member = tx.member(user)
    if tx.caller and tx.caller.session.user == user:
        raise Forbidden("Nobody changes their own role or membership: ask someone else.")
    tx.check_roles(member.role)
    owners = [each for each in tx.project.members.values() if each.role == OWNER]
    if owners == [member] and new_role != OWNER:
        raise Forbidden(f"{user!r} is the project's only owner: make another member owner first.")
    return member


def check_not_member(tx: Transaction, user: str) -> None:
    if user in tx.project.members:
        fix = command(tx.project.id, "member set-role")
        raise Conflict(f"{user!r} is already a member: change their role with `{fix}`.")

    check_distinct(user, tx.project.members, "member")


def insert_member(db: Connection, project: str, user: str, role: str) -> Member:
    member = Member(new_id(), user, role)
    save_member(db, project, member)
    return member
