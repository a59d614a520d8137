"""Stands for the login that a product already has. It knows nothing of Tollbar."""

import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

LOGIN_LASTS = timedelta(hours=8)


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    is_editor: bool
    salt: bytes = field(repr=False)
    digest: bytes = field(repr=False)


@dataclass(frozen=True)
class Login:
    account: Account
    expires_at: datetime


class Accounts:
    def __init__(self) -> None:
        self._accounts: dict[str, Account] = {}
        self._logins: dict[str, Login] = {}

    def add(self, name: str, password: str, *, is_editor: bool) -> None:
        id, salt = secrets.token_hex(8), secrets.token_bytes(16)
        self._accounts[name] = Account(id, name, is_editor, salt, _digest(password, salt))

    def check(self, name: str, password: str) -> Account | None:
        account = self._accounts.get(name)
        # Hashed either way, so that the time taken does not tell which names exist.
        digest = _digest(password, account.salt if account else bytes(16))
        return account if account and secrets.compare_digest(digest, account.digest) else None

    def log_in(self, name: str, password: str) -> str | None:
        if (account := self.check(name, password)) is None:
            return None
        token = secrets.token_urlsafe()
        self._logins[token] = Login(account, datetime.now(UTC) + LOGIN_LASTS)
        return token

    def log_out(self, token: str) -> None:
        self._logins.pop(token, None)

    def find(self, token: str) -> Login | None:
        login = self._logins.get(token)
        return login if login and datetime.now(UTC) < login.expires_at else None


def _digest(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=1)
