"""Installs the host and the example as a user would, away from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import environment

CHECKOUT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]
EXAMPLE = "examples/notes"


def run(*command, cwd):
    # A hook's GIT_DIR would aim these commands at the checkout.
    env = {name: value for name, value in environment().items() if not name.startswith("GIT_")}
    env |= {name: value for name, value in environment().items() if name.startswith("GIT_SSL")}
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A repository that holds what a commit of the working tree would."""
    folder = tmp_path_factory.mktemp("clone")
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init", cwd=folder)
    run(*git, "add", ".", cwd=folder)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "Everything", cwd=folder)
    return folder


def wheels(clone, folder):
    # Each is built from its source distribution, so that is checked too.
    for project in (clone, clone / EXAMPLE):
        run(*UV, "build", "--python", sys.executable, "--out-dir", "dist", project, cwd=folder)
    return sorted((folder / "dist").glob("*.whl"))


def git(clone, folder):
    url = f"git+{clone.as_uri()}"
    return [f"tollbar @ {url}", f"tollbar-notes @ {url}#subdirectory={EXAMPLE}"]


def editable(clone, folder):
    return ["-e", clone, "-e", clone / EXAMPLE]


@pytest.fixture(scope="session", params=[wheels, git, editable])
def scripts(request, clone, tmp_path_factory):
    """The scripts folder of a new environment that has only the host and the example."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    run(*UV, "venv", "--python", sys.executable, "environment", cwd=folder)
    python = folder / "environment" / "bin" / "python"
    # Without the workspace's sources, which pip would not read.
    install = [*UV, "pip", "install", "--no-sources", "--python", python]
    run(*install, *request.param(clone, folder), cwd=folder)
    home = run(python, "-c", "import tollbar_notes; print(tollbar_notes.__file__)", cwd=folder)
    assert Path(home).is_relative_to(clone if request.param is editable else folder)
    return python.parent
