"""Invitations. One carries no credential: it becomes a membership at its user's first mint."""

import time
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.explain.advice import command
from tollbar.admin.members import check_not_member
from tollbar.errors import Forbidden, NotFound
from tollbar.gate.caller import at_full_role
from tollbar.packages.index import Index, PackageSet
from tollbar.store import Connection
from tollbar.store.projects import check_name, scope_of
from tollbar_sdk.access import can_assign_role

LIFETIME_SECONDS = 7 * 24 * 3600


class InvitationInfo(Struct, frozen=True, rename="camel"):
    user: str
    role: str
    invited_by: str
    expires_at: datetime


class _Invitation(Struct, frozen=True):
    user: str
    role: str
    inviter: str
    expires_at: float


def _pending(db: Connection, project: str) -> dict[str, _Invitation]:
    query = (
        "SELECT name, role, inviter, expires_at FROM invitations "
        "WHERE project = ? AND expires_at > ? ORDER BY name"
    )
    return {row[0]: _Invitation(*row) for row in db.rows(query, project, time.time())}


def _info(tx: Transaction, invitation: _Invitation) -> InvitationInfo:
    inviter = scope_of(tx.project.holders[invitation.inviter])
    return InvitationInfo(invitation.user, invitation.role, inviter, moment(invitation.expires_at))


class Invitations(Section):
    def list(self) -> Sequence[InvitationInfo]:
        with self._context.read("project.members") as tx:
            return [_info(tx, each) for each in _pending(tx.db, tx.project.id).values()]

    def create(self, user: str, *, role: str) -> InvitationInfo:
        """Replaces the user's earlier invitation, if the caller could withdraw that."""
        check_name(user, "user")
        check_name(role, "role")
        with self._context.change("project.members", revises=False) as tx:
            tx.check_roles(role)
            if (inviter := tx.own_holder()) is None:
                raise Forbidden("An invitation needs an inviter: the system adds a member at once.")
            check_not_member(tx, user)
            if earlier := _pending(tx.db, tx.project.id).get(user):
                tx.check_roles(earlier.role)
            invitation = _Invitation(user, role, inviter.id, time.time() + LIFETIME_SECONDS)
            _delete(tx, user)
            row = tx.project.id, user, role, inviter.id, invitation.expires_at
            tx.db.run("INSERT INTO invitations VALUES (?, ?, ?, ?, ?)", *row)
            tx.record("invitation.create", user, role=role)
            return _info(tx, invitation)

    def remove(self, user: str) -> None:
        with self._context.change("project.members", revises=False) as tx:
            if (invitation := _pending(tx.db, tx.project.id).get(user)) is None:
                raise NotFound(f"{user[:255]!r} has no invitation.")
            tx.check_roles(invitation.role)
            _delete(tx, user)
            tx.record("invitation.remove", user)


def _delete(tx: Transaction, user: str) -> None:
    tx.db.run("DELETE FROM invitations WHERE project = ? AND name = ?", tx.project.id, user)


def invited_role(tx: Transaction, user: str) -> str | None:
    """The role that the user was invited to, if the inviter could still invite them now."""
    if (invitation := _pending(tx.db, tx.project.id).get(user)) is None:
        return None
    project = tx.project
    inviter = at_full_role(
        project.holders[invitation.inviter], Index(project, PackageSet(()), PackageSet(()))
    )
    priority = project.role(invitation.role).priority
    if inviter.administers("project.members") and can_assign_role(
        inviter.session.priority, priority
    ):
        return invitation.role
    raise Forbidden(
        f"Whoever invited {user!r} can no longer give the role {invitation.role!r}: "
        f"invite them again, or use `{command(project.id, 'member add')}`."
    )
