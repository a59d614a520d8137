"""`project`."""

import click

from tollbar.admin import Admin
from tollbar.admin.admin import FullAdmin
from tollbar.admin.projects import config_problems
from tollbar.cli.options import administers, json_option
from tollbar.cli.output import say, say_listing, warn
from tollbar.cli.root import Group


@click.group(cls=Group)
def project() -> None:
    """Create and list projects. Each is sealed from the others."""


@project.command()
@click.argument("id")
@click.option("--owner", metavar="NAME", required=True, help="Its first owner.")
@administers
def create(admin: FullAdmin, id: str, owner: str) -> None:
    """Create the project ID, with the five built-in roles."""
    admin.projects.create(id, owner=owner)
    say(f"Created the project {id}, with the owner {owner}.")
    for problem in config_problems(admin.context, id):
        warn(f"{problem.rstrip('.')}. Add to the config, or disable the package in this project.")


@project.command("list")
@json_option
@administers
def list_projects(admin: Admin, as_json: bool) -> None:
    """List the projects."""
    say_listing(
        admin.projects.list(),
        {"id": lambda p: p.id, "members": lambda p: p.members, "created": lambda p: p.created_at},
        as_json,
        "There are no projects: run `tollbar init`.",
    )
