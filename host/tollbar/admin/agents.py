"""Agents, each provisioned from a team member and belonging to one member."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from tollbar.admin.advice import command
from tollbar.admin.desk import Section, Work
from tollbar.admin.members import delete_holder
from tollbar.errors import Conflict, Forbidden, InvalidRequest, NotFound
from tollbar.gate import Caller
from tollbar.gate.caller import at_full_role, standing
from tollbar.packages.surfaces import TeamMember
from tollbar.store import new_id
from tollbar.store.projects import Agent, check_name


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
        with self._desk.read("project.agents", "project.members") as work:
            agents = sorted(work.project.agents.values(), key=lambda agent: agent.name)
            return [self._info(work, agent) for agent in agents if _in_care(work, agent)]

    def provision(self, team_member: str, *, name: str, user: str | None = None) -> AgentInfo:
        """The system says whose agent it is; a caller's is their own."""
        check_name(name, "agent")
        index = self._desk.index()
        with self._desk.change("project.agents") as work:
            if work.caller and work.own_holder():
                if user not in (None, work.caller.session.user):
                    raise Forbidden("An agent belongs to the member who provisions it.")
                user = work.caller.session.user
            if user is None:
                raise InvalidRequest("Say whose agent this is, with --user.")
            member = work.member(user)
            viewer = work.caller or at_full_role(member, replace(index, project=work.project))
            template = self._desk.gate.get(viewer, TeamMember, team_member)
            if template is None:
                hint = "" if work.caller else f": {self._way_out(viewer, team_member, user)}"
                raise NotFound(f"Unknown team member {team_member[:128]!r}{hint}.")
            work.check_roles(template.role)
            if name in work.project.agents:
                raise Conflict(f"There is already an agent {name!r}: choose another name.")
            agent = Agent(new_id(), name, template.role, member.id, template.name)
            row = agent.id, work.project.id, name, agent.role, member.id, template.name
            work.db.run("INSERT INTO agents VALUES (?, ?, ?, ?, ?, ?)", *row)
            work.record(
                "agent.provision",
                name,
                package=template.package.id,
                user=user,
                role=agent.role,
                teamMember=template.name,
            )
            return self._info(work, agent)

    def remove(self, name: str) -> None:
        """Also ends its sessions."""
        with self._desk.change("project.agents", "project.members") as work:
            agent = work.agent(name)
            if not _in_care(work, agent):
                raise Forbidden("Removing another member's agent takes project.members.")
            work.check_priority(standing(work.project, agent).priority)
            delete_holder(work, agent)
            work.record("agent.remove", name)

    def _way_out(self, viewer: Caller, team_member: str, user: str) -> str:
        index, surface = viewer.index, f"team:{team_member[:128]}"
        defined = {s.name for e in index.loaded for s in e.surfaces if isinstance(s, TeamMember)}
        unloaded = {each.package.id for each in index.loaded if each.state != "active"}
        offered = [each.name for each in self._desk.gate.list(viewer, TeamMember)]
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

    def _info(self, work: Work, agent: Agent) -> AgentInfo:
        seen = not work.caller or self._desk.gate.get(work.caller, TeamMember, agent.team_member)
        return AgentInfo(
            agent.name,
            work.project.member_of(agent).name,
            agent.role,
            standing(work.project, agent).priority,
            agent.team_member if seen else None,
        )


def _in_care(work: Work, agent: Agent) -> bool:
    if work.caller is None or work.caller.administers("project.members"):
        return True
    return work.project.member_of(agent).name == work.caller.session.user
