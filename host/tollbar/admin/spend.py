"""A session's grants, with what each has spent and whether it reaches anything."""

import time
from collections.abc import Mapping, Sequence

from msgspec import Struct

from tollbar.gate import Caller, Gate
from tollbar.gate.grants import is_covered, metered_grants
from tollbar.packages.features import HOST_FEATURES
from tollbar.packages.surfaces import KINDS, Metered
from tollbar.store.meters import Meter
from tollbar_sdk import Grant
from tollbar_sdk.access import has_feature


class GrantInfo(Struct, frozen=True, rename="camel"):
    effect: str
    scope: str
    budget: int | None
    daily: bool
    spend: int
    reaches: bool
    """False where the role lacks the effect, or nothing in sight is covered by the grant."""


def describe_grants(gate: Gate, caller: Caller, meters: Mapping[str, Meter]) -> Sequence[GrantInfo]:
    """`meters` holds the keys that `metered_grants` gives for the caller's credential."""
    own = [*metered_grants(caller.credential)][-len(caller.session.grants) :]
    uses, now = _uses(gate, caller), time.time()
    return [
        GrantInfo(
            grant.effect,
            grant.scope,
            grant.budget,
            grant.daily,
            meters[key].spend(now, daily=grant.daily),
            any(_serves(grant, feature, scope) for feature, scope in uses),
        )
        for grant, key in own
    ]


def features_in_sight(gate: Gate, caller: Caller) -> Sequence[str]:
    """The session's features, less any that only hidden packages would give a meaning."""
    known = {"*", *(feature for feature, _ in _uses(gate, caller))}
    for overview in gate.list(caller, KINDS["package"]):
        known.update(feature.id for feature in overview.package.manifest.provided)
    return sorted(caller.session.features & known)


def _uses(gate: Gate, caller: Caller) -> set[tuple[str, str | None]]:
    """Each held feature that opens something, with the effect scope that it takes, if any."""
    uses: set[tuple[str, str | None]] = {
        (feature, "*" if feature.startswith("project.") else None) for feature in HOST_FEATURES
    }
    for kind in KINDS.values():
        for surface in gate.list(caller, kind):
            scope = surface.effect_scope if isinstance(surface, Metered) else None
            uses.update((feature, scope) for feature in surface.requires)
    for overview in gate.list(caller, KINDS["package"]):
        package = overview.package
        override = caller.index.project.placement(package.id).override
        uses.update((f, None) for f in (package.manifest.requires.access_feature, override) if f)
    return {use for use in uses if has_feature(caller.session, use[0])}


def _serves(grant: Grant, feature: str, effect_scope: str | None) -> bool:
    return is_covered([grant], feature, effect_scope or grant.scope)
