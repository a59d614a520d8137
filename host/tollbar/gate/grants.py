"""What a grant covers, what it limits, and what may be delegated from it."""

import re
from collections.abc import Iterable, Iterator, Mapping

from tollbar.errors import InvalidRequest
from tollbar.store.credentials import Credential
from tollbar.store.meters import Meter, meter_key
from tollbar_sdk import Grant

_GRANT = re.compile(r"(\*|[^\s=*]{1,128})=(\S{1,256}):(?:unlimited|([0-9]{1,15})(/day)?)")


def parse_grant(grant: str | Grant) -> Grant:
    text = str(grant)
    match = _GRANT.fullmatch(text) if text.isprintable() else None
    if match is None:
        raise InvalidRequest(
            f"{text[:200]!r} is not a grant: write EFFECT=SCOPE:BUDGET, such as notes.write=*:50, "
            "where the effect is one feature or *, "
            "and the budget a whole number, N/day or unlimited."
        )
    effect, scope, budget, daily = match.groups()
    return Grant(effect, scope, None if budget is None else int(budget), daily is not None)


def covering(feature: str, effect_scope: str) -> set[tuple[str, str]]:
    """Each (effect, scope) with which a grant covers this feature of a call."""
    return {(feature, effect_scope), (feature, "*"), ("*", effect_scope), ("*", "*")}


def is_covered(grants: Iterable[Grant], feature: str, effect_scope: str) -> bool:
    pairs = covering(feature, effect_scope)
    return any((grant.effect, grant.scope) in pairs for grant in grants)


def shared_features(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    """What both sides have, where `*` on one side means all that the other has."""
    if "*" in first:
        return second
    return first if "*" in second else first & second


def fits_within(child: Grant, parent: Grant) -> bool:
    if not is_covered([parent], child.effect, child.scope):
        return False
    if parent.budget is None:
        return True
    renews_beyond = child.daily and not parent.daily
    return child.budget is not None and child.budget <= parent.budget and not renews_beyond


def metered_grants(credential: Credential) -> Iterator[tuple[Grant, str]]:
    """Every grant that binds the credential, its own last, each with the key of its spend.

    A minted grant counts the whole episode; a delegated one only its session and descendants.
    """
    chain = (*(ancestor.grants for ancestor in credential.ancestors), credential.grants)
    for delegate, grants in zip(("", *credential.lineage), chain, strict=True):
        for grant in grants:
            yield grant, meter_key(credential.episode, delegate, grant.effect, grant.scope)


def own_grants(credential: Credential) -> list[tuple[Grant, str]]:
    """The part of `metered_grants` that is the credential's own."""
    return [*metered_grants(credential)][-len(credential.grants) :]


def meters_of_call(credential: Credential, features: Iterable[str], effect_scope: str) -> set[str]:
    """The keys of all the spend that a call adds to, even for grants that are not yet minted."""
    return {
        meter_key(credential.episode, delegate, effect, scope)
        for delegate in ("", *credential.lineage)
        for feature in features
        for effect, scope in covering(feature, effect_scope)
    }


def overspent(
    credential: Credential, keys: set[str], meters: Mapping[str, Meter], cost: int, now: float
) -> Iterator[tuple[Grant, int]]:
    """Each grant that covers a call and has no room for it, with its spend.

    `keys` are the call's, from `meters_of_call`.
    """
    for grant, key in metered_grants(credential):
        if grant.budget is not None and key in keys:
            spend = meters[key].spend(now, daily=grant.daily)
            if spend + cost > grant.budget:
                yield grant, spend
