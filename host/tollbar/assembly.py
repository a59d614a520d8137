"""A registry with every provider of packages. Each is imported only if the config uses it."""

from collections.abc import Sequence
from types import ModuleType

from tollbar.packages.discovery.draft import Draft
from tollbar.packages.registry import Registry
from tollbar.packages.surfaces import Loaded
from tollbar.settings import Settings
from tollbar.store import Store


def new_registry(
    store: Store, settings: Settings, modules: Sequence[ModuleType] | None = None
) -> Registry:
    registry = Registry(store, settings, modules, _read_isolated)
    if settings.mounts_servers:
        from tollbar.servers.provider import ServerPackages

        registry.add(ServerPackages(store, settings))
    return registry


def _read_isolated(drafts: Sequence[Draft], settings: Settings) -> list[Loaded]:
    from tollbar.isolation.loading import read_code

    return read_code(drafts, settings)
