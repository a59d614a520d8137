"""Each package's config, and the secrets in it."""

import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from tollbar.errors import SetupError
from tollbar.packages.package import Package
from tollbar.packages.tables import validated
from tollbar.settings import Settings

REDACTED = "[secret]"


class Secrets:
    """The values that came from the environment, so that no log or reply repeats them."""

    def __init__(self) -> None:
        self._values: frozenset[str] = frozenset()
        self._text: re.Pattern[str] | None = None
        self._encoded: tuple[bytes, ...] = ()

    def add(self, value: str) -> None:
        from urllib.parse import quote, quote_plus

        # An HTTP client's error quotes its URL, and a traceback quotes with repr.
        self._values |= {value, quote(value, safe=""), quote_plus(value), repr(value)[1:-1]}
        longest_first = sorted(self._values, key=len, reverse=True)
        self._text = re.compile("|".join(map(re.escape, longest_first)))
        self._encoded = tuple(msgspec.json.encode(each)[1:-1] for each in longest_first)

    def __bool__(self) -> bool:
        return bool(self._values)

    def begun(self, data: bytes) -> int:
        """How many of the last bytes could be the start of a secret."""
        longest = 0
        for secret in map(str.encode, self._values):
            start = max(len(data) - len(secret), -1)
            while (start := data.find(secret[0], start + 1)) >= 0:
                if secret.startswith(data[start:]):
                    longest = max(longest, len(data) - start)
        return longest

    def scrub(self, text: str) -> str:
        return self._text.sub(REDACTED, text) if self._text else text

    def scrub_bytes(self, data: bytes) -> bytes:
        for value in sorted(self._values, key=len, reverse=True):
            data = data.replace(value.encode(), REDACTED.encode())
        return data

    def scrub_json(self, encoded: bytes) -> bytes:
        if not self._encoded or not any(secret in encoded for secret in self._encoded):
            return encoded
        return msgspec.json.encode(self._scrub_value(msgspec.json.decode(encoded)))

    def _scrub_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.scrub(key): self._scrub_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._scrub_value(item) for item in value]
        return self.scrub(value) if isinstance(value, str) else value


class Configs:
    def __init__(self, settings: Settings) -> None:
        self.secrets = Secrets()
        self._settings = settings
        self._made: dict[tuple[str, str], Any] = {}

    def get(self, package: Package, project: str) -> Any:
        """The package's config in the project. Raises `SetupError` if it is not valid."""
        if package.origin == "folder":
            return None
        key = package.id, project
        if key not in self._made:
            self._made[key] = self._make(package, project)
        return self._made[key]

    def _make(self, package: Package, project: str) -> Any:
        settings, table = self._settings, f"[packages.{package.id}]"
        values = dict(settings.packages.get(package.id, {}))
        if package.id == "workspace" and settings.workspace_root:
            values["root"] = settings.workspace_root
        if project in settings.projects and package.id in settings.projects[project].packages:
            values = _overlaid(values, settings.projects[project].packages[package.id])
            table += f" or [projects.{project}.packages.{package.id}]"
        if package.config_type is None:
            if values:
                raise SetupError(f"{table} is set, but the package takes no config")
            return None
        if package.origin == "built-in":
            # A field that is named after a limit has that limit's value.
            limits = msgspec.structs.asdict(settings.limits)
            fields = msgspec.structs.fields(package.config_type)
            values = {
                each.name: limits[each.name] for each in fields if each.name in limits
            } | values
        try:
            return validated(self._resolved(values), package.config_type)
        except Exception as error:
            raise SetupError(self.secrets.scrub(f"{table} is not valid: {error}")) from None

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._resolved(item) for item in value]
        if not isinstance(value, Mapping):
            return value
        if not _is_secret(value):
            return {key: self._resolved(item) for key, item in value.items()}
        if not (secret := os.environ.get(value["env"])):
            raise ValueError(f"the environment variable {value['env']} is not set")
        self.secrets.add(secret)
        return secret


def _is_secret(value: Mapping[str, Any]) -> bool:
    return value.keys() == {"env"} and isinstance(value["env"], str)


def _overlaid(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overlay.items():
        below = merged.get(key)
        tables = all(isinstance(v, Mapping) and not _is_secret(v) for v in (below, value))
        merged[key] = _overlaid(merged[key], value) if tables else value
    return merged
