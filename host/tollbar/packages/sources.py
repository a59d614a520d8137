"""Which folders of a source are packages."""

# pathlib raises where os.path answers "no", and is too slow for a poll.
# ruff: noqa: PTH100, PTH112, PTH116

import os
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from tollbar.packages.draft import MANIFEST, real_path
from tollbar.packages.foreign import PLUGIN_MANIFESTS
from tollbar.packages.skills import SKILL, is_litter

_MARKER_FILES = (MANIFEST, SKILL, *PLUGIN_MANIFESTS)
_MARKER_NAMES = {marker.partition("/")[0].casefold() for marker in (*_MARKER_FILES, "skills")}


def is_package(folder: Path | str) -> bool:
    return os.path.isdir(f"{folder}/skills") or any(
        os.path.lexists(f"{folder}/{marker}") for marker in _MARKER_FILES
    )


def package_folders(source: Path) -> list[Path]:
    """The source itself if it is a package, or else the packages directly in it."""
    if is_package(source):
        return [source]
    try:
        with os.scandir(source) as entries:
            folders = [e.path for e in entries if e.is_symlink() or e.is_dir()]
    except OSError:
        return []
    return sorted(Path(folder) for folder in folders if is_package(folder))


def in_package(source_root: Path, path: Path) -> bool:
    """Whether the path is, or lies in, a package of this source, even a quarantined one."""
    return any(
        is_package(source_root) or (bool(parts) and is_package(source_root / parts[0]))
        for parts in _spellings(source_root, path)
    )


def would_change_package(source_root: Path, path: Path) -> bool:
    """Whether writing to the path could change a package of this source, or create one."""
    # Windows drops a name's trailing dots and spaces, and reads `name:stream` as that file.
    return in_package(source_root, path) or any(
        part.partition(":")[0].rstrip(". ").casefold() in _MARKER_NAMES
        for parts in _spellings(source_root, path)
        for part in parts[:2]
    )


def _spellings(source_root: Path, path: Path) -> Iterator[tuple[str, ...]]:
    """The path's parts below the source, both as it is written and where its links lead."""
    path = source_root.absolute() / path
    for root in {Path(os.path.abspath(source_root)), real_path(source_root)}:
        for full in {Path(os.path.abspath(path)), real_path(path)}:
            head, tail = full.parts[: len(root.parts)], full.parts[len(root.parts) :]
            if [part.casefold() for part in head] == [part.casefold() for part in root.parts]:
                yield tail


def fingerprint(paths: Sequence[Path]) -> Hashable:
    """Changes when anything that would load from these sources does. It opens no file."""
    return hash(
        tuple(
            (folder, *_stamps(folder))
            for path in paths
            for folder in package_folders(real_path(path))
        )
    )


def _stamps(folder: Path) -> Iterator[Hashable]:
    if folder.is_symlink():
        return
    yield from (_stamp(f"{folder}/{marker}") for marker in _MARKER_FILES)
    # A manifest's widgets and a skill at the top can be any of the folder's files.
    whole = os.path.lexists(folder / MANIFEST) or os.path.lexists(folder / SKILL)
    pending = [str(folder)] if whole else [f"{folder}/skills", f"{folder}/commands"]
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if not is_litter(entry.name):
                yield _stamp(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def _stamp(path: str) -> Hashable:
    try:
        status = os.stat(path)
    except OSError:
        return path, os.path.lexists(path)
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
