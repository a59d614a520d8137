"""`explain`."""

from collections.abc import Iterator

import click

from tollbar.admin import Admin
from tollbar.admin.explain import Explanation, Verdict
from tollbar.cli.options import administers, json_option
from tollbar.cli.output import say, say_json


@click.command()
@click.argument("surface")
@click.option("--user", metavar="USER", help="Judge this member's role, then their sessions.")
@click.option("--agent", metavar="NAME", help="Judge this agent's role, then its sessions.")
@click.option("--credential", metavar="ID", help="Judge this session.")
@json_option
@administers
def explain(admin: Admin, surface: str, as_json: bool, **who: str | None) -> None:
    """Say why someone does or does not get SURFACE, and what would change that.

    SURFACE is a public name, such as notes_add, or KIND:NAME where several share one.
    """
    if sum(name is not None for name in who.values()) != 1:
        raise click.UsageError("Give one of --user, --agent and --credential")
    explanation = admin.explain(surface, **who)
    if as_json:
        say_json(explanation)
    else:
        say(*_describe(explanation))


def _describe(found: Explanation) -> Iterator[str]:
    holder = f"{found.agent}, an agent of {found.user}" if found.agent else found.user
    package = "" if found.kind == "package" else f" of the package {found.package},"
    yield f"The {found.kind} {found.name},{package} for {holder}"
    if found.role:
        yield from _judge(f"The role {found.role.role}", found.role)
    for session in found.sessions or ():
        title = f"The session {session.credential_id}, in the episode {session.episode}"
        yield from _judge(title, session)
    if not found.sessions:
        yield ""
        yield "They have no session: make one with `tollbar session mint`."


def _judge(title: str, verdict: Verdict) -> Iterator[str]:
    outcome = (
        "allowed" if verdict.allowed else "listed, but denied" if verdict.visible else "absent"
    )
    yield ""
    yield f"{title}: {outcome}"
    for check in verdict.checks:
        yield f"  {'pass' if check.passed else 'FAIL'}  {check.sentence}"
        if check.command:
            yield f"        $ {check.command}"
