"""Minting, delegating, listing and revoking sessions."""

import math
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import Struct

from tollbar.admin.desk import Section, Work, moment
from tollbar.admin.invitations import invited_role
from tollbar.admin.members import insert_member
from tollbar.admin.spend import GrantInfo, describe_grants
from tollbar.errors import Forbidden, InvalidRequest
from tollbar.gate import Caller
from tollbar.gate.caller import derive, standing
from tollbar.gate.grants import fits_within, metered_grants, parse_grant
from tollbar.store import credentials
from tollbar.store.credentials import Ancestor, Credential, credential_id, select_credentials
from tollbar.store.meters import meter_key, read_meters
from tollbar.store.projects import Agent, Member, revise, scope_of
from tollbar_sdk import Grant

DEFAULT_TTL = 3600
LONGEST_TTL = 100 * 365 * 86_400


class Minted(Struct, frozen=True, rename="camel"):
    token: str
    credential_id: str
    expires_at: datetime

    def __repr__(self) -> str:
        return f"Minted(credential_id={self.credential_id!r})"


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
        self._desk.require_system()
        lent = self._parse(grants, ttl)
        with self._desk.change(revises=False) as work:
            holder = _holder(work, user, agent)
            if not holder.id:
                holder = insert_member(work.db, work.project.id, holder.name, holder.role)
                work.record("invitation.accept", holder.name, role=holder.role)
                revise(work.db, work.project.id)
            credentials.claim_episode(work.db, episode, work.project.id)
            return _issue(work, "session.mint", holder, episode, lent, time.time() + ttl)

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
        self._desk.require_system()
        lent, index = self._parse(grants, ttl), self._desk.index()
        with self._desk.read() as work:
            holder = _holder(work, user, agent)
            credentials.check_episode(work.db, episode, work.project.id)
            project = replace(work.project, holders={**work.project.holders, holder.id: holder})
            draft = _credential("", work, holder, episode, lent, None)
            caller = derive(draft, replace(index, project=project))
            total = meter_key(episode, "", "*", "*")
            meters = read_meters(work.db, {total, *(key for _, key in metered_grants(draft))})
        session, described = caller.session, describe_grants(self._desk.gate, caller, meters)
        return Preview(
            session.user, session.agent, session.role, not holder.id, meters[total].total, described
        )

    def delegate(self, *, grants: Iterable[str | Grant], ttl: int | None = None) -> Minted:
        """A session for the same holder and episode that fits within the caller's.

        Without `ttl` it lasts an hour, or as long as the caller's if that is less.
        """
        lent = self._parse(grants, DEFAULT_TTL if ttl is None else ttl)
        with self._desk.change(revises=False) as work:
            if work.caller is None or work.caller.identity:
                raise Forbidden(
                    "Only a minted session can delegate, because only it can be revoked."
                )
            parent = work.caller.credential
            for grant in lent:
                if not any(fits_within(grant, held) for held in parent.grants):
                    raise Forbidden(f"The grant {grant} does not fit within any of your session's.")
            now, latest = time.time(), parent.expires_at or math.inf
            if ttl is not None and now + ttl > latest:
                raise Forbidden(f"Your session ends in {int(latest - now)} s: give a shorter ttl.")
            self._check_family(work, work.caller, now)
            ancestors = (*parent.ancestors, Ancestor(parent.id, parent.grants))
            holder, expiry = (
                work.project.holders[parent.holder],
                min(now + (ttl or DEFAULT_TTL), latest),
            )
            return _issue(work, "session.delegate", holder, parent.episode, lent, expiry, ancestors)

    def list(self, *, episode: str | None = None) -> Sequence[SessionInfo]:
        """The sessions that the caller could revoke, expired ones too, oldest first."""
        now = time.time()
        with self._desk.read("project.members") as work:
            return [
                _info(work, each, now)
                for each in select_credentials(work.db, "project = ?", work.project.id)
                if episode in (None, each.episode) and work.outranks(_priority(work, each))
            ]

    def revoke(self, credential_id: str | None = None, *, episode: str | None = None) -> int:
        """Revoke one session, or an episode's, with their descendants. Returns how many went."""
        column, value = ("c.id", credential_id) if episode is None else ("episode", episode)
        if value is None or None not in (credential_id, episode):
            raise InvalidRequest("Name either a credential id or an episode.")
        if not value.isprintable():
            return 0
        with self._desk.change("project.members", revises=False) as work:
            named = select_credentials(
                work.db, f"project = ? AND {column} = ?", work.project.id, value
            )
            work.check_priority(*(_priority(work, each) for each in named))
            doomed = {each.id for each in named}
            for root in {each.root for each in named}:
                family = select_credentials(work.db, "root = ?", root)
                doomed |= {c.id for c in family if any(a.id in doomed for a in c.ancestors)}
            for id in sorted(doomed):
                work.db.run("DELETE FROM credentials WHERE id = ?", id)
                work.record("session.revoke", id)
            return len(doomed)

    def _parse(self, grants: Iterable[str | Grant], ttl: int) -> tuple[Grant, ...]:
        if type(ttl) is not int or not 0 < ttl <= LONGEST_TTL:
            raise InvalidRequest(f"A ttl is a whole number of seconds from 1 to {LONGEST_TTL}.")
        given = [grants] if isinstance(grants, str) else [*grants]
        most = self._desk.registry.settings.limits.grants
        if not 0 < len(given) <= most:
            raise InvalidRequest(
                f"A session takes at least one grant, up to the limit grants ({most})."
            )
        return tuple(dict.fromkeys(map(parse_grant, given)))

    def _check_family(self, work: Work, parent: Caller, now: float) -> None:
        limits, root = self._desk.registry.settings.limits, parent.credential.root
        if len(parent.credential.ancestors) >= limits.delegation_depth:
            raise Forbidden(f"This is past the limit delegation-depth ({limits.delegation_depth}).")
        # Expired delegates go now, or a session could grow the store without bound.
        work.db.run("DELETE FROM credentials WHERE root = ? AND expires_at <= ?", root, now)
        family = work.db.value("SELECT COUNT(*) FROM credentials WHERE root = ?", root)
        if family - 1 >= limits.descendants:
            raise Forbidden(
                f"The minted session is at the limit descendants ({limits.descendants}): "
                "wait for some to expire."
            )


