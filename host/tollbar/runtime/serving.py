"""Which installed packages a worker serves, so that its successor can be held to the same."""

from collections.abc import Iterator

from msgspec import Struct

from tollbar.errors import SetupError
from tollbar.packages.registry import Registry
from tollbar.store.projects import project_ids


class Serving(Struct, frozen=True):
    versions: dict[str, str]
    """By id, of each package that was imported."""
    faults: dict[str, dict[str, str]]
    """By id and project, why a package that is enabled there is quarantined."""


def serving_of(registry: Registry) -> Serving:
    with registry.store.read() as db:
        projects = project_ids(db)
    faults: dict[str, dict[str, str]] = {}
    for index in map(registry.preview, projects):
        active = {package.id for package in index.installed.active}
        for each in index.installed.loaded:
            id = each.package.id
            is_down = each.state == "quarantined" and id not in active
            if is_down and index.project.placement(id).enabled:
                errors = (str(fault) for fault in each.faults if fault.level == "error")
                faults.setdefault(id, {})[index.project.id] = " ".join(errors)
    return Serving({each.id: each.version for each in registry.installed.active}, faults)


def check_none_lost(before: Serving, after: Serving) -> None:
    lost = {
        f"The package {id} would stop working: {fault}": None
        for id, faults in after.faults.items()
        for project, fault in faults.items()
        if id in before.versions and project not in before.faults.get(id, ())
    }
    if lost:
        raise SetupError("\n".join(lost))


def differences(before: Serving, after: Serving) -> Iterator[str]:
    for id in sorted({*before.versions, *after.versions, *after.faults}):
        old, new = before.versions.get(id), after.versions.get(id)
        if id in after.faults:
            yield from {
                f"{id} is quarantined: {fault}": None for fault in after.faults[id].values()
            }
        elif new is None:
            yield f"{id} is no longer served."
        elif old is None or id in before.faults:
            yield f"{id} {new}".strip() + " is now served."
        elif old != new:
            yield f"{id} moved from {old} to {new}."
