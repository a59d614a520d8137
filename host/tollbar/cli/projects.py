"""`project`."""

import click

from tollbar.admin import Admin
from tollbar.cli.options import administers, json_option
from tollbar.cli.output import say, say_listing
from tollbar.cli.root import Group


@click.group(cls=Group)
def project() -> None:
    """Create and list projects. Each is sealed from the others."""


@project.command()
@click.argument("id")
@click.option("--owner", metavar="NAME", required=True, help="Its first owner.")
@administers
def create(admin: Admin, id: str, owner: str) -> None:
    """Create the project ID, with the five built-in roles."""
    admin.projects.create(id, owner=owner)
    say(f"Created the project {id}, with the owner {owner}.")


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
