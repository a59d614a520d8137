"""`source`."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click

from tollbar.admin import Admin
from tollbar.admin.sources import ACCESS
from tollbar.cli.options import administers, json_option, quoted
from tollbar.cli.output import say, say_listing, warn
from tollbar.cli.packages import remarks_on
from tollbar.cli.roles import near_hint
from tollbar.cli.root import Group
from tollbar.store.projects import Rule
from tollbar_sdk._globs import Glob

SAMPLE = 20_000
"""How many of a source's entries a new rule is tried on."""


@click.group(cls=Group)
def source() -> None:
    """Add folders of files and packages to a project, and restrict them."""


@source.command()
@click.argument("name")
@click.argument("path")
@click.option(
    "--scope",
    metavar="SCOPE",
    default="project",
    show_default=True,
    help="Whose it is: project, user:NAME or agent:NAME.",
)
@administers
def add(admin: Admin, name: str, path: str, scope: str) -> None:
    """Serve the folder PATH as source://NAME/, and load the packages in it."""
    added = admin.sources.add(name, path, scope=scope)
    say(f"Added {added.path} as source://{name}/, with the scope {scope}.")
    root = Path(added.path).resolve()
    packages = [
        each
        for each in admin.packages.list()
        if each.origin == "folder" and Path(each.provider).resolve().is_relative_to(root)
    ]
    if loaded := [each.id for each in packages if each.state != "quarantined"]:
        say(f"Its packages: {', '.join(loaded)}.")
    for each in packages:
        if each.faults:
            for remark in remarks_on(each):
                warn(remark)


@source.command()
@click.argument("name")
@click.argument("pattern")
@click.option(
    "--requires",
    metavar="FEATURE",
    multiple=True,
    required=True,
    help="A feature that the matching files also take. Repeats.",
)
@click.option(
    "--access",
    type=click.Choice(ACCESS),
    multiple=True,
    help="Restrict only this.  [default: both]",
)
@administers
def restrict(
    admin: Admin, name: str, pattern: str, requires: Sequence[str], access: Sequence[str]
) -> None:
    """Add a rule for the files that match PATTERN, such as 'private/**'."""
    edited = admin.sources.restrict(name, pattern, requires=requires, access=access or ACCESS)
    say(f"{name} now has these rules:", *(f"  {_describe(rule)}" for rule in edited.rules))
    # A rule may well make up a feature of its own, so long as some role is given it.
    known = {each.id for each in admin.features.list() if each.provided}
    known.update(feature for role in admin.roles.list() for feature in role.features)
    for feature in dict.fromkeys(requires):
        if feature not in known:
            warn(
                f"nothing provides {feature} and no role holds it, so only * passes this rule: "
                f"{near_hint(feature, sorted(known))}grant it with {quoted('role grant')}."
            )
    if any(rule.pattern == pattern for rule in edited.rules) and _misses(edited.path, pattern):
        warn(
            f"{pattern} matches nothing in {edited.path} now: a pattern starts at that folder, "
            f"and {quoted('source unrestrict')} drops a wrong one."
        )


def _misses(folder: str, pattern: str) -> bool:
    """Whether the pattern surely matches nothing. A larger source gets the benefit of the doubt."""
    glob, paths = Glob(pattern), Path(folder).rglob("*")
    matches = (glob.matches(path.relative_to(folder).parts) for path in islice(paths, SAMPLE))
    return not any(matches) and next(paths, None) is None


@source.command()
@click.argument("name")
@click.argument("pattern")
@administers
def unrestrict(admin: Admin, name: str, pattern: str) -> None:
    """Drop the rules for PATTERN."""
    admin.sources.unrestrict(name, pattern)
    say(f"{name} no longer has a rule for {pattern}.")


@source.command()
@click.argument("name")
@administers
def remove(admin: Admin, name: str) -> None:
    """Remove the source NAME, with its rules and packages."""
    admin.sources.remove(name)
    say(f"Removed the source {name}; its files stay on disk.")


@source.command("list")
@json_option
@administers
def list_sources(admin: Admin, as_json: bool) -> None:
    """List the sources and their rules."""
    say_listing(
        admin.sources.list(),
        {
            "source": lambda s: s.name,
            "scope": lambda s: s.scope,
            "path": lambda s: s.path,
            "rules": lambda s: "; ".join(map(_describe, s.rules)),
        },
        as_json,
        f"There are no sources: add one with {quoted('source add')}.",
    )


def _describe(rule: Rule) -> str:
    return f"{rule.pattern}: to {' or '.join(rule.access)} takes {' and '.join(rule.requires)}"
