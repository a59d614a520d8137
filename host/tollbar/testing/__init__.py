"""The test kit: a package in a real host, called from plain tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tollbar.testing.client import Client
    from tollbar.testing.host import TestHost

__all__ = ["Client", "TestHost"]
_HOMES = {"Client": "client", "TestHost": "host"}


def __getattr__(name: str) -> Any:
    # Imported on first use: pytest loads the plugin beside this file in every project's run.
    if name not in _HOMES:
        raise AttributeError(f"module 'tollbar.testing' has no attribute {name!r}")
    return getattr(import_module(f"tollbar.testing.{_HOMES[name]}"), name)
