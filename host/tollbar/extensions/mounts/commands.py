"""`server`."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from tollbar.admin.admin import FullAdmin
from tollbar.cli.options import (
    administers,
    filled,
    json_option,
    quoted,
    store_options,
)
from tollbar.cli.output import counted, note, say, say_listing, warn
from tollbar.cli.root import Group
from tollbar.errors import InvalidRequest, NotFound, SetupError
from tollbar.extensions.mounts.admin import ServerInfo, Servers
from tollbar.extensions.mounts.health import last_answer
from tollbar.extensions.mounts.importing.client_file import ClientFile, Origin
from tollbar.extensions.mounts.mounting import Mounting
from tollbar.extensions.mounts.visits import require_extra
from tollbar.settings import Server

role_option = click.option(
    "--role", "roles", metavar="ROLE", multiple=True, help="Who gets it. A viewer only reads."
)
host_files_option = click.option(
    "--allow-host-files",
    is_flag=True,
    help="Even if its folder holds the host's config, secrets or store.",
)


@click.group(cls=Group)
def server() -> None:
    """Mount MCP servers as packages, and accept their changes."""


@server.command()
@click.argument("id")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--url", metavar="URL", callback=filled, help="Of a server that speaks HTTP.")
@click.option("--openapi", metavar="FILE|URL", callback=filled, help="If --url is a REST API's.")
@click.option("--include", metavar="GLOB", multiple=True, help="Its tags, paths or names to serve.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Those to leave out.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="For the command.")
@click.option("--header", metavar="'NAME: VALUE'", multiple=True, help="For the URL.")
@click.option("--ca-file", metavar="FILE", callback=filled, help="The URL's private CA, as PEM.")
@role_option
@host_files_option
@store_options
def add(
    id: str,
    command: Sequence[str],
    url: str | None,
    openapi: str | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    env: Sequence[str],
    header: Sequence[str],
    ca_file: str | None,
    **options: Any,
) -> None:
    """Connect to a server, show its tools, and add its table to the config."""
    if bool(url) == bool(command) or (env if url else header):
        raise click.UsageError("Give either --url and any --header, or any --env and -- COMMAND")
    entry: dict[str, Any] = {"url": url, "headers": _pairs(header, ":")}
    if command:
        entry = {"command": command[0], "args": command[1:], "env": _pairs(env, "=")}
    with ExitStack() as stack:
        mounting = Mounting(stack, **options)
        try:
            more = Server(
                openapi=openapi, include=include or None, exclude=exclude or None, ca_file=ca_file
            )
            mounting.add(id, entry, Origin(Path.cwd()), more)
        except ValueError as error:
            raise InvalidRequest(f"Cannot add {id[:80]}: {error}.") from None
        if cause := mounting.connect().get(id):
            say(*mounting.file.additions.splitlines())
            raise SetupError(f"{id} cannot be used ({cause}), so this table was not added.")
        mounting.finish()


@server.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@role_option
@host_files_option
@store_options
def import_file(file: Path, **options: Any) -> int:
    """Add the servers in the MCP settings of Claude Code, Claude Desktop, Cursor or VS Code."""
    require_extra()
    client, added = ClientFile(file), {}
    for text in client.notes:
        note(text)
    with ExitStack() as stack:
        mounting = Mounting(stack, **options)
        for name, id in client.ids().items():
            entry, origin, unused = client.servers[name]
            try:
                if unused:
                    raise ValueError(unused)
                mounting.add(id, entry, origin)
                added[id] = name
            except ValueError as error:
                warn(f"{name[:80]!r} was not imported: {error}.")
        if not added:
            return 1
        for id, cause in mounting.connect().items():
            warn(f"{id} did not answer ({cause}). The host will go on trying it.")
        steps = []
        if names := [name for id, name in added.items() if mounting.works_as_before(id)]:
            steps.append(f"Remove {', '.join(names)} from {file}, or they go round the gate.")
        if others := [name for name in added.values() if name not in names]:
            steps.append(f"Keep {', '.join(others)} in {file} until you have seen them work here.")
        if mounting.may_show_secrets_in(file):
            steps.append(f"Take the secrets out of {file}: a server in its folder can show them.")
        mounting.finish(*steps)
    return 0


@server.command("list")
@json_option
@administers
def list_servers(admin: FullAdmin, as_json: bool) -> None:
    """List the servers, as they were last seen."""

    def state(each: ServerInfo) -> str:
        if not each.met:
            return "not met yet"
        return f"{counted(len(each.changes), 'change')} to accept" if each.changes else "accepted"

    columns = {
        "id": lambda each: each.id,
        "tools": lambda each: each.tools,
        "state": state,
        "health": lambda each: f"{each.state}, {last_answer(each.answered_at)}",
    }
    servers = Servers(admin.context).list()
    say_listing(servers, columns, as_json)
    for each in () if as_json else servers:
        if each.cause:
            say(f"{each.id} is down: {each.cause}")
        for cause in each.left_out:
            say(f"Left out of {each.id}: {cause}.")


@server.command()
@click.argument("id")
@click.option("--user", metavar="USER", help="With whose secrets, if it needs a member's.")
@administers
def diff(admin: FullAdmin, id: str, user: str | None) -> None:
    """Ask the server, and show how it differs from what was accepted."""
    info = _seen_anew(admin, id, user)
    say(*_differences(info))
    if info.changes:
        say(f"To serve this, run {quoted(f'server accept {id}')}.")


@server.command()
@click.argument("id")
@administers
def accept(admin: FullAdmin, id: str) -> None:
    """Show the difference that was last seen, and serve it from the next request."""
    info = Servers(admin.context).get(id)
    info = info if info.changes else _seen_anew(admin, id)
    say(*_differences(info))
    Servers(admin.context).accept(id, digest=info.digest)
    if info.changes:
        say(f"Accepted {counted(len(info.changes), 'change')} of {id}.")


@server.command()
@click.argument("id")
@store_options
def remove(id: str, **options: Any) -> None:
    """Take the server's table out of the config, and forget its definitions."""
    with ExitStack() as stack:
        mounting = Mounting(stack, roles=(), **options)
        if not mounting.file.remove(id):
            raise NotFound(f"{mounting.file.path} has no such table: see {quoted('server list')}.")
        try:
            mounting.file.save()
        except OSError as error:
            text = f"Cannot write {mounting.file.path} ({error.strerror})"
            raise SetupError(f"{text}: remove the table of {id} yourself.") from None
        say(f"Removed {id}. Its features stay in their roles.")
        mounting.reload()
        mounting.forget(id)


def _seen_anew(admin: FullAdmin, id: str, user: str | None = None) -> ServerInfo:
    info = Servers(admin.context).check(id, user=user)
    if info.cause:
        warn(f"{id} cannot be reached from here ({info.cause}), so this is as it was last seen.")
    return info


def _differences(info: ServerInfo) -> Iterator[str]:
    if not info.changes:
        yield (
            f"{info.id} offers what was accepted." if info.met else f"{info.id} was never reached."
        )
    elif info.met_by:
        yield f"This was listed to {info.met_by}, and may hold details of theirs."
    for each in info.changes:
        yield f"{each.change} {each.kind} {each.name}"
        # In ASCII, so that invisible characters show.
        before, after = (
            [] if side is None else json.dumps(side, indent=2, sort_keys=True).splitlines()
            for side in (each.before, each.after)
        )
        yield from (f"  {line}" for line in [*difflib.unified_diff(before, after, lineterm="")][2:])


def _pairs(texts: Sequence[str], between: str) -> Mapping[str, str]:
    pairs = [text.partition(between) for text in texts]
    if not all(name and found for name, found, _ in pairs):
        raise click.UsageError(f"Write each as NAME{between}VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}
