"""Reading the audit trail."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.paging import check_limit
from tollbar.admin.history.receipts import between
from tollbar.admin.history.sentences import sentence
from tollbar.admin.history.visibility import WITHHELD, private_packages
from tollbar.errors import InvalidRequest
from tollbar.store.audit import NO_PROJECT, read_entries
from tollbar.store.base import Row, Where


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
    client: str | None = None
    sentence: str = ""
    """What happened, in words."""


class AuditPage(Struct, frozen=True, rename="camel"):
    entries: Sequence[AuditEntry]
    next: str | None
    """The `cursor` of the next page, if there is one."""


class Audit(Section):
    def list(
        self,
        *,
        cursor: str | None = None,
        limit: int = 100,
        actor: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AuditPage:
        """Newest first. `actor` is a name or `system`; `action` is whole, or such as `role`."""
        check_limit(limit)
        if cursor is not None and not (cursor.isascii() and cursor.isalnum()):
            raise InvalidRequest("`cursor` must be the `next` of an earlier page.")
        with self._context.read("project.audit") as tx:
            withheld = _withheld(tx)
            where = between(Where(), since, until, "at")
            where = _filtered(where, withheld, actor, action, subject)
            if cursor is not None:
                where = where.also("id < ?", cursor)
            rows = [
                row
                for project in ([tx.project.id] if tx.caller else [tx.project.id, NO_PROJECT])
                for row in read_entries(tx.db, where.matching(project=project), withheld, limit + 1)
            ]
        rows.sort(key=lambda row: row[0], reverse=True)
        entries = [_entry(tx, row) for row in rows[:limit]]
        return AuditPage(entries, entries[-1].id if len(rows) > limit else None)


_NAMED_BY_SUBJECT = ("package", "source", "server", "approval", "call", "secret")
"""The first words of the actions whose subject is a package, a source or a tool."""
_HARMLESS = ("scope", "user", "role", "holder")
"""The details that say nothing of what a private package or source is."""


def _withheld(tx: Transaction) -> Where:
    """Whether an entry is about what was private. One that does not say goes by today's scope."""
    if tx.caller is None:
        return Where("1 = 0")
    packages = Where().among("package", sorted(private_packages(tx.caller.index)))
    packages = packages.also(
        "NOT (action = 'package.scope' AND detail LIKE ?)", '%"was":"project"%'
    )
    shared = Where().among(
        "subject", [each.name for each in tx.project.sources.values() if each.scope == "project"]
    )
    return Where(
        f"(private = 1 OR (private = -1 AND ((package IS NOT NULL AND {packages.sql}) "
        f"OR (action LIKE ? AND NOT ({shared.sql})))))",
        [*packages.parameters, "source.%", *shared.parameters],
    )


def _filtered(
    where: Where, withheld: Where, actor: str | None, action: str | None, subject: str | None
) -> Where:
    if not all(text.isprintable() for text in (actor, action, subject) if text):
        return Where("1 = 0")
    if actor:
        names = [actor, f"user:{actor}", f"agent:{actor}"]
        where = where.among("COALESCE(actor, 'system')", names)
    if action:
        where = where.also(f"substr(action || '.', 1, {len(action) + 1}) = ?", f"{action}.")
    if subject:
        named = " OR ".join(f"action LIKE '{word}.%'" for word in _NAMED_BY_SUBJECT)
        shown = f"CASE WHEN {withheld.sql} AND ({named}) THEN '{WITHHELD}' ELSE subject END"
        where = where.also(f"{shown} = ?", *withheld.parameters, subject)
    return where


def _entry(tx: Transaction, row: Row) -> AuditEntry:
    id, at, project, actor, client, action, subject, package, text, withheld = row
    detail = msgspec.json.decode(text)
    if tx.caller:
        detail.pop("path", None)
    if withheld:
        kept = (*_HARMLESS, "was") if action == "package.scope" else _HARMLESS
        detail = {key: value for key, value in detail.items() if key in kept}
        package = package and WITHHELD
        subject = WITHHELD if action.partition(".")[0] in _NAMED_BY_SUBJECT else subject
    said = sentence(action, subject, package, detail)
    return AuditEntry(
        id, moment(at), project or None, actor, action, subject, package, detail, client, said
    )
