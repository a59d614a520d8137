"""A project's people, roles and package settings, as they stand at one revision."""

import secrets
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from tollbar.advice import command
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar.store.base import Connection, Row
from tollbar.store.rules import ToolRule, read_rules
from tollbar_sdk import Grant

UNDEFINED_PRIORITY = 100
"""Of a label that no role defines: weaker than any role can be."""

NOBODY = "nobody"
"""The scope of what was bound to a member or agent who has since been removed."""


class Role(Struct, frozen=True):
    name: str
    priority: int
    features: frozenset[str] = frozenset()


class OwnFeature(Struct, frozen=True, omit_defaults=True):
    """A feature that one member holds beside their role's."""

    feature: str
    until: float | None = None
    ruled: bool = False
    """Whether a sign-in rule, and not a person, gave it."""

    def is_held(self, now: float) -> bool:
        return self.until is None or now < self.until


class Member(Struct, frozen=True):
    id: str
    name: str
    role: str
    email: str | None = None
    person: str | None = None
    """Stands for their issuer and subject at the sign-in provider."""
    ruled: int = 0
    """1 while a sign-in rule, and not a person, decides their role."""
    suspended: int = 0
    admitted_by: str = ""
    """The ids of the members through whose links they came, joined by spaces."""
    features: tuple[OwnFeature, ...] = ()
    """Those that have ended may still be here."""


class Agent(Struct, frozen=True):
    id: str
    name: str
    role: str
    member: str
    """The id of the member it belongs to."""
    team_member: str
    """The template that it was made from. Empty if it has none."""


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
_MEMBER_COLUMNS = ", ".join(Member.__struct_fields__)


class Project(Struct, frozen=True, eq=False):
    id: str
    revision: int
    roles: Mapping[str, Role]
    members: Mapping[str, Member]
    agents: Mapping[str, Agent]
    holders: Mapping[str, Member | Agent]
    """Members and agents by id. Credentials, receipts and scopes are bound to a holder's id."""
    placements: Mapping[str, Placement]
    sources: Mapping[str, Source]
    allowances: Mapping[str, tuple[Grant, ...]] = {}
    """By `role:NAME` or `member:ID`."""
    rules: tuple[ToolRule, ...] = ()
    """Its own, and those for every project."""

    def role(self, label: str) -> Role:
        return self.roles.get(label) or Role(label, UNDEFINED_PRIORITY)

    def member_of(self, holder: Member | Agent) -> Member:
        """The member whom a holder acts for."""
        member = self.holders[holder.member] if isinstance(holder, Agent) else holder
        assert isinstance(member, Member)
        return member

    def holders_for(self, member: Member) -> list[str]:
        """The ids of the member and of their agents."""
        return [member.id, *(each.id for each in self.agents.values() if each.member == member.id)]

    def placement(self, package: str) -> Placement:
        return self.placements.get(package, _UNTOUCHED)


def check_name(name: str, what: str) -> str:
    """Names of users, agents and roles are wide enough for an email address."""
    if not (0 < len(name) <= 255 and name.isprintable() and name == name.strip()):
        raise InvalidRequest(
            f"{name[:80]!r} cannot name a {what}: use 1 to 255 printable characters, "
            "with no space at either end."
        )
    if name in (".", ".."):
        raise InvalidRequest(f"{name!r} cannot name a {what}, since no URL can hold it.")
    return name


def folded_name(name: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def check_distinct(name: str, others: Iterable[str], what: str) -> None:
    folded = folded_name(name)
    for other in others:
        if other != name and folded_name(other) == folded:
            raise Conflict(
                f"{name!r} differs from the {what} {other!r} only by letter case or Unicode form: "
                "use that name, or choose another."
            )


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
        raise NotFound(f"There is no project {id!r}: see `{command('default', 'project list')}`.")

    def select(columns: str, table: str) -> list[Row]:
        return sorted(db.rows(f"SELECT {columns} FROM {table} WHERE project = ?", id))

    def scope(holder: str | None) -> str:
        if holder is None:
            return "project"
        return scope_of(holders[holder]) if holder in holders else NOBODY

    members = [*map(_member, select(_MEMBER_COLUMNS, "members"))]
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
        allowances={
            subject: msgspec.json.decode(grants, type=tuple[Grant, ...])
            for subject, grants in select("subject, grants", "allowances")
        },
        rules=read_rules(db, id),
    )


