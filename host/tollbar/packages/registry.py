"""Holds what is loaded, and each project's index at its latest revision."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import ModuleType

from tollbar.packages.code.collecting import new_manager
from tollbar.packages.config import Configs
from tollbar.packages.defaults import merge_defaults, open_offers
from tollbar.packages.discovery.folders import fingerprint, load_folders
from tollbar.packages.discovery.installed import load_installed
from tollbar.packages.index import Index, PackageSet
from tollbar.packages.package import Fault, Package
from tollbar.settings import Settings
from tollbar.store import Connection, Store
from tollbar.store.projects import NOBODY, Agent, Project, lock_project, read_project

Known = set[tuple[str, str, str]]
"""The packages that a project has met: id, provider and origin."""


class Registry:
    """All but `cached` blocks. Packages are imported when first needed."""

    def __init__(
        self, store: Store, settings: Settings, modules: Sequence[ModuleType] | None = None
    ) -> None:
        self.store = store
        self.settings = settings
        self.configs = Configs(settings)
        self.manager = new_manager()
        self._modules = modules
        self._lock = threading.RLock()
        self._indexes: dict[str, Index] = {}
        self._scans: dict[str, tuple[Hashable, Hashable, PackageSet]] = {}

    @cached_property
    def installed(self) -> PackageSet:
        with self.store.read() as db:
            known = db.rows("SELECT package, provider FROM known_packages WHERE origin != 'folder'")
            unwanted = db.rows(
                "SELECT package FROM placements WHERE enabled = 0 GROUP BY package "
                "HAVING COUNT(*) = (SELECT COUNT(*) FROM projects)"
            )
        return PackageSet(
            load_installed(
                self.manager,
                modules=self._modules,
                known=dict(known),
                wanted=lambda id: (id,) not in unwanted,
                limits=self.settings.limits,
            )
        )

    def quarantine(self, package: Package, fault: Fault) -> None:
        """Withdraw an installed package that loaded but cannot start."""
        with self._lock:
            if package.plugin is not None:
                self.manager.unregister(package.plugin)
            self.installed = PackageSet(
                replace(each, state="quarantined", surfaces=(), faults=(*each.faults, fault))
                if each.package is package
                else each
                for each in self.installed.loaded
            )
            self._indexes.clear()

    def cached(self, project: str, revision: int | None) -> Index | None:
        index = self._indexes.get(project)
        return index if index and index.project.revision == revision else None

    def index(self, project: str, revision: int | None = None) -> Index:
        """The project as it stands, after meeting any package that is new to it."""
        with self._lock:
            if index := self.cached(project, revision):
                return index
            index = self.preview(project)
            with self.store.read() as db:
                due = open_offers(db, index) or _active(index) - _known(db, project)
            if due:
                with self.store.write() as db:
                    index = replace(index, project=lock_project(db, project))
                    _remember(db, index)
                    merge_defaults(db, index)
                index = self.preview(project)
            self._indexes[project] = index
            return index

    def preview(self, project: str) -> Index:
        """The project as it stands. Writes nothing, so new packages have granted nothing yet."""
        with self._lock:
            installed = self.installed
            with self.store.read() as db:
                state, known = read_project(db, project), _known(db, project)
            return Index(state, installed, self._folders(state, known))

    def poll(self) -> None:
        """Forget each index whose sources have changed on disk."""
        for project, index in list(self._indexes.items()):
            paths = [source.path for source in index.project.sources.values()]
            if paths and fingerprint(paths) != self._scans[project][1]:
                self._indexes.pop(project, None)

    def _folders(self, project: Project, known: Known) -> PackageSet:
        sources = [(s.path, s.scope) for s in project.sources.values() if s.scope != NOBODY]
        taken = [
            (p.package.id, project.placement(p.package.id).scope) for p in self.installed.loaded
        ]
        inputs = (tuple(sources), tuple(taken), tuple(project.agents.values()))
        on_disk = fingerprint([source.path for source in project.sources.values()])
        last = self._scans.get(project.id)
        if last is None or last[:2] != (inputs, on_disk):
            loaded = load_folders(
                sources,
                taken=taken,
                known={provider for _, provider, origin in known if origin == "folder"},
                overlap=partial(_overlap, project),
                limits=self.settings.limits,
            )
            last = self._scans[project.id] = inputs, on_disk, PackageSet(loaded)
        return last[2]


def _overlap(project: Project, first: str, second: str) -> bool:
    """Whether one caller could be in both scopes. An agent is in its member's too."""

    def reach(scope: str) -> set[str]:
        kind, _, name = scope.partition(":")
        agent: Agent | None = project.agents.get(name) if kind == "agent" else None
        member = {f"user:{project.member_of(agent).name}"} if agent else set()
        return {"project", scope, *member}

    return NOBODY not in (first, second) and (first in reach(second) or second in reach(first))


def _active(index: Index) -> Known:
    return {(package.id, package.provider, package.origin) for package in index.active}


def _known(db: Connection, project: str) -> Known:
    query = "SELECT package, provider, origin FROM known_packages WHERE project = ?"
    return set(db.rows(query, project))


def _remember(db: Connection, index: Index) -> None:
    project, active = index.project.id, _active(index)
    for id in {id for id, _, _ in active - _known(db, project)}:
        db.run("DELETE FROM known_packages WHERE project = ? AND package = ?", project, id)
    rows = [(project, *each) for each in active]
    db.run_values("INSERT INTO known_packages VALUES {values} ON CONFLICT DO NOTHING", rows)
