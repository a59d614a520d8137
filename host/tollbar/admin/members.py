"""Members."""

from collections.abc import Sequence

from msgspec import Struct

from tollbar.admin.advice import command
from tollbar.admin.desk import Section, Work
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
        with self._desk.read("project.members", "project.roles") as work:
            members = sorted(work.project.members.values(), key=lambda member: member.name)
            return [_info(work, member.name, member.role) for member in members]

    def assignable_roles(self) -> Sequence[str]:
        """The defined roles that the caller may give, strongest first."""
        with self._desk.read("project.members") as work:
            roles = sorted(work.project.roles.values(), key=lambda role: (role.priority, role.name))
            return [role.name for role in roles if work.outranks(role.priority)]

    def add(self, user: str, *, role: str) -> MemberInfo:
        """The system adds a member at once; a caller invites."""
        self._desk.require_system()
        check_name(user, "user")
        check_name(role, "role")
        with self._desk.change() as work:
            check_not_member(work, user)
            insert_member(work.db, work.project.id, user, role)
            work.record("member.add", user, role=role)
            return _info(work, user, role)

    def set_role(self, user: str, role: str) -> MemberInfo:
        check_name(role, "role")
        with self._desk.change("project.members") as work:
            member = _changeable(work, user, role)
            work.check_roles(role)
            work.db.run("UPDATE members SET role = ? WHERE id = ?", role, member.id)
            work.record("member.set-role", user, role=role, was=member.role)
            return _info(work, user, role)

    def remove(self, user: str) -> None:
        """Also ends their sessions, agents and invitations."""
        with self._desk.change("project.members") as work:
            member = _changeable(work, user, None)
            for agent in work.project.agents.values():
                if agent.member == member.id:
                    delete_holder(work, agent)
            delete_holder(work, member)
            work.record("member.remove", user, was=member.role)


def _info(work: Work, user: str, role: str) -> MemberInfo:
    return MemberInfo(user, role, work.project.role(role).priority)


def _changeable(work: Work, user: str, new_role: str | None) -> Member:
    member = work.member(user)
    if work.caller and work.caller.session.user == user:
        raise Forbidden("Nobody changes their own role or membership: ask someone else.")
    work.check_roles(member.role)
    owners = [each for each in work.project.members.values() if each.role == OWNER]
    if owners == [member] and new_role != OWNER:
        raise Forbidden(f"{user!r} is the project's only owner: make another member owner first.")
    return member


def check_not_member(work: Work, user: str) -> None:
    if user in work.project.members:
        fix = command(work.project.id, "member set-role")
        raise Conflict(f"{user!r} is already a member: change their role with `{fix}`.")


def insert_member(db: Connection, project: str, user: str, role: str) -> Member:
    member = Member(new_id(), user, role)
    db.run("INSERT INTO members VALUES (?, ?, ?, ?)", member.id, project, user, role)
    # Left standing, an invitation would bring the user back after a removal.
    db.run("DELETE FROM invitations WHERE project = ? AND name = ?", project, user)
    return member


def delete_holder(work: Work, holder: Member | Agent) -> None:
    """What was scoped to the holder stays bound to its id, and so reaches nobody."""
    project = work.project.id
    work.db.run("DELETE FROM credentials WHERE project = ? AND holder = ?", project, holder.id)
    work.db.run("DELETE FROM invitations WHERE project = ? AND inviter = ?", project, holder.id)
    table = "agents" if isinstance(holder, Agent) else "members"
    work.db.run(f"DELETE FROM {table} WHERE id = ?", holder.id)
