"""`stdio`."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import replace

from tollbar.cli.options import (
    DEFAULT_PROJECT,
    DEFAULT_STORE,
    filled,
    packages_option,
    project_option,
    read_settings,
    search_option,
)
from tollbar.cli.own_host import create_own_host, own_config, own_store
from tollbar.doors.mcp.tool_search import Options
from tollbar.settings import Settings
from tollbar.stdio import Pipes, serve_stdio


@click.command()
@click.argument("path", required=False, callback=filled)
@click.option(
    "--user", metavar="USER", callback=filled, help="Who you are, if not the only member."
)
@packages_option
@search_option
@click.option(
    "--db",
    metavar="PATH|URL",
    envvar="TOLLBAR_DB",
    callback=filled,
    help="The store.  [default: $TOLLBAR_DB, the config's, or your own host's]",
)
@project_option
@click.option(
    "--config", metavar="FILE", callback=filled, help="The config.  [default: your own host's]"
)
def stdio(
    path: str | None,
    user: str | None,
    packages: str | None,
    search: bool,
    db: str | None,
    project: str | None,
    config: str | None,
) -> None:
    """Serve the MCP client that starts this command, over standard input and output.

    PATH is a package's project or wheel, to serve as well without installing it.
    """
    pipes, settings = Pipes(), _settings(config, db)
    named = frozenset(id.strip() for id in packages.split(",")) if packages else None
    with ExitStack() as stack:
        if path:
            from tollbar.authoring.targets import as_installed

            # PATH may be the client's folder, and its author may save a file twice in a second.
            sys.dont_write_bytecode = True
            stack.enter_context(as_installed(Path(path)))
        create_own_host(settings)
        serve_stdio(pipes, settings, project or DEFAULT_PROJECT, user, Options(named, search))


def _settings(config: str | None, db: str | None) -> Settings:
    """Never those of the current folder: the client chose it, and a config can start programs."""
    if config is None and (db or not os.path.lexists(own_config())):
        return Settings(db=db or str(own_store()))
    settings = read_settings(file := config or str(own_config()), db=db)
    if db is None and settings.db == DEFAULT_STORE:
        return replace(settings, db=str(Path(file).absolute().with_name(DEFAULT_STORE)))
    return settings
