"""Who reaches which file.

A file is judged by where it really lies, against every source of every project that holds it. So
a link, another spelling or a second source is no way round a scope, a rule or a package's gate.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from tollbar.gate.caller import Caller
from tollbar.packages.discovery.draft import real_path
from tollbar.packages.discovery.sources import in_package, would_change_package
from tollbar.packages.registry import Registry
from tollbar.store.projects import NOBODY, Rule, Source, foreign_sources
from tollbar_sdk._confined import Parts, in_git
from tollbar_sdk._globs import Glob, folded
from tollbar_sdk.access import can_access_scope, has_feature, meets_requires

Access = Literal["read", "write"]
CONFIG = "tollbar.toml"


class _Area(NamedTuple):
    """A source, as it lies on disk."""

    source: Source
    root: Path
    key: Parts
    is_own: bool
    rules: list[tuple[Glob, Rule]]


class Reach:
    """One caller's reach, as sources and packages lie now. Making and asking it both block.

    `passes` takes an absolute path whose folders hold no links.
    """

    def __init__(self, registry: Registry, caller: Caller) -> None:
        self._session, project = caller.session, caller.index.project
        with registry.store.read() as db:
            foreign = foreign_sources(db, project.id)
        self._own = {name: _area(source, is_own=True) for name, source in project.sources.items()}
        self._areas = [*self._own.values(), *(_area(each, is_own=False) for each in foreign)]
        settings, store = registry.settings, registry.store.path
        # Worktrees belong to their episodes, as another project's source belongs to it.
        workspace = settings.workspace_root
        self._claims = [(_key(real_path(workspace)), NOBODY)] if workspace else []
        self._claims += [(area.key, area.source.scope) for area in self._areas]
        roots = (each.package.root for each in caller.index.installed.loaded)
        self._installed = {_key(root) for root in roots if root.is_absolute()}
        for own in (settings.state_folder, settings.env_file):
            self._installed |= {_key(real_path(str(own)))} if own else set()
        self._store = _key(store) if store else None
        self._config = _key(real_path(settings.file or CONFIG))
        self._in_package = cache(in_package)

    def holds(self, access: Access) -> bool:
        return has_feature(self._session, f"files.{access}")

    def roots(self) -> dict[str, Path]:
        """The folders of the sources whose scope the caller is in, by name."""
        return {name: area.root for name, area in self._own.items() if self._in(area.source.scope)}

    def passes(self, path: Path, access: Access) -> bool:
        """Whether the scopes and rules allow it, and it is a source's file rather than the host's.

        The feature `files.read` or `files.write` is asked for besides, with `holds`.
        """
        key = _key(path)
        if self._is_the_hosts(key) or key[-1] == CONFIG or not self._in_scope(key):
            return False
        own: set[tuple[str, ...]] = set()
        foreign: set[tuple[str, ...]] = set()
        for area, parts in self._holding(path, key):
            # Git's objects hold a copy of every file, restricted or not, and its hooks run.
            if in_git(parts) or self._in_package(area.root, area.root.joinpath(*parts[:1])):
                return False
            for glob, rule in area.rules:
                if access in rule.access and glob.matches(parts):
                    (own if area.is_own else foreign).add(rule.requires)
        # Features mean nothing across projects, so another's rule yields only to its like here.
        return foreign <= own and all(meets_requires(self._session, each) for each in own)

    def is_protected(self, path: Path) -> bool:
        """Whether changing this path could change or create a package, the store or the config."""
        keys = {_key(real_path(path)), _key(real_path(path.parent) / path.name)}
        if any(self._is_the_hosts(key) or _is_on_import_path(key) for key in keys):
            return True
        return any(would_change_package(area.source.path, path) for area in self._areas)

    def _in(self, scope: str) -> bool:
        return can_access_scope(self._session, scope)

    def _in_scope(self, key: Parts) -> bool:
        """A file belongs to the innermost source that holds it, or to each of several alike."""
        claims = [(len(root), scope) for root, scope in self._claims if _is_within(key, root)]
        innermost = max((depth for depth, _ in claims), default=0)
        return any(depth == innermost and self._in(scope) for depth, scope in claims)

    def _holding(self, path: Path, key: Parts) -> Iterator[tuple[_Area, Parts]]:
        for area in self._areas:
            if _is_within(key, area.key):
                yield area, path.parts[len(area.key) :]

    def _is_the_hosts(self, key: Parts) -> bool:
        store = self._store
        # The store's side files are named after it, with a dash.
        if store and key[:-1] == store[:-1] and f"{key[-1]}-".startswith(f"{store[-1]}-"):
            return True
        folders = (key[:depth] for depth in range(1, len(key) + 1))
        return key == self._config or not self._installed.isdisjoint(folders)


def _area(source: Source, *, is_own: bool) -> _Area:
    root = real_path(source.path)
    rules = [(Glob(rule.pattern), rule) for rule in source.rules]
    return _Area(source, root, _key(root), is_own, rules)


def _key(path: Path) -> Parts:
    return tuple(map(folded, path.parts))


def _is_within(key: Parts, root: Parts) -> bool:
    return key[: len(root)] == root


def _is_on_import_path(key: Parts) -> bool:
    """Whether the path is where distributions are installed, or would declare one's entry point."""
    for root in {_key(real_path(folder)) for folder in sys.path}:
        if len(key) > len(root) and _is_within(key, root):
            declares = key[len(root)].endswith((".dist-info", ".egg-info"))
            if declares or root[-1] in ("site-packages", "dist-packages"):
                return True
    return False
