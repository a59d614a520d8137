"""A project's people, roles and package settings, as they stand at one revision."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from tollbar.errors import InvalidRequest, NotFound
from tollbar.store.base import Connection

UNDEFINED_PRIORITY = 100
"""Of a label that no role defines: weaker than any role can be."""

NOBODY = "nobody"
"""The scope of what was bound to a member or agent who has since been removed."""


class Role(Struct, frozen=True):
    name: str
    priority: int
    features: frozenset[str] = frozenset()


class Member(Struct, frozen=True):
    id: str
    name: str
    role: str


class Agent(Struct, frozen=True):
    id: str
    name: str
    role: str
    member: str
    """The id of the member it belongs to."""
    team_member: str


class Placement(Struct, frozen=True):
    """How one project holds one package."""

    enabled: bool = True
    scope: str = "project"
    override: str | None = None


class Rule(Struct, frozen=True):
    """A URI policy: this access to matching paths also takes these features."""

    pattern: str
    access: tuple[Literal["read", "write"], ...]
    requires: tuple[str, ...]


class Source(Struct, frozen=True):
    name: str
    path: Path
    scope: str
    rules: tuple[Rule, ...]


_UNTOUCHED = Placement()


@dataclass(frozen=True, slots=True, eq=False)
class Project:
    id: str
    revision: int
    roles: Mapping[str, Role]
    members: Mapping[str, Member]
    agents: Mapping[str, Agent]
    holders: Mapping[str, Member | Agent]
    """Members and agents by id. Credentials, receipts and scopes are bound to a holder's id."""
    placements: Mapping[str, Placement]
    sources: Mapping[str, Source]

    def role(self, label: str) -> Role:
        return self.roles.get(label) or Role(label, UNDEFINED_PRIORITY)

    def member_of(self, holder: Member | Agent) -> Member:
        """The member whom a holder acts for."""
        member = self.holders[holder.member] if isinstance(holder, Agent) else holder
        assert isinstance(member, Member)
        return member

    def placement(self, package: str) -> Placement:
        return self.placements.get(package, _UNTOUCHED)


def check_name(name: str, what: str) -> str:
    """Names of users, agents and roles are wide enough for an email address."""
    if not (0 < len(name) <= 255 and name.isprintable() and name == name.strip()):
        raise InvalidRequest(
            f"{name[:80]!r} cannot name a {what}: use 1 to 255 printable characters, "
            "with no space at either end."
        )
    return name


def scope_of(holder: Member | Agent) -> str:
    return f"{'agent' if isinstance(holder, Agent) else 'user'}:{holder.name}"


def project_ids(db: Connection) -> list[str]:
    return [id for (id,) in db.rows("SELECT id FROM projects ORDER BY id")]


def read_revision(db: Connection, project: str) -> int | None:
    revision: int | None = db.value("SELECT revision FROM projects WHERE id = ?", project)
    return revision


def read_project(db: Connection, id: str) -> Project:
    revision = read_revision(db, id) if id.isprintable() else None
    if revision is None:
        raise NotFound(f"There is no project {id!r}: see `tollbar project list`.")

    def select(columns: str, table: str) -> list[tuple[str, ...]]:
        return sorted(db.rows(f"SELECT {columns} FROM {table} WHERE project = ?", id))

    def scope(holder: str | None) -> str:
        if holder is None:
            return "project"
        return scope_of(holders[holder]) if holder in holders else NOBODY

    members = [Member(*row) for row in select("id, name, role", "members")]
    agents = [Agent(*row) for row in select("id, name, role, member, team_member", "agents")]
    holders: dict[str, Member | Agent] = {member.id: member for member in members}
    holders |= {agent.id: agent for agent in agents}
    return Project(
        id=id,
        revision=revision,
        roles={
            name: Role(name, int(priority), msgspec.json.decode(features, type=frozenset[str]))
            for name, priority, features in select("name, priority, features", "roles")
        },
        members={member.name: member for member in members},
        agents={agent.name: agent for agent in agents},
        holders=holders,
        placements={
            package: Placement(bool(enabled), scope(holder), override)
            for package, enabled, holder, override in select(
                "package, enabled, holder, override", "placements"
            )
        },
        sources={
            name: Source(
                name, Path(path), scope(holder), msgspec.json.decode(rules, type=tuple[Rule, ...])
            )
            for name, path, holder, rules in select("name, path, holder, rules", "sources")
        },
    )


def lock_project(db: Connection, id: str) -> Project:
    """The project, which no one else can change until this transaction ends."""
    if id.isprintable():
        db.lock("projects", [id])
    return read_project(db, id)


def revise(db: Connection, project: str) -> None:
    """Make every host read the project again. Due after any change to what `Project` holds."""
    # By a random step: a restored store must not count up to a revision that a host has cached.
    step = 1 + secrets.randbits(24)
    db.run("UPDATE projects SET revision = revision + ? WHERE id = ?", step, project)


def save_role(db: Connection, project: str, role: Role) -> None:
    db.run(
        "INSERT INTO roles VALUES (?, ?, ?, ?) ON CONFLICT (project, name) "
        "DO UPDATE SET priority = excluded.priority, features = excluded.features",
        project,
        role.name,
        role.priority,
        msgspec.json.encode(sorted(role.features)).decode(),
    )


def foreign_sources(db: Connection, project: str) -> list[Source]:
    """The other projects' sources. No one in this project is in their scope."""
    rows = db.rows("SELECT name, path, rules FROM sources WHERE project != ?", project)
    return [
        Source(name, Path(path), NOBODY, msgspec.json.decode(rules, type=tuple[Rule, ...]))
        for name, path, rules in rows
    ]
