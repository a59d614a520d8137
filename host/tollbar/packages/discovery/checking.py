"""Loads one package for its author, going on past each fault to find the rest."""

from pathlib import Path

from tollbar.packages.code.collecting import new_manager
from tollbar.packages.discovery.draft import real_path
from tollbar.packages.discovery.folders import read_folder
from tollbar.packages.discovery.loading import new_draft, read_code, read_files, read_manifest
from tollbar.packages.surfaces import Loaded
from tollbar.settings import Limits


def check_package(folder: Path, module: str | None, limits: Limits) -> Loaded:
    """The package in `folder`, with every fault at once.

    `module` must be importable, and is imported even if the manifest is invalid. Without one, the
    folder loads as it would from a source.
    """
    root = real_path(folder)
    if module is None:
        return read_folder(root, "project", limits).finish()
    draft = new_draft(root, module.rpartition(".")[2].removeprefix("tollbar_"), "installed", module)
    read_manifest(draft, limits)
    read_files(draft, limits)
    return read_code(draft, module, new_manager())
