"""Minting, listing and revoking sessions."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.invitations import invited_role
from tollbar.admin.members import insert_member
from tollbar.admin.sessions.issuing import DEFAULT_TTL, Minted, check_terms, draft, issue
from tollbar.admin.sessions.spend import GrantInfo, describe_grants
from tollbar.errors import InvalidRequest
from tollbar.gate.caller import derive, standing
from tollbar.gate.grants import own_grants
from tollbar.store import credentials
from tollbar.store.credentials import Credential, select_credentials
from tollbar.store.meters import meter_key, read_meters
from tollbar.store.projects import Agent, Member, revise
from tollbar_sdk import Grant


class Preview(Struct, frozen=True, rename="camel"):
    """What a mint would grant."""

    user: str
    agent: str | None
    role: str
    invited: bool
    """Whether minting would turn an invitation into a membership."""
    episode_spend: int
    grants: Sequence[GrantInfo]


class SessionInfo(Struct, frozen=True, rename="camel"):
    credential_id: str
    user: str
    agent: str | None
    episode: str
    grants: Sequence[str]
    created_at: datetime
    expires_at: datetime
    expired: bool
    parent: str | None


class Sessions(Section):
    def mint(
        self,
        *,
        episode: str,
        grants: Iterable[str | Grant],
        user: str | None = None,
        agent: str | None = None,
        ttl: int = DEFAULT_TTL,
    ) -> Minted:
        """The token is returned once and never stored."""
        self._context.require_system()
        lent = check_terms(grants, ttl, self._context.registry.settings.limits)
        with self._context.change(revises=False) as tx:
            holder = _holder(tx, user, agent)
            if not holder.id:
                holder = insert_member(tx.db, tx.project.id, holder.name, holder.role)
                tx.record("invitation.accept", holder.name, role=holder.role)
                revise(tx.db, tx.project.id)
            credentials.claim_episode(tx.db, episode, tx.project.id)
            return issue(tx, holder, episode, lent, time.time() + ttl)

    def preview(
        self,
        *,
        episode: str,
        grants: Iterable[str | Grant],
        user: str | None = None,
        agent: str | None = None,
        ttl: int = DEFAULT_TTL,
    ) -> Preview:
        """Raises as `mint` would, and changes nothing."""
        self._context.require_system()
        lent = check_terms(grants, ttl, self._context.registry.settings.limits)
        index = self._context.index()
        with self._context.read() as tx:
            holder = _holder(tx, user, agent)
            credentials.check_episode(tx.db, episode, tx.project.id)
            project = replace(tx.project, holders={**tx.project.holders, holder.id: holder})
            credential = draft(tx, holder, episode, lent)
            caller = derive(credential, replace(index, project=project))
            total = meter_key(episode, "", "*", "*")
            meters = read_meters(tx.db, {total, *(key for _, key in own_grants(credential))})
        session, described = caller.session, describe_grants(self._context.gate, caller, meters)
        return Preview(
            session.user, session.agent, session.role, not holder.id, meters[total].total, described
        )

    def list(self, *, episode: str | None = None) -> Sequence[SessionInfo]:
        """The sessions that the caller could revoke, expired ones too, oldest first."""
        now = time.time()
        with self._context.read("project.members") as tx:
            return [
                _info(tx, each, now)
                for each in select_credentials(tx.db, "project = ?", tx.project.id)
                if episode in (None, each.episode) and tx.outranks(_priority(tx, each))
            ]

    def revoke(self, credential_id: str | None = None, *, episode: str | None = None) -> int:
        """Revoke one session, or an episode's, with their descendants. Returns how many went."""
        column, value = ("c.id", credential_id) if episode is None else ("episode", episode)
        if value is None or None not in (credential_id, episode):
            raise InvalidRequest("Name either a credential id or an episode.")
        if not value.isprintable():
            return 0
        with self._context.change("project.members", revises=False) as tx:
            named = select_credentials(tx.db, f"project = ? AND {column} = ?", tx.project.id, value)
            tx.check_priority(*(_priority(tx, each) for each in named))
            doomed = {each.id for each in named}
            for root in {each.root for each in named}:
                family = select_credentials(tx.db, "root = ?", root)
                doomed |= {c.id for c in family if any(a.id in doomed for a in c.ancestors)}
            for id in sorted(doomed):
                tx.db.run("DELETE FROM credentials WHERE id = ?", id)
                tx.record("session.revoke", id)
            return len(doomed)


def _holder(tx: Transaction, user: str | None, agent: str | None) -> Member | Agent:
    """Whom a mint is for. An invited user comes back as a member without an id."""
    members = tx.project.members
    if agent is not None:
        if user is not None:
            raise InvalidRequest("A session is for a user or an agent: give one of them.")
        return tx.agent(agent)
    if user is None:
        if len(members) != 1:
            raise InvalidRequest("The project has several members: say who with --user or --agent.")
        return next(iter(members.values()))
    if user not in members and (role := invited_role(tx, user)):
        return Member("", user, role)
    return tx.member(user)


def _priority(tx: Transaction, credential: Credential) -> int:
    return standing(tx.project, tx.project.holders[credential.holder]).priority


def _info(tx: Transaction, credential: Credential, now: float) -> SessionInfo:
    holder = tx.project.holders[credential.holder]
    is_agent = isinstance(holder, Agent)
    return SessionInfo(
        credential.id,
        tx.project.member_of(holder).name,
        holder.name if is_agent else None,
        credential.episode,
        [str(grant) for grant in credential.grants],
        moment(credential.created_at),
        moment(credential.expires_at or 0),
        credential.has_expired(now),
        credential.ancestors[-1].id if credential.ancestors else None,
    )
