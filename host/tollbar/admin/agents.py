"""Agents, each provisioned from a team member and belonging to one member."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tollbar.admin.context import Section, Transaction
from tollbar.advice import command
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar.gate import Caller
from tollbar.gate.caller import at_full_role, standing
from tollbar.packages.surfaces import TeamMember
from tollbar.store import new_id
from tollbar.store.members import delete_holder, save_agent
from tollbar.store.projects import Agent, check_distinct, check_name
from tollbar_sdk.errors import Forbidden


class AgentInfo(Struct, frozen=True, rename="camel"):
    name: str
    user: str
    role: str
    priority: int
    team_member: str | None
    """`None` where the team member is hidden from the caller."""


class Agents(Section):
    def list(self) -> Sequence[AgentInfo]:
        """The caller's own agents, or with `project.members` everyone's."""
        with self._context.read("project.agents", "project.members") as tx:
            agents = sorted(tx.project.agents.values(), key=lambda agent: agent.name)
            return [self._info(tx, agent) for agent in agents if _in_care(tx, agent)]

    def provision(self, team_member: str, *, name: str, user: str | None = None) -> AgentInfo:
        """The system says whose agent it is; a caller's is their own."""
        check_name(name, "agent")
        index = self._context.index()
        with self._context.change("project.agents") as tx:
            if tx.caller and tx.own_holder():
                if user not in (None, tx.caller.session.user):
                    raise Forbidden("An agent belongs to the member who provisions it.")
                user = tx.caller.session.user
            if user is None:
                raise InvalidRequest("Say whose agent this is, with --user.")
            member = tx.member(user)
            viewer = tx.caller or at_full_role(member, replace(index, project=tx.project))
            template = self._context.gate.get(viewer, TeamMember, team_member)
            if template is None:
                hint = "" if tx.caller else f": {self._way_out(viewer, team_member, user)}"
                raise NotFound(f"Unknown team member {team_member[:128]!r}{hint}.")
            tx.check_roles(template.role)
            if name in tx.project.agents:
                raise Conflict(f"There is already an agent {name!r}: choose another name.")
            agent = Agent(new_id(), name, template.role, member.id, template.name)
            check_distinct(name, tx.project.agents, "agent")
            save_agent(tx.db, tx.project.id, agent)
            tx.record(
                "agent.provision",
                name,
                package=template.package.id,
                private=not viewer.index.is_shared(template.package),
                user=user,
                role=agent.role,
                teamMember=template.name,
            )
            return self._info(tx, agent)

    def remove(self, name: str) -> None:
        """Also ends its sessions."""
        with self._context.change("project.agents", "project.members") as tx:
            agent = tx.agent(name)
            if not _in_care(tx, agent):
                raise Forbidden("Removing another member's agent takes project.members.")
            tx.check_priority(standing(tx.project, agent).priority)
            delete_holder(tx.db, tx.project.id, agent)
            tx.record("agent.remove", name)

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
            "or give the agent a membership of its own with "
            f"`{command(index.project.id, 'member add')}`"
        )

    def _info(self, tx: Transaction, agent: Agent) -> AgentInfo:
        seen = not tx.caller or self._context.gate.get(tx.caller, TeamMember, agent.team_member)
        return AgentInfo(
            agent.name,
            tx.project.member_of(agent).name,
            agent.role,
            standing(tx.project, agent).priority,
            agent.team_member if seen else None,
        )


def _in_care(tx: Transaction, agent: Agent) -> bool:
    if tx.caller is None or tx.caller.administers("project.members"):
        return True
    return tx.project.member_of(agent).name == tx.caller.session.user
