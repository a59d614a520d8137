"""Reading the audit trail."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from tollbar.admin import package_visibility
from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.paging import check_limit
from tollbar.errors import InvalidRequest
from tollbar.gate import Caller
from tollbar.packages.surfaces import TeamMember
from tollbar.store.audit import NO_PROJECT
from tollbar.store.base import Row, marks
from tollbar_sdk.access import can_access_scope


class AuditEntry(Struct, frozen=True, rename="camel"):
    id: str
    at: datetime
    project: str | None
    """`None` where it is about the whole host. Only the system sees those."""
    actor: str | None
    """`user:NAME`, `agent:NAME`, or `None` for the system."""
    action: str
    subject: str
    package: str | None
    detail: dict[str, Any]


class AuditPage(Struct, frozen=True, rename="camel"):
    entries: Sequence[AuditEntry]
    next: str | None
    """The `cursor` of the next page, if there is one."""


class Audit(Section):
    def list(self, *, cursor: str | None = None, limit: int = 100) -> AuditPage:
        """Newest first."""
        check_limit(limit)
        if cursor is not None and not (cursor.isascii() and cursor.isalnum()):
            raise InvalidRequest("`cursor` must be the `next` of an earlier page.")
        with self._context.read("project.audit") as tx:
            projects = [tx.project.id] if tx.caller else [tx.project.id, NO_PROJECT]
            rows = [row for each in projects for row in self._rows(tx, each, cursor, limit + 1)]
        rows.sort(key=lambda row: row[0], reverse=True)
        entries = [self._entry(tx.caller, row) for row in rows[:limit]]
        return AuditPage(entries, entries[-1].id if len(rows) > limit else None)

    def _rows(self, tx: Transaction, project: str, cursor: str | None, limit: int) -> Sequence[Row]:
        """Hidden entries are left out in the query, so that a page's length tells nothing."""
        where, values = "project = ?", [project]
        if cursor is not None:
            where += " AND id < ?"
            values.append(cursor)
        if caller := tx.caller:
            # The empty name keeps each list valid SQL.
            packages = ["", *package_visibility.package_ids(self._context.gate, caller)]
            every = tx.project.sources.values()
            sources = ["", *(s.name for s in every if can_access_scope(caller.session, s.scope))]
            where += f" AND (package IS NULL OR package IN ({marks(packages)}))"
            where += f" AND (action NOT LIKE ? OR subject IN ({marks(sources)}))"
            values += [*packages, "source.%", *sources]
        return tx.db.rows(
            "SELECT id, at, project, actor, action, subject, package, detail FROM audit "
            f"WHERE {where} ORDER BY id DESC LIMIT ?",
            *values,
            limit,
        )

    def _entry(self, caller: Caller | None, row: Row) -> AuditEntry:
        id, at, project, actor, action, subject, package, text = row
        detail = msgspec.json.decode(text)
        if caller:
            detail.pop("path", None)
            template = detail.get("teamMember")
            if template and not self._context.gate.get(caller, TeamMember, template):
                del detail["teamMember"]
        return AuditEntry(id, moment(at), project or None, actor, action, subject, package, detail)
