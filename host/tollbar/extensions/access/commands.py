"""`access`."""

from pathlib import Path

import click

from tollbar.admin.admin import FullAdmin
from tollbar.cli.options import administers
from tollbar.cli.output import counted, reserve_stdout, say, warn
from tollbar.cli.root import Group
from tollbar.extensions.access import exporting
from tollbar.extensions.access.applying import Applied, apply_file
from tollbar.extensions.access.reading import AccessFile

file_argument = click.argument("file", type=click.Path(path_type=Path))


@click.group(cls=Group)
def access() -> None:
    """Keep a project's roles, rules and members in a file, to review and to apply elsewhere."""


@access.command()
@click.option("--members", is_flag=True, help="Also members, their own features and agents.")
@administers
def export(admin: FullAdmin, members: bool) -> None:
    """Print the roles, allowances, rules, packages and accepted servers. It holds no secret."""
    text = exporting.export(admin.context, members=members)
    # TOML is UTF-8, whatever the locale says.
    click.echo(text.encode(), reserve_stdout(), nl=False)


@access.command()
@file_argument
@administers
def diff(admin: FullAdmin, file: Path) -> int:
    """Show what applying FILE would change, and for whom. Exits 1 if anything would."""
    applied = apply_file(admin.context, AccessFile(file), trial=True)
    _report(admin, applied, file, f"Applying {file} would make")
    return 1 if applied.changes else 0


@access.command()
@file_argument
@administers
def apply(admin: FullAdmin, file: Path) -> None:
    """Make the store match FILE, wholly or not at all.

    What a section leaves out is removed, but a package stays as it is. A section that the file
    lacks is left alone.
    """
    _report(admin, apply_file(admin.context, AccessFile(file), trial=False), file, "Made")


def _report(admin: FullAdmin, applied: Applied, file: Path, lead: str) -> None:
    if applied.changes:
        say(f"{lead} {counted(len(applied.changes), 'change')}:")
        say(*(f"  {each}" for each in applied.changes))
    else:
        say(f"The project {admin.context.project} matches {file}.")
    for project, lines in applied.effects.items():
        say(f"Tools in {project}:", *(f"  {line}" for line in lines))
    for warning in applied.warnings:
        warn(warning)
