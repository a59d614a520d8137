"""`doctor`."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import click
import httpx

from tollbar.assembly import new_registry
from tollbar.cli.options import config_option, db_option, read_settings
from tollbar.cli.output import reserve_stdout, say
from tollbar.doors.address import Address
from tollbar.encryption import keys_of
from tollbar.errors import SetupError, Unavailable
from tollbar.packages.index import Index
from tollbar.packages.registry import Registry
from tollbar.servers.catalog import Catalog, changes
from tollbar.servers.provider import how_to_accept
from tollbar.servers.tables import member_secrets, servers_of
from tollbar.servers.visits import visit
from tollbar.settings import Settings
from tollbar.store import Store, schema, store_at
from tollbar.store.pins import read_pin
from tollbar.store.projects import project_ids
from tollbar.vault.vault import Vault
from tollbar_sdk.errors import TollbarError


@click.command()
@db_option
@config_option
def doctor(db: str | None, config: str | None) -> int:
    """Check the config, store, key, public URL, sign-in provider, packages and servers.

    It changes nothing. Run it with the host's environment. It exits 1 if it finds a fault.
    """
    reserve_stdout()
    with ExitStack() as stack:
        settings = read_settings(config, db=db)
        Address(settings.public_url, settings.allowed_origins)
        say("ok    config")
        store = stack.enter_context(closing(store_at(settings.db, settings.limits)))
        store.open(create=False, migrate=False)
        if _report("store", lambda: _store(store)):
            return 1
        registry = new_registry(store, settings)
        with store.read() as connection:
            indexes = [*map(registry.preview, project_ids(connection))]
        checks: dict[str, Callable[[], Iterator[str]]] = {
            "key": lambda: _key(registry, indexes),
            "public URL": lambda: _public_url(settings),
            "sign-in provider": lambda: _provider(registry, indexes),
            "packages": lambda: _packages(registry, indexes),
            "servers": lambda: _servers(registry, indexes),
        }
        return max([_report(name, check) for name, check in checks.items()])


def _report(name: str, check: Callable[[], Iterator[str]]) -> int:
    faults: dict[str, None] = {}
    try:
        for fault in check():
            faults[fault] = None
    except (TollbarError, ValueError) as error:
        faults[str(error)] = None
    say(f"{'FAIL' if faults else 'ok':<5} {name}", *(f"      {fault}" for fault in faults))
    return int(bool(faults))


def _store(store: Store) -> Iterator[str]:
    with store.read() as db:
        if schema.check_version(db, store.name, create=False) < schema.VERSION:
            yield (
                "It is an older release's. Stop that release's hosts, and run `tollbar serve`, "
                "which migrates it. Then run this again for the other checks."
            )


def _key(registry: Registry, indexes: list[Index]) -> Iterator[str]:
    declared = (package.manifest.secrets for index in indexes for package in index.active)
    if registry.settings.provider or any(declared):
        keys_of(registry.settings).check()
    with registry.store.read() as db:
        Vault(registry).check_key(db)
    yield from ()


def _public_url(settings: Settings) -> Iterator[str]:
    if not settings.public_url:
        return
    try:
        httpx.get(f"{settings.url}/v1/health", timeout=10).raise_for_status()
        if settings.signs_in:
            found = httpx.get(f"{settings.url}/.well-known/oauth-authorization-server", timeout=10)
            if (issuer := found.raise_for_status().json()["issuer"]) != settings.url:
                yield f"The host there calls itself {issuer}: reload it with this public-url."
    except (httpx.HTTPError, ValueError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        yield f"{settings.url} does not reach a host ({cause}): start it, and check the proxy."


def _provider(registry: Registry, indexes: list[Index]) -> Iterator[str]:
    if (table := registry.settings.provider) is None:
        return
    from tollbar.signin.provider import Provider

    async def discover() -> None:
        try:
            await provider.endpoints()
        finally:
            await provider.close()

    roles = {index.project.id: index.project.roles for index in indexes}
    for rule in table.rules:
        if rule.role not in roles.get(rule.project, ()):
            yield f"A rule gives the role {rule.role} in {rule.project}: create it there."
    provider = Provider(
        table, (table.client_secret and registry.configs.resolve("", table.client_secret)) or None
    )
    try:
        asyncio.run(discover())
    except Unavailable as error:
        yield f"Its discovery document cannot be used ({error.__cause__}): check the issuer."


def _packages(registry: Registry, indexes: list[Index]) -> Iterator[str]:
    for index in indexes:
        for each in index.loaded:
            if not index.project.placement(each.package.id).enabled:
                continue
            yield from (str(fault) for fault in each.faults if fault.level != "warning")
            try:
                if each.state == "active":
                    registry.configs.get(each.package, index.project.id)
            except SetupError as error:
                yield f"In the project {index.project.id}, {error}: correct the config."


def _servers(registry: Registry, indexes: list[Index]) -> Iterator[str]:
    for project in (index.project for index in indexes):
        tables = {
            id: table
            for id, table in servers_of(registry.settings, project.id).items()
            if project.placement(id).enabled and not member_secrets(table)
        }
        for id, seen in (visit(registry.settings, tables) if tables else {}).items():
            with registry.store.read() as db:
                accepted = read_pin(db, project.id, id).accepted
            if isinstance(seen, str):
                yield f"{id} cannot be reached ({seen}): mend its table or the server."
            elif (
                accepted
                and tables[id].changes != "accept"
                and any(changes(Catalog.of(accepted), seen))
            ):
                yield f"{id} has changed: {how_to_accept(project.id, id)}."
