"""`nox` runs the tests that need only Python and git. `nox -l` lists the heavier sessions."""

from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.sessions = ["tests"]
nox.options.error_on_missing_interpreters = True

LOCK = "requirements.lock"


def install(session: nox.Session, *groups: str) -> None:
    named = [f"--group={group}" for group in ("test", *groups)]
    session.install("--quiet", f"--constraints={LOCK}", "--editable=.", *named)


def heavy(session: nox.Session, *folders: str) -> None:
    session.run("pytest", "-m", "heavy", *folders, *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """The usual tests."""
    install(session)
    session.run("pytest", "--numprocesses=auto", "--maxprocesses=4", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, strict mypy and the layers."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(venv_backend="uv")
def lock(session: nox.Session) -> None:
    """Pin the newest version of every dependency."""
    Path("uv.lock").unlink(missing_ok=True)
    everything = ("--all-groups", "--all-extras", "--all-packages", "--no-emit-workspace")
    bare = ("--no-hashes", "--no-header", "--no-annotate")
    session.run("uv", "export", "--quiet", *everything, *bare, f"--output-file={LOCK}")
