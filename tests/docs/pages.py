"""Runs the code in a page of the manual.

Words after a fence's language say what to do with its block, in a folder of the page's own:

- `file=PATH` writes it there. Python is added to the file, and anything else replaces it.
- `run` runs it in the shell, with this environment's commands, and it must succeed.

At the end, pytest runs each `test_*.py` that lies directly in that folder.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.cli.commands import environment

DOCS = Path(__file__).parents[2] / "docs"
ONLY_OUR_PLUGIN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p tollbar"}
"""For a nested pytest: loading this repository's other plugins takes longer than its tests."""
_FENCE = re.compile(r"^```(\w*) *(.*)\n((?s:.*?))^```$", re.M)


class Block(NamedTuple):
    language: str
    action: str
    text: str


def blocks(page):
    return [Block(*found) for found in _FENCE.findall(page.read_text("utf-8"))]


def write(block, folder):
    path = folder / block.action.removeprefix("file=")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a" if path.suffix == ".py" else "w", encoding="utf-8") as file:
        file.write(block.text)


def run_page(page, folder):
    """Returns all that its commands printed."""
    printed = ""
    for block in blocks(page):
        if block.action.startswith("file="):
            write(block, folder)
        elif block.action == "run":
            printed += _shell(block.text, folder)
        else:
            assert not block.action, f"{page.name}: unknown action {block.action!r}"
    if any(folder.glob("test_*.py")):
        printed += _shell("pytest test_*.py", folder)
    return printed


def _shell(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=environment(PATH=path, **ONLY_OUR_PLUGIN),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout
