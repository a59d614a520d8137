"""The caller's own session, and delegating from it."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from tollbar.admin.history.budgets import Budget, budget_of
from tollbar.admin.sessions.issuing import Minted
from tollbar.admin.sessions.spend import GrantInfo, describe_grants, features_in_sight
from tollbar.doors.rest.endpoint import Body, Endpoint, Exchange
from tollbar.gate.grants import allowance, capped_member, own_grants
from tollbar.packages.features import HOST_FEATURES
from tollbar.store.meters import read_meters


class OwnSession(Struct, rename="camel", kw_only=True):
    project_id: str
    user: str
    agent: str | None
    role: str
    priority: int
    features: Sequence[str]
    administers: Sequence[str]
    episode: str
    credential_id: str
    grants: Sequence[GrantInfo]
    expires_at: datetime | None
    attended: bool
    client: str | None
    allowance: Sequence[Budget]
    """Empty for a session that no sign-in made."""
    sign_in: Literal["link", "provider"] | None
    """How people sign in to this host."""


class Delegation(Body, frozen=True):
    grants: list[str]
    ttl: int | None = None


def own_session(exchange: Exchange) -> OwnSession:
    """Who I am: my features, grants, spend and expiry."""
    caller, gate = exchange.caller, exchange.services.gate
    session = caller.session
    project, settings, now = caller.index.project, exchange.services.settings, time.time()
    member = capped_member(caller.credential, project)
    caps = allowance(project, member) if member else ()
    seen = {"*", *features_in_sight(gate, caller)}
    with exchange.services.store.read() as db:
        keys = {key for _, key, *_ in own_grants(caller.credential)} | {key for _, key, _ in caps}
        meters = read_meters(db, keys)
    return OwnSession(
        project_id=session.project_id,
        user=session.user,
        agent=session.agent,
        role=session.role,
        priority=session.priority,
        features=features_in_sight(gate, caller),
        administers=[
            f for f in HOST_FEATURES if f.startswith("project.") and caller.administers(f)
        ],
        episode=session.episode,
        credential_id=caller.credential.id,
        grants=describe_grants(gate, caller, meters),
        expires_at=session.expires_at,
        attended=caller.attended,
        client=caller.credential.client,
        allowance=[
            budget_of(g, meters[key], now)
            for g, key, _ in caps
            if g.effect in seen or "*" in session.features
        ],
        sign_in=settings.way_in,
    )


def delegate(exchange: Exchange, body: Delegation) -> Minted:
    """Make a session for a sub-agent, with grants and a lifetime that fit within mine."""
    return exchange.admin.delegation.create(grants=body.grants, ttl=body.ttl)


ENDPOINTS = (
    Endpoint("GET", "/v1/session", own_session),
    Endpoint("POST", "/v1/sessions", delegate),
)
