"""A member's own secrets. Each route takes an attended session, and none reads a secret back."""

from collections.abc import Sequence

from tollbar.admin.secrets import SecretInfo
from tollbar.doors.rest.endpoint import Body, Endpoint, Exchange


class NewSecret(Body, frozen=True):
    value: str


def list_secrets(exchange: Exchange) -> Sequence[SecretInfo]:
    """The secrets that my packages take, and when I set each."""
    return exchange.admin.secrets.list()


def set_secret(exchange: Exchange, package: str, id: str, body: NewSecret) -> None:
    """Set or replace one of mine."""
    exchange.admin.secrets.set(package, id, body.value, user=exchange.caller.session.user)


def remove_secret(exchange: Exchange, package: str, id: str) -> None:
    """Remove one of mine."""
    exchange.admin.secrets.remove(package, id, user=exchange.caller.session.user)


ENDPOINTS = (
    Endpoint("GET", "/v1/access/secrets", list_secrets),
    Endpoint("POST", "/v1/access/secrets/{package}/{id}", set_secret),
    Endpoint("DELETE", "/v1/access/secrets/{package}/{id}", remove_secret),
)