def _holder(work: Work, user: str | None, agent: str | None) -> Member | Agent:
    """Whom a mint is for. An invited user comes back as a member without an id."""
    members = work.project.members
    if agent is not None:
        if user is not None:
            raise InvalidRequest("A session is for a user or an agent: give one of them.")
        return work.agent(agent)
    if user is None:
        if len(members) != 1:
            raise InvalidRequest("The project has several members: say who with --user or --agent.")
        return next(iter(members.values()))
    if user not in members and (role := invited_role(work, user)):
        return Member("", user, role)
    return work.member(user)


def _credential(
    id: str,
    work: Work,
    holder: Member | Agent,
    episode: str,
    grants: tuple[Grant, ...],
    expires_at: float | None,
    ancestors: tuple[Ancestor, ...] = (),
) -> Credential:
    return Credential(
        id=id,
        project=work.project.id,
        holder=holder.id,
        episode=episode,
        grants=grants,
        created_at=time.time(),
        expires_at=expires_at,
        ancestors=ancestors,
    )


def _issue(
    work: Work,
    action: str,
    holder: Member | Agent,
    episode: str,
    grants: tuple[Grant, ...],
    expires_at: float,
    ancestors: tuple[Ancestor, ...] = (),
) -> Minted:
    token = secrets.token_hex(32)
    id = credential_id(token)
    credential = _credential(id, work, holder, episode, grants, expires_at, ancestors)
    credentials.save_credential(work.db, credential)
    work.record(action, id, holder=scope_of(holder), episode=episode, grants=[*map(str, grants)])
    return Minted(token, id, moment(expires_at))


def _priority(work: Work, credential: Credential) -> int:
    return standing(work.project, work.project.holders[credential.holder]).priority


def _info(work: Work, credential: Credential, now: float) -> SessionInfo:
    holder = work.project.holders[credential.holder]
    is_agent = isinstance(holder, Agent)
    return SessionInfo(
        credential.id,
        work.project.member_of(holder).name,
        holder.name if is_agent else None,
        credential.episode,
        [str(grant) for grant in credential.grants],
        moment(credential.created_at),
        moment(credential.expires_at or 0),
        credential.has_expired(now),
        credential.ancestors[-1].id if credential.ancestors else None,
    )
