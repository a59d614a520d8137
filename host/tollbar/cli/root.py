"""The table of commands. Each is imported only when it runs."""

from difflib import get_close_matches
from importlib import import_module

import click

COMMANDS = {
    "demo": ("demo", "Run a throwaway host with a user of each role."),
    "init": ("stores", "Create the store, or migrate it."),
    "serve": ("serve", "Serve the installed packages."),
    "reload": ("reload", "Take up a changed config or package, with no downtime."),
    "doctor": ("doctor", "Check the setup, and say how to mend each fault."),
    "project": ("projects", "Create and list projects."),
    "member": ("members", "Add, change and remove members, and sign them in."),
    "role": ("roles", "Create roles, and grant them features."),
    "allowance": ("allowances", "Cap what members spend through sign-in."),
    "approval": ("approvals", "Put tools behind approval, and decide calls."),
    "secret": ("secrets", "Set and remove members' own secrets."),
    "agent": ("agents", "Provision and remove agents."),
    "package": ("packages", "Install, list, enable, scope and restrict packages."),
    "server": ("servers", "Mount MCP servers as packages, and accept their changes."),
    "source": ("sources", "Add folders of files and packages, and restrict them."),
    "feature": ("packages", "List the features, and what requires them."),
    "session": ("sessions", "Mint, revoke and list sessions."),
    "connect": ("connect", "Print the settings for Claude Code, Codex and other clients."),
    "explain": ("explain", "Say why someone does or does not get a surface."),
    "episode": ("episodes", "List, show and verify episodes."),
    "audit": ("audit", "Show the trail of administrative changes."),
    "usage": ("usage", "Show who used what."),
    "export": ("usage", "Write receipts or the audit trail as JSON Lines or CSV."),
    "prune": ("episodes", "Drop old receipts."),
    "backup": ("stores", "Copy the store to a file, even while serving."),
    "restore": ("stores", "Make a new store from a backup."),
    "new": ("authors", "Start a package, with a tool, a skill, a widget and tests."),
    "check": ("authors", "List a package's faults, and which role gets what."),
    "schema": ("authors", "Print the JSON Schema of tollbar.json."),
}
"""A command's name, the module that defines it under that name, and its line in `--help`."""

STORE_FLAGS = ("--db", "--project", "--config")


class Group(click.Group):
    """Takes the store's flags before a subcommand's name too, and hands them on."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        count = 0
        while count < len(args) and args[count].partition("=")[0] in STORE_FLAGS:
            count += 1 if "=" in args[count] else 2
        if count and count >= len(args) and not ctx.resilient_parsing:
            raise click.UsageError("Missing command", ctx)
        return super().parse_args(
            ctx, [*args[count : count + 1], *args[:count], *args[count + 1 :]]
        )


class Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"tollbar.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            near = get_close_matches(args[0], COMMANDS)
            raise click.exceptions.NoSuchCommand(args[0], possibilities=near, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tollbar", message="tollbar %(version)s")
def root() -> None:
    """A plugin host for agents. Try `tollbar demo`."""
