"""The flags that commands share, and the settings and store that they name."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tollbar.cli.output import reserve_stdout
from tollbar.cli.own_host import own_config, own_store

if TYPE_CHECKING:
    from tollbar.admin.admin import FullAdmin
    from tollbar.settings import Settings

DEFAULT_CONFIG = "tollbar.toml"
DEFAULT_STORE = "tollbar.db"
DEFAULT_PROJECT = "default"
Function = Callable[..., Any]


def filled(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """An empty value is usually a shell variable that was not set."""
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty, so give it a value or leave it out")
    return value


class Whole(click.ParamType[int]):
    """A whole number in a range. Click's own range says little when given a word."""

    name = "N"

    def __init__(self, least: int, most: int | None = None) -> None:
        self._least, self._most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            if self._least <= (number := int(value)) <= (self._most or number):
                return number
        span = f"from {self._least} {f'to {self._most}' if self._most else 'up'}"
        raise click.BadParameter(f"{str(value)[:80]!r} is not a whole number {span}", ctx, param)


def parse_time(
    context: click.Context, option: click.Parameter, text: str | None
) -> datetime | None:
    """An ISO 8601 date or time, or a duration such as 7d for that long ago."""
    from tollbar.settings import seconds_in

    if text is None:
        return None
    try:
        if text[-1:].isalpha() and (seconds := seconds_in(text)):
            return datetime.now(UTC) - timedelta(seconds=seconds)
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text[:80]!r} is not a date, so write one like 2026-01-31, 2026-01-31T12:00Z or 7d"
        ) from None


def period_options(function: Function) -> Function:
    for name, text in (
        ("--until", "Only before this time."),
        ("--since", "From a date, or such as 7d."),
    ):
        function = click.option(name, metavar="TIME", callback=parse_time, help=text)(function)
    return function


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
config_option = click.option(
    "--config", metavar="FILE", callback=filled, help=f"The config.  [default: {DEFAULT_CONFIG}]"
)
db_option = click.option(
    "--db",
    metavar="PATH|URL",
    envvar="TOLLBAR_DB",
    callback=filled,
    help="The store: a file or a postgresql:// URL.  [default: $TOLLBAR_DB, or tollbar.db]",
)
project_option = click.option(
    "--project", metavar="ID", callback=filled, help=f"The project.  [default: {DEFAULT_PROJECT}]"
)
packages_option = click.option(
    "--packages", metavar="ID,...", callback=filled, help="List only these packages."
)
search_option = click.option(
    "--search", is_flag=True, help="List two tools that find and call all the others."
)


def store_options(function: Function) -> Function:
    return db_option(project_option(config_option(function)))


def quoted(name: str) -> str:
    """A command for a message to suggest. It acts in the running command's project."""
    from tollbar.advice import command

    project = click.get_current_context().params.get("project") or DEFAULT_PROJECT
    return f"`{command(project, name)}`"


def config_file(config: str | None, db: str | None, *, here: bool = False) -> str:
    """Where the config is, or would be. `here` never takes the user's own host for it."""
    if config:
        return config
    if here or db or any(map(os.path.lexists, (DEFAULT_CONFIG, DEFAULT_STORE))):
        return DEFAULT_CONFIG
    return str(own_config())


def read_settings(config: str | None, *, here: bool = False, **flags: Any) -> "Settings":
    """The config's settings, under each flag that was given."""
    from msgspec.structs import replace

    from tollbar.settings import load_settings

    file = config_file(config, flags.get("db"), here=here)
    settings = load_settings(file if config or os.path.lexists(file) else None)
    if settings.db == DEFAULT_STORE and Path(file).absolute() == own_config():
        settings = replace(settings, db=str(own_store()))
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(settings, **given)


@contextmanager
def open_admin(
    settings: "Settings", project: str | None = None, *, create: bool = False
) -> Iterator["FullAdmin"]:
    """The administration functions, as the system. Only `create` makes a store."""
    from msgspec.structs import replace

    from tollbar.admin.admin import FullAdmin
    from tollbar.admin.context import AdminContext
    from tollbar.advice import given_flags, store_flags
    from tollbar.extensions import load_extensions
    from tollbar.gate import Gate
    from tollbar.packages.registry import Registry
    from tollbar.store import store_at
    from tollbar.store.boots import last_boot

    reserve_stdout()
    context = click.get_current_context()
    typed = context.get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE
    flags = store_flags(context.params["db"] if typed else None, context.params.get("config"))
    context.call_on_close(partial(given_flags.reset, given_flags.set(flags)))
    with closing(store_at(settings.db, settings.limits)) as store:
        store.open(create=create)
        with store.read() as db:
            boot = last_boot(db)
        if boot and settings.workspace_root is None:
            settings = replace(settings, workspace_root=boot.workspace_root)
        registry = Registry(store, settings, extensions=load_extensions())
        gate, id = Gate(registry.configs), project or DEFAULT_PROJECT
        yield FullAdmin(AdminContext(registry, gate, id, is_named=project is not None))


def administers(function: Function) -> Function:
    """Give a command the store's flags, and an `Admin` for them as its first argument."""

    @wraps(function)
    def command(db: str | None, project: str | None, config: str | None, **options: Any) -> Any:
        with open_admin(read_settings(config, db=db), project) as admin:
            return function(admin, **options)

    return store_options(command)
