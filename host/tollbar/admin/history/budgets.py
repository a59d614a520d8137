"""An episode's live sessions, with each grant's budget and spend."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tollbar.admin.context import Transaction, moment
from tollbar.admin.history.usage import Usage
from tollbar.admin.history.visibility import audits
from tollbar.gate import Caller, Gate
from tollbar.gate.grants import covering, own_grants
from tollbar.packages.surfaces import Route, Tool
from tollbar.store.credentials import Credential, select_credentials
from tollbar.store.meters import DAY_SECONDS, Meter, meter_key, read_meters
from tollbar.store.projects import Agent, Member
from tollbar_sdk import Grant


class Budget(Struct, frozen=True):
    effect: str
    scope: str
    budget: int | None
    daily: bool
    spend: int


class LiveSession(Struct, frozen=True, rename="camel"):
    credential_id: str
    user: str
    agent: str | None
    parent: str | None
    expires_at: datetime | None
    grants: Sequence[Budget]


def live_sessions(
    gate: Gate, tx: Transaction, episode: str, usage: Sequence[Usage]
) -> Sequence[LiveSession]:
    """The caller's session and its descendants, or for an auditor all."""
    caller, now = tx.caller, time.time()
    live = select_credentials(
        tx.db, "project = ? AND episode = ? AND expires_at > ?", tx.project.id, episode, now
    )
    if caller and caller.identity and caller.session.episode == episode:
        live.insert(0, caller.credential)
    own = {each.id for each in live if caller is None or _descends(each, caller.credential.id)}
    live = [each for each in live if each.id in own or audits(tx)]
    exact = read_meters(
        tx.db, {key for each in live if each.id in own for _, key in own_grants(each)}
    )
    # Another session's meters also count calls to surfaces that are hidden from an auditor.
    seen = _seen(gate, caller, episode, usage) if caller and len(live) > len(own) else {}
    sessions = []
    for each in live:
        meters = exact if each.id in own else seen
        budgets = [_budget(grant, meters.get(key, Meter()), now) for grant, key in own_grants(each)]
        sessions.append(_describe(tx, each, budgets))
    return sessions


def _budget(grant: Grant, meter: Meter, now: float) -> Budget:
    spend = meter.spend(now, daily=grant.daily)
    return Budget(grant.effect, grant.scope, grant.budget, grant.daily, spend)


def _descends(credential: Credential, id: str) -> bool:
    return credential.id == id or any(each.id == id for each in credential.ancestors)


def _seen(gate: Gate, caller: Caller, episode: str, usage: Sequence[Usage]) -> dict[str, Meter]:
    """The meters as they would stand had only the calls in the caller's sight been made."""
    surfaces = {(s.kind, s.name): s for kind in (Tool, Route) for s in gate.list(caller, kind)}
    total: Counter[str] = Counter()
    today: Counter[str] = Counter()
    for use in usage:
        if surface := surfaces.get((use.kind, use.surface)):
            pairs = {pair for f in surface.requires for pair in covering(f, surface.effect_scope)}
            for delegate in ("", *use.lineage.split()):
                for key in (meter_key(episode, delegate, *pair) for pair in pairs):
                    total[key] += use.spend
                    today[key] += use.today
    day = int(time.time() // DAY_SECONDS)
    return {key: Meter(total[key], day, today[key]) for key in total}


def _describe(tx: Transaction, credential: Credential, budgets: Sequence[Budget]) -> LiveSession:
    holder = tx.project.holders.get(credential.holder)
    if holder is None:
        # Only the caller's own login has no member behind it.
        holder = Member(credential.holder, tx.caller.session.user if tx.caller else "", "")
    return LiveSession(
        credential.id,
        tx.project.member_of(holder).name,
        holder.name if isinstance(holder, Agent) else None,
        credential.ancestors[-1].id if credential.ancestors else None,
        None if credential.expires_at is None else moment(credential.expires_at),
        budgets,
    )
