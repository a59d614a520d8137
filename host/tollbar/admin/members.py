"""Members."""

from collections.abc import Sequence

from msgspec import Struct

from tollbar.admin.context import Section, Transaction
from tollbar.admin.explain.advice import command
from tollbar.admin.roles import OWNER
from tollbar.errors import Conflict, Forbidden
from tollbar.store import Connection, new_id
from tollbar.store.projects import Agent, Member, check_name


class MemberInfo(Struct, frozen=True, rename="camel"):
    user: str
    role: str
    priority: int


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
            member = _changeable(tx, user, role)
            tx.check_roles(role)
            tx.db.run("UPDATE members SET role = ? WHERE id = ?", role, member.id)
            tx.record("member.set-role", user, role=role, was=member.role)
            return _info(tx, user, role)

    def remove(self, user: str) -> None:
        """Also ends their sessions, agents and invitations."""
        with self._context.change("project.members") as tx:
            member = _changeable(tx, user, None)
            for agent in tx.project.agents.values():
                if agent.member == member.id:
                    delete_holder(tx, agent)
            delete_holder(tx, member)
            tx.record("member.remove", user, was=member.role)


def _info(tx: Transaction, user: str, role: str) -> MemberInfo:
    return MemberInfo(user, role, tx.project.role(role).priority)


def _changeable(tx: Transaction, user: str, new_role: str | None) -> Member:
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


def insert_member(db: Connection, project: str, user: str, role: str) -> Member:
    member = Member(new_id(), user, role)
    db.run("INSERT INTO members VALUES (?, ?, ?, ?)", member.id, project, user, role)
    # Left standing, an invitation would bring the user back after a removal.
    db.run("DELETE FROM invitations WHERE project = ? AND name = ?", project, user)
    return member


def delete_holder(tx: Transaction, holder: Member | Agent) -> None:
    """What was scoped to the holder stays bound to its id, and so reaches nobody."""
    project = tx.project.id
    tx.db.run("DELETE FROM credentials WHERE project = ? AND holder = ?", project, holder.id)
    tx.db.run("DELETE FROM invitations WHERE project = ? AND inviter = ?", project, holder.id)
    table = "agents" if isinstance(holder, Agent) else "members"
    tx.db.run(f"DELETE FROM {table} WHERE id = ?", holder.id)
