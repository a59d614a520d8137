"""Keeps members' secrets encrypted, and opens them for the calls that need them."""

import logging

from tollbar.calls.pages import secret_page
from tollbar.errors import SecretRequired, SetupError, Unavailable
from tollbar.gate import Caller
from tollbar.packages.manifest import SecretEntry
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Metered
from tollbar.settings import Settings
from tollbar.store.base import Connection
from tollbar.store.encryption import keys_of
from tollbar.store.people import reseal_token, sealed_tokens
from tollbar.store.secrets import (
    Place,
    one_sealed_value,
    read_secrets,
    reseal_secret,
    save_secret,
    unexpired_secret,
)

log = logging.getLogger("tollbar.secrets")


class Vault:
    def __init__(self, registry: Registry) -> None:
        self._store, self._settings = registry.store, registry.settings
        self._keys = keys_of(registry.settings)

    def get(self, db: Connection, place: Place) -> str | None:
        sealed = unexpired_secret(db, place)
        return self._keys.decrypt(sealed, place.label) if sealed else None

    def save(self, db: Connection, place: Place, value: str, until: float | None = None) -> None:
        # Under a wrong key, the store would end up needing two.
        self.check_key(db)
        save_secret(db, place, self._keys.encrypt(value, place.label), until)

    def check_key(self, db: Connection) -> None:
        if sealed := one_sealed_value(db):
            self._keys.decrypt(*sealed)

    def read(self, project: str, member: str, package: str) -> dict[str, str]:
        """Blocks. Raises `SetupError` without the right key."""
        with self._store.read() as db:
            return self._read(db, project, member, package)

    def _read(self, db: Connection, project: str, member: str, package: str) -> dict[str, str]:
        found = read_secrets(db, project, member, package)
        return {at.id: self._keys.decrypt(sealed, at.label) for at, (sealed, _) in found.items()}

    def reseal(self, db: Connection) -> int:
        """Encrypt all that the store holds under the first key. Returns how many values."""
        secrets = read_secrets(db)
        for place, (sealed, _) in secrets.items():
            reseal_secret(db, place, sealed, self._again(sealed, place.label))
        tokens = sealed_tokens(db)
        for person, sealed in tokens:
            reseal_token(db, person, sealed, self._again(sealed, f"person {person}"))
        return len(secrets) + len(tokens)

    def _again(self, sealed: str, label: str) -> str:
        return self._keys.encrypt(self._keys.decrypt(sealed, label), label)

    async def secrets_for(self, caller: Caller, surface: Metered) -> dict[str, str]:
        project, package = caller.session.project_id, surface.package
        try:
            held = await self._store.lookup(self._read, project, caller.member_id, package.id)
        except SetupError as error:
            log.error("%s", error)
            raise Unavailable(
                "The host cannot open your secret, so the call did not run: tell the operator."
            ) from None
        for entry in package.manifest.secrets:
            if entry.id in surface.secrets and entry.id not in held and not entry.optional:
                raise required(self._settings, project, surface, entry)
        return {id: value for id, value in held.items() if id in surface.secrets}


def required(
    settings: Settings, project: str, surface: Metered, entry: SecretEntry
) -> SecretRequired:
    url = secret_page(settings, project, surface.package.id, entry.id)
    return SecretRequired(
        f"{surface.name} needs the user's own {entry.title or entry.id}, so it has not run and has "
        f"cost nothing. Never ask them for it. Give them this link: {url} Once they have set it "
        "there, make the call again.",
        {"url": url},
    )
