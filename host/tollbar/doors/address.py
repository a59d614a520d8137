"""The names by which the host may be reached. Checking them stops DNS rebinding."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from starlette.types import Scope

from tollbar.errors import SetupError
from tollbar_sdk.errors import Forbidden

_OWN_PATH = re.compile(r"/(mcp|a2a|v1|packages|workbench|auth|\.well-known)(/|$)")


_FOR_CLIENTS = re.compile(
    r"/(mcp|a2a|v1|packages|\.well-known)(/|$)|/auth/(token|register|revoke)$"
)
"""The paths that take no cookie."""


def _checked_origin(origin: str) -> bytes:
    if not re.fullmatch(
        r"[a-z][a-z0-9+.-]*://[a-z0-9.:\[\]-]+", text := origin.lower().rstrip("/")
    ):
        raise SetupError(
            f"allowed-origins cannot hold {origin!r}: name each site, as in https://app.example.com."
        )
    return text.encode()


def header_values(scope: Scope, name: bytes) -> list[bytes]:
    return [value for key, value in scope["headers"] if key == name]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_of(authority: bytes) -> str:
    name, colon, port = authority.decode("latin-1").rpartition(":")
    host = name if colon and port.isdigit() else name + colon + port
    return host.removeprefix("[").removesuffix("]")


@lru_cache(maxsize=64)
def _names_loopback(authority: bytes) -> bool:
    return is_loopback(_host_of(authority))


def _is_health_check(scope: Scope, authority: bytes) -> bool:
    """A load balancer asks by IP address, or with no Host at all. DNS rebinding can do neither."""
    if scope["path"].removeprefix(scope.get("root_path", "")) != "/v1/health":
        return False
    with suppress(ValueError):
        return not authority or not ipaddress.ip_address(_host_of(authority)).is_unspecified
    return False


class Address:
    def __init__(self, public_url: str | None, allowed_origins: Iterable[str] = ()) -> None:
        self._allowed = {_checked_origin(each) for each in allowed_origins}
        self._public_url = public_url and public_url.rstrip("/")
        self._hosts: set[bytes] = set()
        self._origin = b""
        self._prefix = ""
        if self._public_url:
            try:
                url = urlsplit(self._public_url)
                secure = url.scheme == "https" or is_loopback(url.hostname or "")
                plain = not re.search(r"[^!-~]|[?#@]", self._public_url) and url.port != 0
                usable = secure and plain and url.hostname and url.scheme in ("http", "https")
                netloc = url.netloc.lower().encode("ascii")
            except ValueError:
                usable = False
            if not usable:
                shown = re.sub("//.*@", "//...@", self._public_url)
                raise SetupError(
                    f"--public-url cannot be {shown!r}: give the https URL at which users "
                    "reach the host, such as https://tools.example.com."
                )
            default_port = b":443" if url.scheme == "https" else b":80"
            netloc = netloc.removesuffix(default_port)
            self._hosts = {netloc, netloc + default_port}
            self._origin = url.scheme.encode() + b"://" + netloc
            self._prefix = unquote(url.path)

    def allowed_origin(self, scope: Scope) -> bytes | None:
        """The request's origin, if it is another site's that may call this path."""
        if not self._allowed:
            return None
        origin = b",".join(header_values(scope, b"origin"))
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        return origin if origin.lower() in self._allowed and _FOR_CLIENTS.match(path) else None

    def check(self, scope: Scope) -> None:
        host = b",".join(header_values(scope, b"host")).lower()
        if host not in self._hosts and not (_names_loopback(host) or _is_health_check(scope, host)):
            raise Forbidden(
                "This host does not answer to that Host header: behind a proxy, give its URL to "
                "`tollbar serve --public-url`, or to Host(public_url=...)."
            )
        for origin in header_values(scope, b"origin"):
            own = _names_loopback(host) and origin.lower() in (
                b"http://" + host,
                b"https://" + host,
            )
            own = own or bool(self._origin and origin.lower() == self._origin)
            if not (own or self.allowed_origin(scope)):
                raise Forbidden(
                    "Requests from that Origin are refused: only the host's own pages, at its "
                    "--public-url, and those in allowed-origins may call it from a browser."
                )

    def below_prefix(self, scope: Scope) -> Scope:
        """A proxy may pass the public URL's path on, or strip it."""
        if not self._prefix or scope.get("root_path"):
            return scope
        # A prefix may be spelt like one of the host's own paths, so what follows it decides.
        path, prefix = scope["path"], self._prefix
        passed_on = path.startswith(prefix) and _OWN_PATH.match(path, len(prefix))
        return {**scope, "root_path": self._prefix} if passed_on else scope

    def as_public(self, scope: Scope) -> Scope:
        """The request as its caller sent it, before any proxy."""
        if not self._public_url:
            return scope
        scheme, _, host = self._origin.partition(b"://")
        path = self._prefix + scope["path"].removeprefix(scope.get("root_path", ""))
        headers = [(b"host", host), *(each for each in scope["headers"] if each[0] != b"host")]
        place = {"path": path, "raw_path": quote(path).encode(), "root_path": self._prefix}
        place["app_root_path"] = self._prefix
        return {**scope, **place, "scheme": scheme.decode(), "headers": headers}

    def base_url(self, scope: Scope) -> str:
        """Where the caller reaches the host, with no final slash."""
        if self._public_url:
            return self._public_url
        host = header_values(scope, b"host")[0].decode("latin-1")
        return f"{scope.get('scheme', 'http')}://{host}{scope.get('root_path', '')}"
