"""Encrypts what the store must keep but a copy of it must not reveal."""

import hashlib
import os
import secrets
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tollbar.errors import SetupError
from tollbar.settings import Settings

VARIABLE = "TOLLBAR_ENCRYPTION_KEY"
KEY_FILE = "encryption.key"
SHORTEST_KEY = 32
NONCE_BYTES = 12


class Keyring:
    """The keys in `$TOLLBAR_ENCRYPTION_KEY`, or else in the key file. The first encrypts.

    `folder` holds the key file. It is `None` where several hosts must share the variable.
    `label` says whose a value is, so that one copied to another row does not decrypt.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / KEY_FILE if folder else None

    def check(self) -> None:
        """Raise now if there is no way to get a key."""
        if self._file is None or VARIABLE in os.environ:
            self._read()

    def encrypt(self, text: str, label: str) -> str:
        if self._file and VARIABLE not in os.environ and not self._file.exists():
            _create(self._file)
        nonce = os.urandom(NONCE_BYTES)
        sealed = self._read()[0].encrypt(nonce, text.encode(), label.encode())
        return b64encode(nonce + sealed).decode()

    def decrypt(self, stored: str, label: str) -> str:
        data = b64decode(stored)
        for key in self._read():
            with suppress(InvalidTag):
                return key.decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], label.encode()).decode()
        source = f"${VARIABLE}" if VARIABLE in os.environ else self._file
        raise SetupError(
            f"The key in {source} is not the one that encrypted the store's secrets: "
            "put the earlier key back. Nothing was changed."
        )

    def _read(self) -> list[AESGCM]:
        if (text := os.environ.get(VARIABLE)) is None:
            if self._file is None:
                raise SetupError(
                    f"Secrets in PostgreSQL need a key that every host shares: set ${VARIABLE} "
                    "to the output of `openssl rand -hex 32`."
                )
            try:
                text = self._file.read_text("utf-8-sig")
            except OSError as error:
                raise SetupError(
                    f"Cannot read the encryption key {self._file} ({error.strerror}): put it back, "
                    f"or set ${VARIABLE} to it."
                ) from None
        keys = text.replace(",", " ").split()
        if min(map(len, keys), default=0) < SHORTEST_KEY:
            raise SetupError(
                f"An encryption key has at least {SHORTEST_KEY} characters: "
                "make one with `openssl rand -hex 32`."
            )
        return [AESGCM(hashlib.sha256(key.encode()).digest()) for key in keys]


def keys_of(settings: Settings) -> Keyring:
    return Keyring(None if "://" in settings.db else settings.state_folder)


def _create(file: Path) -> None:
    """A link makes the file appear whole, and never replaces one that another worker made."""
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            draft.write(f"{secrets.token_hex(32)}\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    except OSError as error:
        raise SetupError(
            f"Cannot write the encryption key {file} ({error.strerror}): "
            "set state-dir to a folder that the host can write."
        ) from None
