"""Tollbar: a plugin host for agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tollbar.errors import TollbarError
    from tollbar.gate import Identity
    from tollbar.host import Host

__all__ = ["Host", "Identity", "TollbarError"]
_HOMES = {"Host": "host", "Identity": "gate", "TollbarError": "errors"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tollbar --help` and the pytest plugin do not load the host.
    if name not in _HOMES:
        raise AttributeError(f"module 'tollbar' has no attribute {name!r}")
    return getattr(import_module(f"tollbar.{_HOMES[name]}"), name)
