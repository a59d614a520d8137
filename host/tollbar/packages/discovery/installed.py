"""Finds the packages that are installed beside the host, by entry point."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pluggy

from tollbar.documents import Problem
from tollbar.packages.discovery.clashes import settle
from tollbar.packages.discovery.draft import Draft, real_path
from tollbar.packages.discovery.loading import (
    new_draft,
    read_code,
    read_files,
    read_manifest,
    report_crash,
)
from tollbar.packages.package import Package
from tollbar.packages.surfaces import Loaded
from tollbar.settings import Limits

GROUP = "tollbar.packages"

log = logging.getLogger("tollbar.packages")


class _Entry(NamedTuple):
    name: str
    target: str
    distribution: str
    version: str


def load_installed(
    manager: pluggy.PluginManager,
    *,
    modules: Sequence[ModuleType] | None,
    known: Mapping[str, str],
    wanted: Callable[[str], bool],
    limits: Limits,
) -> list[Loaded]:
    """The built-in packages, and `modules` or else every installed one, in order of id.

    Packages that claimed the same id are all listed. At most one is not quarantined, and it
    comes first.
    """
    found = _discover(built_in_only=modules is not None, limits=limits)
    built_in = set(found.values())
    for module in dict.fromkeys(modules or ()):
        if module.__name__ not in built_in:
            found[draft_of_module(module, limits)] = module

    def rank(package: Package) -> int:
        return 2 if package.origin == "built-in" else known.get(package.id) == package.provider

    settle(found, rank)
    loaded = []
    for draft in sorted(found, key=lambda d: (d.package.id, d.failed, -rank(d.package))):
        if draft.failed or not wanted(draft.package.id):
            loaded.append(draft.finish("dormant"))
        else:
            read_files(draft, limits)
            loaded.append(read_code(draft, found[draft], manager))
    return loaded


def _discover(*, built_in_only: bool, limits: Limits) -> dict[Draft, ModuleType | str]:
    found: dict[Draft, ModuleType | str] = {}
    seen: set[tuple[str, str]] = set()
    for entry in sorted(_entries(built_in_only)):
        if (entry.distribution, entry.target) not in seen:
            seen.add((entry.distribution, entry.target))
            if not built_in_only or entry.target.startswith("tollbar_plugins."):
                draft = _from_entry(entry, limits)
                if not built_in_only or draft.package.origin == "built-in":
                    found[draft] = entry.target
    return found


def _entries(built_in_only: bool) -> Iterator[_Entry]:
    """`entry_points()` would let one distribution's damaged metadata hide all the others."""
    import importlib_metadata

    seen: set[str] = set()
    for distribution in importlib_metadata.distributions(name="tollbar" if built_in_only else None):
        try:
            if GROUP not in (distribution.read_text("entry_points.txt") or ""):
                continue
            metadata = distribution.metadata
            name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
            version = metadata.get("Version") or ""
            points = distribution.entry_points.select(group=GROUP)
        except Exception as error:
            where = getattr(distribution, "_path", "a distribution")
            log.warning("Skipped %s, whose metadata is damaged (%r): reinstall it.", where, error)
            continue
        # The first on the path is the one that Python imports. But a namesake of the host must
        # not take the built-in packages away.
        if name not in seen or name == "tollbar":
            seen.add(name)
            yield from (_Entry(point.name, point.value, name, version) for point in points)


def _from_entry(entry: _Entry, limits: Limits) -> Draft:
    draft = new_draft(Path(), entry.name, "installed", entry.distribution, version=entry.version)
    where = f"the entry point {entry.name!r} of {entry.distribution}"
    if not all(part.isidentifier() for part in entry.target.split(".")):
        module = re.split(r"[:\[ ]", entry.target)[0]
        cause = f"{entry.target!r} is not a module's name"
        draft.report(where, Problem(cause, f"name only the module, as in {module!r}"))
        return draft
    try:
        root = locate(entry.target)
    except (Exception, SystemExit) as error:
        report_crash(draft, entry.target, error)
        return draft
    if root is None:
        cause = f"there is no module {entry.target!r} in a folder on Python's path"
        draft.report(where, Problem(cause, "correct the entry point, and reinstall the package"))
        return draft
    built_in = entry.distribution == "tollbar" and root.is_relative_to(_built_in_folder())
    origin = "built-in" if built_in else draft.package.origin
    draft = new_draft(root, entry.name, origin, entry.distribution, version=entry.version)
    read_manifest(draft, limits)
    return draft


def draft_of_module(module: ModuleType, limits: Limits) -> Draft:
    name, file = module.__name__, getattr(module, "__file__", None)
    folder = Path(file).parent if file else next(iter(getattr(module, "__path__", ())), None)
    draft = new_draft(real_path(folder or ""), name.removeprefix("tollbar_"), "installed", name)
    if folder is None:
        fix = "pass a module that has a tollbar.json beside its file"
        draft.report(name, Problem("the module was not loaded from a file", fix))
    else:
        read_manifest(draft, limits)
    return draft


def locate(module: str) -> Path | None:
    """The module's folder. A dotted `find_spec` would import the parents, so the rest is a path."""
    top, *rest = module.split(".")
    spec = find_spec(top)
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        file = spec.origin if spec.has_location and not rest else None
        return real_path(Path(file).parent) if file else None
    for location in spec.submodule_search_locations:
        path = Path(location, *rest)
        if rest and path.with_suffix(".py").is_file() and not (path / "__init__.py").is_file():
            return real_path(path.parent)
        if path.is_dir():
            return real_path(path)
    return None


def _built_in_folder() -> Path:
    """Beside the host in a wheel; in `plugins/` in a checkout."""
    home = real_path(Path(__file__).parent).parents[2]
    beside = home / "tollbar_plugins"
    return beside if beside.is_dir() else home.parent / "plugins" / "tollbar_plugins"
