"""`ctx.skills`."""

from collections.abc import Mapping, Sequence

from anyio import to_thread

from tollbar.errors import NotFound
from tollbar.gate import Caller, Gate
from tollbar.packages.surfaces import Skill
from tollbar_sdk import ToolError


class Skills:
    def __init__(self, gate: Gate, caller: Caller) -> None:
        self._gate = gate
        self._caller = caller

    async def list(self) -> Mapping[str, str]:
        return {skill.name: skill.description for skill in self._gate.list(self._caller, Skill)}

    async def files(self, name: str) -> Sequence[str]:
        return tuple(self._find(name).files)

    async def read(self, name: str, path: str = "SKILL.md") -> bytes:
        file = self._find(name).files.get(path)
        if file is None:
            raise ToolError(f"The skill {name} has no file {path[:200]!r}.")
        try:
            return await to_thread.run_sync(file.read)
        except NotFound as error:
            raise ToolError(str(error)) from None

    def _find(self, name: str) -> Skill:
        try:
            return self._gate.find(self._caller, Skill, name)
        except NotFound as error:
            raise ToolError(str(error)) from None