def _member(row: Row) -> Member:
    *columns, features = row
    own = msgspec.json.decode(features, type=tuple[OwnFeature, ...])
    return structs.replace(Member(*columns), features=own)


def reread_member(db: Connection, project: Project, name: str) -> Project:
    """The project with that member as they are now, or without them, and all else as it was."""
    members, holders = dict(project.members), dict(project.holders)
    if name in members:
        del holders[members.pop(name).id]
    query = f"SELECT {_MEMBER_COLUMNS} FROM members WHERE project = ? AND name = ?"
    for member in map(_member, db.rows(query, project.id, name)):
        members[name] = holders[member.id] = member
    return structs.replace(project, members=members, holders=holders)


def current_project(db: Connection, id: str, known: Project | None) -> Project:
    """As `read_project`, but without reading it all if `known` is still at the latest revision."""
    return known if known and read_revision(db, id) == known.revision else read_project(db, id)


def lock_project(db: Connection, id: str, known: Project | None = None) -> Project:
    """The project, which no one else can change until this transaction ends."""
    if id.isprintable():
        db.lock("projects", [id])
    return current_project(db, id, known)


def lock_projects(db: Connection) -> None:
    """Nobody else can change a project, or create one, until this transaction ends."""
    db.lock("projects", project_ids(db))


def create_project(db: Connection, id: str) -> None:
    # Or a host could cache the new project without a rule for all that is being added.
    lock_projects(db)
    twin = db.value("SELECT id FROM projects WHERE LOWER(id) = ?", id.lower())
    if twin or not db.insert("projects", "DO NOTHING", id=id, revision=1, created_at=time.time()):
        raise Conflict(f"The project {twin or id} already exists: choose another id.")


def describe_projects(db: Connection) -> list[Row]:
    """The id, the number of members and the creation time of each."""
    return db.rows(
        "SELECT id, (SELECT COUNT(*) FROM members WHERE project = projects.id), created_at "
        "FROM projects ORDER BY id"
    )


def revise(db: Connection, project: str) -> None:
    """Make every host read the project again. Due after any change to what `Project` holds."""
    # By a random step: a restored store must not count up to a revision that a host has cached.
    step = 1 + secrets.randbits(24)
    db.run("UPDATE projects SET revision = revision + ? WHERE id = ?", step, project)


def save_role(db: Connection, project: str, role: Role) -> None:
    features = msgspec.json.encode(sorted(role.features)).decode()
    row = {"project": project, "name": role.name, "priority": role.priority, "features": features}
    db.upsert("roles", "project, name", **row)


def delete_role(db: Connection, project: str, name: str) -> None:
    db.delete("roles", project=project, name=name)
    db.delete("allowances", project=project, subject=f"role:{name}")


def place_package(db: Connection, project: str, package: str, **columns: object) -> None:
    db.upsert("placements", "project, package", project=project, package=package, **columns)


def add_source(db: Connection, project: str, name: str, path: str, holder: str | None) -> None:
    db.insert("sources", project=project, name=name, path=path, holder=holder)


def save_rules(db: Connection, project: str, source: str, rules: Sequence[Rule]) -> None:
    row = msgspec.json.encode(rules).decode(), project, source
    db.run("UPDATE sources SET rules = ? WHERE project = ? AND name = ?", *row)


def delete_source(db: Connection, project: str, name: str) -> None:
    db.delete("sources", project=project, name=name)


def save_allowance(db: Connection, project: str, subject: str, grants: Sequence[Grant]) -> None:
    text = msgspec.json.encode(grants).decode()
    db.upsert("allowances", "project, subject", project=project, subject=subject, grants=text)


def foreign_sources(db: Connection, project: str) -> list[Source]:
    """The other projects' sources. No one in this project is in their scope."""
    rows = db.rows("SELECT name, path, rules FROM sources WHERE project != ?", project)
    return [
        Source(name, Path(path), NOBODY, msgspec.json.decode(rules, type=tuple[Rule, ...]))
        for name, path, rules in rows
    ]
