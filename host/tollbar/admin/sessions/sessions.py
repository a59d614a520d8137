"""Minting, listing and revoking sessions."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.paging import LARGEST_PAGE, check_limit
from tollbar.admin.invitations import open_invitation
from tollbar.admin.members import insert_member
from tollbar.admin.sessions.issuing import DEFAULT_TTL, Minted, check_terms, draft, issue
from tollbar.admin.sessions.spend import GrantInfo, describe_grants
from tollbar.errors import InvalidRequest
from tollbar.gate.caller import derive, standing
from tollbar.gate.grants import own_grants
from tollbar.store import credentials
from tollbar.store.base import Where
from tollbar.store.credentials import Credential, revoke_credentials, select_credentials
from tollbar.store.meters import meter_key, read_meters
from tollbar.store.projects import Agent, Member, revise, scope_of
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
    client: str | None = None
    """The name of the OAuth client or the personal token, if a sign-in made the session."""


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

    def list(
        self,
        *,
        episode: str | None = None,
        user: str | None = None,
        live: bool = False,
        limit: int | None = None,
        after: str | None = None,
    ) -> Sequence[SessionInfo]:
        """The sessions that the caller could revoke, oldest first, and all unless there is a limit.

        `after` is the credential id of the last of an earlier page.
        """
        if limit is not None:
            check_limit(limit)
        now = time.time()
        with self._context.read("project.members") as tx:
            where = Where("project = ?", [tx.project.id])
            last = select_credentials(tx.db, where.matching(id=after), 1) if after else []
            if after and not (last and tx.outranks(_priority(tx, last[0]))):
                raise InvalidRequest("`after` is not a session, or was revoked: start again.")
            where = where.matching(episode=episode)
            if user is not None:
                holders = tx.project.holders.values()
                ids = [each.id for each in holders if tx.project.member_of(each).name == user]
                where = where.among("holder", ids)
            if live:
                where = where.also("expires_at > ?", now)
            found = (each for each in _from(tx, where, last) if tx.outranks(_priority(tx, each)))
            return [_info(tx, each, now) for each in islice(found, limit)]

    def revoke(self, credential_id: str | None = None, *, episode: str | None = None) -> int:
        """Revoke one session, or an episode's, with their descendants. Returns how many went."""
        if (credential_id is None) == (episode is None):
            raise InvalidRequest("Name either a credential id or an episode.")
        with self._context.change("project.members", revises=False) as tx:
            where = Where().matching(project=tx.project.id, id=credential_id, episode=episode)
            named = select_credentials(tx.db, where)
            tx.check_priority(*(_priority(tx, each) for each in named))
            return revoke_with_delegates(tx, named)


def revoke_with_delegates(tx: Transaction, named: Sequence[Credential]) -> int:
    doomed = {each.id: each for each in named}
    for root in {each.root for each in named}:
        family = select_credentials(tx.db, Where("root = ?", [root]))
        doomed |= {c.id: c for c in family if any(a.id in doomed for a in c.ancestors)}
    for id, each in sorted(doomed.items()):
        holder, name = scope_of(tx.project.holders[each.holder]), each.client
        tx.record(
            "session.revoke",
            id,
            holder=holder,
            episode=each.episode,
            **{"name": name} if name else {},
        )
    if doomed:
        revoke_credentials(tx.db, tx.project.id, "id", sorted(doomed))
    return len(doomed)


def _from(tx: Transaction, where: Where, last: Sequence[Credential]) -> Iterator[Credential]:
    """Those that follow the last of `last`, a page in memory at a time."""
    while True:
        rest = where
        for each in last[-1:]:
            at = each.created_at
            rest = where.also("created_at >= ? AND (created_at > ? OR id > ?)", at, at, each.id)
        yield from (last := select_credentials(tx.db, rest, LARGEST_PAGE))
        if len(last) < LARGEST_PAGE:
            return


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
    if user not in members and (invitation := open_invitation(tx, user)):
        return Member("", user, invitation.role)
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
        credential.client,
    )
