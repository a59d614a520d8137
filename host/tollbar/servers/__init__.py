"""Other MCP servers, mounted as packages. Only `connection` and `transports` import their SDK."""

from tollbar.packages.registry import Registry


def mount_servers(registry: Registry) -> None:
    if registry.settings.mounts_servers:
        from tollbar.servers.provider import ServerPackages

        registry.add(ServerPackages(registry.store, registry.settings))
