"""Projects. Only the system sees across them."""

import re
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import AdminContext, Section, moment
from tollbar.admin.members import insert_member
from tollbar.admin.roles import BUILT_IN_ROLES, OWNER
from tollbar.errors import InvalidRequest
from tollbar.store import audit
from tollbar.store.projects import check_name, create_project, describe_projects, save_role

PROJECT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class ProjectInfo(Struct, frozen=True, rename="camel"):
    id: str
    members: int
    created_at: datetime


class Projects(Section):
    def create(self, id: str, *, owner: str) -> None:
        """Make a project with the five built-in roles and its first owner."""
        self._context.require_system()
        check_name(owner, "user")
        if not PROJECT_ID.fullmatch(id):
            raise InvalidRequest(
                f"{id[:80]!r} cannot be a project's id: use up to 64 letters, digits, '-' and '_'."
            )
        with self._context.registry.store.write() as db:
            create_project(db, id)
            for role in BUILT_IN_ROLES.values():
                save_role(db, id, role)
            insert_member(db, id, owner, OWNER)
            audit.record(db, id, "project.create", id, owner=owner)

    def list(self) -> Sequence[ProjectInfo]:
        self._context.require_system()
        with self._context.registry.store.read() as db:
            rows = describe_projects(db)
        return [ProjectInfo(id, members, moment(at)) for id, members, at in rows]


def config_problems(context: AdminContext, project: str) -> Sequence[str]:
    """What would keep each installed package from starting in the project."""
    registry = context.registry
    found = ((p.id, registry.configs.foresee(p, project)) for p in registry.installed.active)
    return [f"{id} cannot start in {project}: {problem}" for id, problem in found if problem]
