"""Whether a package is being served, and its faults as the asker may read them."""

import os
import re
from collections.abc import Sequence

from msgspec import Struct, structs

from tollbar.admin.context import AdminContext, Transaction
from tollbar.packages.index import Index
from tollbar.packages.package import Fault, Package
from tollbar.packages.surfaces import Loaded
from tollbar.store.boots import Boot, last_boot, stuck_threads
from tollbar_sdk.access import has_feature

_ABSOLUTE_PATH = re.compile(r"""(?<![\w:/.~-])(?:/|[A-Za-z]:\\)[^\s'"),;]+""")


class Health(Struct, frozen=True):
    faults: Sequence[Fault]
    last_boot: Sequence[str]
    """The faults for which `serve` last quarantined a package that loads here."""
    quarantined: bool
    dormant: bool
    drift: str | None
    """How the package differs from what the host last started with."""
    stuck: int
    """Threads that still run a function after its timeout."""


class Examiner:
    """A caller is talking to the running host. The system may be a command that runs beside it."""

    def __init__(self, context: AdminContext, tx: Transaction, index: Index) -> None:
        self._stuck = stuck_threads(tx.db, context.live_workers(tx))
        self._caller = tx.caller
        self._index = index
        self._boot = None if tx.caller else last_boot(tx.db)

    def health(self, loaded: Loaded) -> Health:
        package, quarantined = loaded.package, loaded.state == "quarantined"
        boot = self._boot if package.origin != "folder" else None
        here = boot.in_projects.get(self._index.project.id, {}) if boot else {}
        then = (boot.quarantined | here).get(package.id, []) if boot and not quarantined else []
        dormant = package.id in boot.dormant if boot else loaded.state == "dormant"
        drift = _drift(package, boot) if boot and not quarantined else None
        stuck = self._stuck[package.id]
        return Health(self._faults(loaded), then, quarantined or bool(then), dormant, drift, stuck)

    def without_paths(self, text: str, package: Package) -> str:
        """For a caller, paths in the package become relative, and all others go."""
        if self._caller is None:
            return text
        # Known folders go first and whole, because their names may hold spaces.
        folders = {each.package.root for each in self._index.loaded}
        folders |= {source.path for source in self._index.project.sources.values()}
        names = sorted((str(each) for each in folders if each.is_absolute()), key=len, reverse=True)

        def shorten(match: re.Match[str]) -> str:
            if match[1] == str(package.root):
                return (match[2] or "").lstrip(os.sep) or "the package's folder"
            return "[path]"

        known = "|".join(map(re.escape, names)) or "(?!)"
        text = re.sub(rf"""({known})(?![\w.-])([\\/][^\s'"),;]*)?""", shorten, text)
        return _ABSOLUTE_PATH.sub("[path]", text)

    def _faults(self, loaded: Loaded) -> Sequence[Fault]:
        if self._caller is None:
            return loaded.faults
        # A lesser fault names a part of the package whose own gate could not be read.
        sees_all = has_feature(self._caller.session, "*") or loaded.package.origin == "server"
        shown = [fault for fault in loaded.faults if sees_all or fault.level == "error"]
        return [self._told(fault, loaded.package) for fault in shown]

    def _told(self, fault: Fault, package: Package) -> Fault:
        file, cause, fix = (
            self.without_paths(text, package) for text in (fault.file, fault.cause, fault.fix)
        )
        return structs.replace(fault, file=file, cause=cause, fix=fix)


def _drift(package: Package, boot: Boot) -> str | None:
    if package.id not in boot.versions:
        return f"without {package.id}"
    then, now = boot.versions[package.id], package.version
    if then and now and then != now:
        return f"with {package.id} {then}, and {now} is installed now"
    return None
