"""Writes a new package from the template beside this file."""

import json
import re
import shutil
from pathlib import Path

from tollbar.errors import SetupError
from tollbar.packages.code.collecting import new_manager
from tollbar.packages.discovery.foreign import fit_id
from tollbar.packages.discovery.installed import load_installed
from tollbar.packages.features import is_platform
from tollbar.packages.manifest import ID_PATTERN, manifest_schema
from tollbar.settings import Settings

TEMPLATE = Path(__file__).with_name("template")
SCHEMA = "tollbar.schema.json"
_HOST_MODULES = ("tollbar_sdk", "tollbar_plugins")


def schema_text() -> str:
    return json.dumps(manifest_schema(), indent=2) + "\n"


def create(id: str, parent: Path) -> Path:
    """Make the project `parent/id`. Nothing that is already there is changed."""
    module, folder = f"tollbar_{id.replace('-', '_')}", parent / id
    _check_id(id, module)
    words = {"id": id, "module": module, "title": id.replace("-", " ").capitalize()}
    files = {SCHEMA: schema_text()}
    for source in sorted(TEMPLATE.rglob("*.tmpl")):
        name = source.relative_to(TEMPLATE).with_suffix("").as_posix()
        name = name.replace("MODULE", module).replace("DOT", ".")
        files[name] = re.sub(r"\{\{(\w+)}}", lambda m: words[m[1]], source.read_text("utf-8"))
    made = False
    try:
        if not folder.is_dir() or any(folder.iterdir()):
            folder.mkdir()
            made = True
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8", newline="\n")
    except FileExistsError:
        raise SetupError(f"{folder} already exists: choose another name, or move it.") from None
    except OSError as error:
        if made:
            shutil.rmtree(folder, ignore_errors=True)
        raise SetupError(
            f"Cannot create {folder} ({error.strerror}): run this in a folder that you can write."
        ) from None
    return folder


def _check_id(id: str, module: str) -> None:
    # A distribution's name cannot end in '-', though an id can.
    if not re.fullmatch(ID_PATTERN, id) or id.endswith("-"):
        raise SetupError(
            f"{id[:80]!r} cannot be a package's name: use up to 32 lower-case letters, digits and "
            f"inner hyphens, starting with a letter, such as {fit_id(id).rstrip('-')!r}."
        )
    if id.startswith("tollbar-"):
        raise SetupError(
            "The distribution gets the prefix tollbar- by itself, and its tools should not: "
            f"run `tollbar new {fit_id(id.removeprefix('tollbar-'))}`."
        )
    built_in = load_installed(
        new_manager(), modules=(), known={}, wanted=lambda id: False, settings=Settings()
    )
    taken = any(each.package.id == id for each in built_in)
    if taken or module in _HOST_MODULES or is_platform(f"{id}.use"):
        raise SetupError(f"The host itself uses the name {id!r}: choose another.")
