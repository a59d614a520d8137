"""Agents. Each belongs to one member, and has a role that was named or a team member's."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tollbar.admin.context import Section, Transaction
from tollbar.admin.roles import defined_role
from tollbar.admin.sessions.revoking import remove_holder
from tollbar.advice import command
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar.gate import Caller
from tollbar.gate.caller import at_full_role, priority_of
from tollbar.packages.surfaces import TeamMember
from tollbar.store import new_id
from tollbar.store.members import save_agent
from tollbar.store.projects import Agent, Member, check_distinct, check_name
from tollbar_sdk.errors import Forbidden


class AgentInfo(Struct, frozen=True, rename="camel"):
    name: str
    user: str
    role: str
    priority: int
    team_member: str | None
    """`None` where it has none, or the team member is hidden from the caller."""
    may_remove: bool


class Agents(Section):
    def list(self) -> Sequence[AgentInfo]:
        """The caller's own agents, or with `project.members` everyone's."""
        with self._context.read("project.agents", "project.members") as tx:
            agents = sorted(tx.project.agents.values(), key=lambda agent: agent.name)
            return [self._info(tx, agent) for agent in agents if _may_manage(tx, agent)]

    def create(self, name: str, *, role: str, user: str | None = None) -> AgentInfo:
        """The system says whose agent it is; a caller's is their own."""
        check_name(name, "agent")
        with self._context.change("project.agents") as tx:
            return self._info(tx, create_agent(tx, name, role, _member_for(tx, user)))

    def provision(self, team_member: str, *, name: str, user: str | None = None) -> AgentInfo:
        """As `create`, with the role and the instructions of a package's team member."""
        check_name(name, "agent")
        index = self._context.index()
        with self._context.change("project.agents") as tx:
            member = _member_for(tx, user)
            viewer = tx.caller or at_full_role(member, replace(index, project=tx.project))
            template = self._context.gate.get(viewer, TeamMember, team_member)
            if template is None:
                hint = "" if tx.caller else f": {self._way_out(viewer, team_member, member.name)}"
                raise NotFound(f"Unknown team member {team_member[:128]!r}{hint}.")
            agent = Agent(new_id(), name, template.role, member.id, template.name)
            _add(tx, agent)
            tx.record(
                "agent.provision",
                name,
                package=template.package.id,
                private=not viewer.index.is_shared(template.package),
                user=member.name,
                role=agent.role,
                teamMember=template.name,
            )
            return self._info(tx, agent)

    def remove(self, name: str) -> None:
        """Also ends its sessions."""
        with self._context.change("project.agents", "project.members") as tx:
            agent = tx.agent(name)
            if not _may_manage(tx, agent):
                raise Forbidden("Removing another member's agent takes project.members.")
            tx.check_priority(priority_to_manage(tx, agent))
            remove_agent(tx, agent)

    def _way_out(self, viewer: Caller, team_member: str, user: str) -> str:
        index, surface = viewer.index, f"team:{team_member[:128]}"
        defined = {s.name for e in index.loaded for s in e.surfaces if isinstance(s, TeamMember)}
        unloaded = {each.package.id for each in index.loaded if each.state != "active"}
        offered = [each.name for each in self._context.gate.list(viewer, TeamMember)]
        if team_member in defined or team_member.partition("_")[0] in unloaded:
            return (
                f"see `{command(index.project.id, 'explain', surface, options=[('user', user)])}`"
            )
        if offered:
            return f"{user} can provision {', '.join(offered[:20])}"
        return (
            f"no package offers {user} one, so list one under `team` in a tollbar.json, "
            f"or make an agent without one with `{command(index.project.id, 'agent create')}`"
        )

    def _info(self, tx: Transaction, agent: Agent) -> AgentInfo:
        seen = not tx.caller or self._context.gate.get(tx.caller, TeamMember, agent.team_member)
        return AgentInfo(
            agent.name,
            tx.project.member_of(agent).name,
            agent.role,
            priority_of(tx.project, agent),
            agent.team_member if seen and agent.team_member else None,
            _may_manage(tx, agent) and tx.outranks(priority_to_manage(tx, agent)),
        )


def create_agent(tx: Transaction, name: str, role: str, member: Member) -> Agent:
    agent = Agent(new_id(), name, defined_role(tx, role).name, member.id, "")
    _add(tx, agent)
    tx.record("agent.create", name, user=member.name, role=role)
    return agent


def remove_agent(tx: Transaction, agent: Agent) -> int:
    """Returns how many live sessions ended with it."""
    sessions = remove_holder(tx, agent)
    tx.record("agent.remove", agent.name, user=tx.project.member_of(agent).name, sessions=sessions)
    return sessions


def priority_to_manage(tx: Transaction, holder: Member | Agent) -> int:
    """Another's agent is guarded by its member's priority, however weak its own role is."""
    member = tx.project.member_of(holder)
    is_own = tx.caller is not None and tx.caller.session.user == member.name
    return priority_of(tx.project, holder if is_own else member)


def _member_for(tx: Transaction, user: str | None) -> Member:
    if holder := tx.own_holder():
        member = tx.project.member_of(holder)
        if user not in (None, member.name):
            raise Forbidden("An agent belongs to the member who makes it.")
        return member
    if user is None:
        raise InvalidRequest("Say whose agent this is, with --user.")
    return tx.member(user)


def _add(tx: Transaction, agent: Agent) -> None:
    tx.check_roles(agent.role)
    if agent.name in tx.project.agents:
        raise Conflict(f"There is already an agent {agent.name!r}: choose another name.")
    check_distinct(agent.name, tx.project.agents, "agent")
    save_agent(tx.db, tx.project.id, agent)


def _may_manage(tx: Transaction, agent: Agent) -> bool:
    if tx.caller is None or tx.caller.administers("project.members"):
        return True
    return tx.project.member_of(agent).name == tx.caller.session.user
