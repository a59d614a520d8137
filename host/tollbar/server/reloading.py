"""What a reload may change, and what it says of that."""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from tollbar.doors.address import Address
from tollbar.errors import SetupError
from tollbar.server.binding import check_exposure
from tollbar.servers.tables import member_secrets, servers_of
from tollbar.settings import Settings
from tollbar.store import store_at
from tollbar.store.pins import read_pins
from tollbar.store.projects import project_ids, read_project

FIXED = ("host", "port", "db")
"""The workers of one host share a socket and a store."""


def check_settings(old: Settings, new: Settings) -> None:
    for key in FIXED:
        if getattr(old, key) != getattr(new, key):
            raise SetupError(f"`{key}` has changed, which takes a restart: or change it back.")
    Address(new.public_url, new.allowed_origins)
    check_exposure(new)


def check_servers(old: Settings, new: Settings) -> None:
    """A server that answered must still do so, if its table has changed."""
    if not (old.mounts_servers and new.mounts_servers):
        return
    from tollbar.servers.visits import visit

    with closing(store_at(new.db, new.limits)) as store:
        store.open(create=False)
        with store.read() as db:
            found = [(read_project(db, id), read_pins(db, id)) for id in project_ids(db)]
    for project, pins in found:
        before = servers_of(old, project.id)
        changed = {
            id: table
            for id, table in servers_of(new, project.id).items()
            if before.get(id, table) != table and not member_secrets(table)
            if id in pins and not pins[id].problem and project.placement(id).enabled
        }
        for id, seen in (visit(new, changed) if changed else {}).items():
            if isinstance(seen, str):
                raise SetupError(f"The server {id} would stop working ({seen}): mend its table.")


def changed_keys(old: Settings, new: Settings) -> Iterator[str]:
    """Never a value, which may be a secret."""
    before, after = (msgspec.to_builtins(each, enc_hook=str) for each in (old, new))
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before[key], dict):
            names = sorted({*value, *before[key]})
            yield from (f"{key}.{n}" for n in names if value.get(n) != before[key].get(n))
        elif value != before[key] and key != "file":
            yield key
