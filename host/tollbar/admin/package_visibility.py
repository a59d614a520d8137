"""Which packages exist for whoever is administering."""

from collections.abc import Sequence

from tollbar.admin.context import Transaction
from tollbar.gate import Caller, Gate
from tollbar.packages.index import Index
from tollbar.packages.surfaces import KINDS, Loaded, Overview, Surface

FEATURES = ("project.packages", "project.roles")


def managed(index: Index, caller: Caller | None) -> Sequence[Loaded]:
    """Every package for the system; the project-scoped ones for a caller who manages them."""
    if caller is None:
        return index.loaded
    if not any(map(caller.administers, FEATURES)):
        return ()
    return [each for each in index.loaded if index.is_shared(each.package)]


def package_ids(gate: Gate, caller: Caller) -> set[str]:
    """The packages that the caller sees or manages."""
    seen = {overview.package.id for overview in gate.list(caller, Overview)}
    return seen | {each.package.id for each in managed(caller.index, caller)}


def surfaces(gate: Gate, index: Index, tx: Transaction) -> Sequence[Surface]:
    """Those that the caller sees, and with `project.roles` all of the project-scoped packages'."""
    if (caller := tx.caller) is None:
        return [surface for kind in KINDS.values() for surface in index.surfaces(kind)]
    seen = {surface for kind in KINDS.values() for surface in gate.list(caller, kind)}
    explains = caller.administers("project.roles")
    return [
        surface
        for kind in KINDS.values()
        for surface in index.surfaces(kind)
        if surface in seen or (explains and index.is_shared(surface.package))
    ]
