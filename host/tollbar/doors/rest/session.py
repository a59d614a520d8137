"""The caller's own session, and delegating from it."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.sessions.issuing import Minted
from tollbar.admin.sessions.spend import GrantInfo, describe_grants, features_in_sight
from tollbar.doors.rest.endpoint import Body, Endpoint, Exchange
from tollbar.gate.grants import own_grants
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


class Delegation(Body, frozen=True):
    grants: list[str]
    ttl: int | None = None


def own_session(exchange: Exchange) -> OwnSession:
    """Who I am: my features, grants, spend and expiry."""
    caller, gate = exchange.caller, exchange.services.gate
    session = caller.session
    with exchange.services.store.read() as db:
        meters = read_meters(db, {key for _, key in own_grants(caller.credential)})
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
    )


def delegate(exchange: Exchange, body: Delegation) -> Minted:
    """Make a session for a sub-agent, with grants and a lifetime that fit within mine."""
    return exchange.admin.delegation.create(grants=body.grants, ttl=body.ttl)


ENDPOINTS = (
    Endpoint("GET", "/v1/session", own_session),
    Endpoint("POST", "/v1/sessions", delegate),
)
