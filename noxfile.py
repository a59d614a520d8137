"""`nox` runs the tests that need only Python and git. `nox -l` lists the heavier sessions."""

from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.sessions = ["tests"]
nox.options.error_on_missing_interpreters = True

LOCK = "requirements.lock"
PYTEST = ("pytest", "--numprocesses=auto", "--maxprocesses=4")


def install(session: nox.Session, *groups: str) -> None:
    named = [f"--group={group}" for group in ("test", *groups)]
    session.install("--quiet", f"--constraints={LOCK}", "--editable=.", *named)


def heavy(session: nox.Session, *folders: str) -> None:
    session.run("pytest", "-m", "heavy", *folders, *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """The usual tests."""
    install(session)
    session.run(*PYTEST, *session.posargs)


@nox.session(python="3.13")
def newer(session: nox.Session) -> None:
    """The usual tests on Python 3.13."""
    tests(session)


@nox.session
def postgres(session: nox.Session) -> None:
    """The usual tests on a private PostgreSQL cluster, then two hosts and a restart."""
    install(session)
    session.run("python", "-m", "tests.support.databases", *PYTEST, *session.posargs)
    heavy(session, "tests/store")


@nox.session
def browser(session: nox.Session) -> None:
    """The workbench and the widgets, in the Chromium on PATH. Needs npm."""
    install(session, "browser")
    heavy(session, "tests/workbench", "tests/examples", "tests/authoring")


@nox.session
def conformance(session: nox.Session) -> None:
    """The public MCP conformance suite. Needs Node 22."""
    install(session)
    heavy(session, "tests/conformance")


@nox.session
def crash(session: nox.Session) -> None:
    """Kill a loaded server 100 times."""
    install(session)
    heavy(session, "tests/durability")


@nox.session
def fuzz(session: nox.Session) -> None:
    """schemathesis on the OpenAPI document, and large bodies under a memory cap."""
    install(session, "fuzz")
    heavy(session, "tests/fuzz")


@nox.session
def bench(session: nox.Session) -> None:
    """Tollbar beside FastMCP and the official SDK."""
    install(session, "bench")
    session.run("python", "-m", "tests.benchmarks", *session.posargs)


@nox.session
def soak(session: nox.Session) -> None:
    """500,000 calls over 1,000 credentials."""
    install(session, "bench")
    session.run("python", "-m", "tests.benchmarks.soak", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, strict mypy and the layers."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def lock(session: nox.Session) -> None:
    """Pin the newest version of every dependency."""
    Path("uv.lock").unlink(missing_ok=True)
    everything = ("--all-groups", "--all-extras", "--all-packages", "--no-emit-workspace")
    bare = ("--no-hashes", "--no-header", "--no-annotate")
    session.run("uv", "export", "--quiet", *everything, *bare, f"--output-file={LOCK}")
