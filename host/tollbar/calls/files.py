"""`ctx.files`."""

from tollbar.gate import Caller
from tollbar.packages.registry import Registry


class SourceFiles:
    def __init__(self, registry: Registry, caller: Caller) -> None:
        self._registry = registry
        self._caller = caller
