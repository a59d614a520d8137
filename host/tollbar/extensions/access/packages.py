"""Applies `[packages]` and `[servers]`."""

import re
from collections.abc import Collection, Mapping

from msgspec import structs

from tollbar.admin.packages import change_placement, check_override
from tollbar.errors import InvalidRequest
from tollbar.extensions.access.batch import Batch
from tollbar.extensions.access.exporting import DIGEST_PREFIX, digests_of
from tollbar.extensions.access.reading import AccessFile
from tollbar.extensions.access.tables import ANY_DEFINITIONS, PackageEntry
from tollbar.extensions.mounts.pinning import requiring
from tollbar.packages.manifest import ID_PATTERN
from tollbar.packages.names import Invalid, check_feature
from tollbar.store.pins import NOTHING, read_pin, save_pin
from tollbar.store.projects import Placement
from tollbar.support.documents import nearest


def apply_packages(batch: Batch, file: AccessFile, wanted: Mapping[str, PackageEntry]) -> None:
    """One that the file leaves out stays as it is, since a reset would open it to everyone."""
    loaded = {each.package.id: each for each in batch.index().loaded}
    _check_ids(batch, file, "packages", wanted, loaded.keys() | batch.now.placements.keys())
    limited = {id for id, each in batch.now.placements.items() if each != Placement()}
    if kept := sorted(limited - wanted.keys()):
        batch.outcome.warnings.append(
            "these packages stay disabled, scoped or restricted although the file lacks them: "
            f"{', '.join(kept)}. To change that, list them."
        )
    for id in sorted(wanted):
        was, new = batch.now.placement(id), Placement(**structs.asdict(wanted[id]))
        if new == was:
            continue
        with file.at("packages", id, "override"), batch.read() as tx:
            if new.override != was.override and id in loaded:
                check_override(tx, batch.index(), new.override)
            elif new.override is not None:
                _check_feature(new.override)
        source_scope = loaded[id].package.scope if id in loaded else "project"
        with file.at("packages", id, "scope"), batch.change() as tx:
            change_placement(tx, id, new, source_scope=source_scope)
        if new.enabled and id in loaded and loaded[id].state == "dormant":
            batch.outcome.warnings.append(
                f"{id} is disabled in every project, so it was not imported: its tools are not "
                "shown here, and serving them takes a reload."
            )


def apply_servers(batch: Batch, file: AccessFile, wanted: Mapping[str, str]) -> None:
    """Of a server that the file leaves out, nothing is accepted."""
    with batch.read() as tx:
        current = digests_of(tx, batch.registry.settings)
    _check_ids(batch, file, "servers", wanted, current)
    for id in sorted({*wanted, *current}):
        with file.at("servers", id):
            digest = _digest(wanted[id]) if id in wanted else NOTHING
        pin = read_pin(batch.db, batch.project, id)
        if digest == current.get(id) or (digest == ANY_DEFINITIONS and not pin.required):
            continue
        with batch.change() as tx:
            detail = {"package": id, "private": tx.project.placement(id).scope != "project"}
            if digest == ANY_DEFINITIONS:
                # The next listing is then the first.
                pin = pin._replace(required=None, incomplete=pin.incomplete or pin.is_held)
                tx.record("server.unpin", id, **detail)
            elif digest == NOTHING:
                pin = requiring(pin, digest)
                tx.record("server.withdraw", id, **detail)
            else:
                pin = requiring(pin, digest)
                tx.record("server.pin", id, digest=DIGEST_PREFIX + digest, **detail)
            save_pin(tx.db, tx.project.id, id, pin)


def _digest(text: str) -> str:
    if not re.fullmatch(rf"{ANY_DEFINITIONS}|{DIGEST_PREFIX}[0-9a-f]{{64}}", text):
        raise InvalidRequest(
            f"{text[:80]!r} is not a digest: copy the one that `tollbar access export` prints, "
            f'or write "{ANY_DEFINITIONS}".'
        )
    return text.removeprefix(DIGEST_PREFIX)


def _check_feature(feature: str) -> None:
    try:
        check_feature(feature)
    except Invalid as error:
        raise InvalidRequest(f"{error.cause}; {error.fix}.") from None


def _check_ids(
    batch: Batch, file: AccessFile, section: str, wanted: Collection[str], known: Collection[str]
) -> None:
    """An unknown one may be installed later, unless it looks like a slip for one that is here."""
    unlisted = sorted(each for each in known if each not in wanted)
    for id in (each for each in wanted if each not in known):
        with file.at(section, id):
            if near := nearest(id, unlisted):
                raise InvalidRequest(f"This host has no {id[:80]!r}: write {near}, or list both.")
            if not re.fullmatch(ID_PATTERN, id):
                raise InvalidRequest(f"{id[:80]!r} cannot be a package's id: correct it.")
        if section == "packages" or id not in (file.access.packages or ()):
            batch.outcome.warnings.append(
                f"{file.place(section, id)}: this host has no {id}, so that holds once it does."
            )
