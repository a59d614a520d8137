"""`member`."""

import click

from tollbar.admin import Admin
from tollbar.admin.members import MemberInfo
from tollbar.cli.options import administers, json_option, quoted
from tollbar.cli.output import say, say_listing, warn
from tollbar.cli.root import Group
from tollbar.store.projects import UNDEFINED_PRIORITY


@click.group(cls=Group)
def member() -> None:
    """Add, change and remove a project's members."""


@member.command()
@click.argument("user")
@click.option("--role", metavar="ROLE", required=True, help="Such as member or viewer.")
@administers
def add(admin: Admin, user: str, role: str) -> None:
    """Make USER a member."""
    added = admin.members.add(user, role=role)
    say(f"Added {user} as {role}.")
    _warn_if_undefined(admin, added)


@member.command()
@click.argument("user")
@click.argument("role")
@administers
def set_role(admin: Admin, user: str, role: str) -> None:
    """Change USER's role, from their next request."""
    changed = admin.members.set_role(user, role)
    say(f"{user} is now {role}.")
    _warn_if_undefined(admin, changed)


@member.command()
@click.argument("user")
@administers
def remove(admin: Admin, user: str) -> None:
    """Remove USER, with their sessions, agents and invitations."""
    agents = [each.name for each in admin.agents.list() if each.user == user]
    admin.members.remove(user)
    say(f"Removed {user}, with their sessions, agents and invitations.")
    if agents:
        say(f"These agents went with them: {', '.join(agents)}.")
    elsewhere = [
        project.id
        for project in admin.projects.list()
        if any(each.user == user for each in admin.within(project.id).members.list())
    ]
    if elsewhere:
        warn(
            f"{user} is still a member of {', '.join(elsewhere)}: "
            "if they are leaving, run this again with each as --project."
        )


@member.command("list")
@json_option
@administers
def list_members(admin: Admin, as_json: bool) -> None:
    """List the members."""
    say_listing(
        admin.members.list(),
        {"user": lambda m: m.user, "role": lambda m: m.role, "priority": lambda m: m.priority},
        as_json,
    )


def _warn_if_undefined(admin: Admin, member: MemberInfo) -> None:
    if member.priority == UNDEFINED_PRIORITY:
        warn(
            f"no role is named {member.role!r}, so {member.user} holds nothing: give them one of "
            f"{', '.join(admin.members.assignable_roles())} with {quoted('member set-role')}."
        )
