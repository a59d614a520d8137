"""`connect`."""

import re
import shlex
from pathlib import Path
from urllib.parse import urlencode

import click

from tollbar.authoring.clients import CLIENTS, VARIABLE, Client, Fields, merge_into
from tollbar.cli.options import filled, packages_option, read_settings, search_option, store_options
from tollbar.cli.output import note, say
from tollbar.doors.address import Address
from tollbar.errors import SetupError
from tollbar.settings import Settings


def _variable(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    # The value is not repeated: it may be the token itself.
    if name is not None and not re.fullmatch(r"(?![0-9a-fA-F]{64})[A-Za-z_][A-Za-z0-9_]*", name):
        raise click.BadParameter(f"give the name of a variable, such as {VARIABLE}, not its value")
    return name


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS), case_sensitive=False))
@click.argument("path", required=False, type=click.Path(exists=True, resolve_path=True))
@click.option(
    "--url",
    metavar="URL",
    callback=filled,
    help="Where the host is.  [default: the config's public-url, or its host and port]",
)
@click.option(
    "--env",
    metavar="NAME",
    callback=_variable,
    help=f"The variable that holds the token.  [default: {VARIABLE}; VS Code asks instead]",
)
@click.option("--write", is_flag=True, help="Add the settings to the client's file.")
@click.option("--stdio", is_flag=True, help="Need no running host: the client starts one.")
@click.option("--user", metavar="USER", callback=filled, help="With --stdio, who you are.")
@click.option("--sign-in", is_flag=True, help="Use no token: the person signs in, in a browser.")
@packages_option
@search_option
@store_options
def connect(
    client: str,
    path: str | None,
    url: str | None,
    env: str | None,
    write: bool,
    stdio: bool,
    user: str | None,
    sign_in: bool,
    packages: str | None,
    search: bool,
    db: str | None,
    project: str | None,
    config: str | None,
) -> None:
    """Print a client's MCP settings, and how to mint and check its token.

    The settings never hold the token, so they are safe to commit. With --stdio, PATH is a
    package's project or wheel to serve as well.
    """
    known, packages = CLIENTS[client], packages and packages.replace(" ", "")
    if stdio or known.server is None:
        if url or env or sign_in:
            raise click.UsageError("stdio needs no URL and no token, so leave out that flag")
        from tollbar.cli.stdio_entry import stdio_entry

        entry, advice = stdio_entry(path, config, db, project, user, packages, search)
        _deliver(known, known.stdio_settings(entry), write)
        note(f"Restart {known.title}, which then starts Tollbar by itself.")
        note(advice)
        return
    if path or user or project:
        raise click.UsageError("PATH, --user and --project are only for --stdio, so add that")
    if sign_in and env:
        raise click.UsageError("--sign-in needs no token, so leave out --env")
    base = base_url(url, Settings() if url else read_settings(config))
    asked = {"packages": packages, "tools": search and "search"}
    query = urlencode({key: value for key, value in asked.items() if value}, safe=",")
    settings = known.settings(f"{base}/mcp?{query}".removesuffix("?"), env, sign_in=sign_in)
    _deliver(known, settings, write)
    if sign_in:
        note(f"When {known.title} connects, it opens a page on which you press Allow.")
        return
    variable = env or VARIABLE
    mint = f"tollbar session mint --episode {client} --grant '*=*:unlimited' --ttl 1d"
    last = f"Start {known.title} from that shell, so that it sees {variable}."
    if "inputs" in settings:
        last = (
            f"Paste the token (`echo ${variable}`) when VS Code asks. Copilot harness sessions "
            f"skip a server that asks: for those, run this with --env {variable}."
        )
    for line in (
        "",
        "1. Mint a token where the host's store is. In a team, add --user NAME and give each",
        "   member their own --episode, since an episode's sessions share its spend and its log:",
        f"     export {variable}=$({mint})",
        "2. Check it, since clients hide why a token is refused:",
        f'     curl -H "Authorization: Bearer ${variable}" {shlex.quote(f"{base}/v1/session")}',
        f"3. {last}",
    ):
        note(line)


def _deliver(known: Client, settings: Fields, write: bool) -> None:
    if not write:
        say(*known.text(settings).splitlines())
        where = f"{known.file}, or run this again with --write" if known.file else "your client"
        note(f"Add these settings to {where}.")
    elif known.file:
        merge_into(Path(known.file), settings)
        say(f"Wrote the settings to {known.file}.")
    else:
        raise click.UsageError("The generic form has no file, so leave out --write")
    if known in (CLIENTS["codex"], CLIENTS["gemini"]):
        note(f"{known.title} reads that file only in a folder that you have told it to trust.")


def base_url(url: str | None, settings: Settings) -> str:
    if url is None:
        url = settings.url
    try:
        Address(url)
    except SetupError:
        raise click.UsageError(
            "The host's URL must be https, or http on loopback, with no user or query: "
            "give --url one such as https://tools.example.com"
        ) from None
    return re.sub(r"(?<!/)/mcp$", "", url.rstrip("/"))
