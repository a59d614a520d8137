"""What the host gives a handler.

A plain function gets the same calls without `await`; `SyncContext` is their type.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct
from typing_extensions import TypeVar

from tollbar_sdk.session import Session

T = TypeVar("T")
Config = TypeVar("Config", default=Any, covariant=True)
State = TypeVar("State", default=Any, covariant=True)


class FileEntry(Struct, frozen=True, rename="camel"):
    uri: str
    is_folder: bool
    size: int


class Storage(Protocol):
    """JSON values by key, private to the package and the project. `type` decodes into a type."""

    async def get(self, key: str, default: Any = None, *, type: Any = Any) -> Any: ...

    async def set(self, key: str, value: Any) -> None: ...

    async def delete(self, key: str) -> bool:
        """Return whether the key was there."""

    async def items(
        self, prefix: str = "", *, type: Any = Any, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, Any]]:
        """The pairs whose key starts with `prefix`, in key order."""

    async def update(
        self, key: str, change: Callable[[Any], T], default: Any = None, *, type: Any = Any
    ) -> T:
        """Store and return `change(old value)`, atomically. `change` may run more than once."""


class Files(Protocol):
    """The caller's view of `source://<name>/<path>`. A hidden file raises as a missing one does."""

    async def read(self, uri: str) -> bytes: ...

    async def write(self, uri: str, data: bytes) -> None: ...

    async def delete(self, uri: str) -> None: ...

    async def list(self, uri: str = "source://", *, recursive: bool = False) -> Sequence[FileEntry]:
        """A folder's entries, or the sources themselves."""

    async def check_writable(self, path: Path) -> None:
        """Raise `Forbidden` if changing this path on disk could change or create a package."""


class Skills(Protocol):
    """The skills that the caller can see."""

    async def list(self) -> Mapping[str, str]:
        """Descriptions by name."""

    async def files(self, name: str) -> Sequence[str]: ...

    async def read(self, name: str, path: str = "SKILL.md") -> bytes: ...


class _Facts(Protocol[Config, State]):
    @property
    def session(self) -> Session: ...
    @property
    def invocation_id(self) -> str: ...
    @property
    def config(self) -> Config: ...
    @property
    def state(self) -> State: ...

    @property
    def secrets(self) -> Mapping[str, str]:
        """The member's own, of those that the surface names. An optional one may be missing."""

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        """Writes to the host's log, with the invocation id."""


class Context(_Facts[Config, State], Protocol):
    """One call's session, config and services."""

    @property
    def storage(self) -> Storage: ...
    @property
    def files(self) -> Files: ...
    @property
    def skills(self) -> Skills: ...

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Tell a caller who asked for progress. It never waits for a slow client."""

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a tool as the same caller, through the gate and the ledger.

        Returns its result as JSON values. Raises `ToolError` or `Forbidden`.
        """

    async def ask(self, message: str, type: Any = str, *, name: str = "answer") -> Any:
        """Wait for the person's answer, as a value of `type`, or `None` if they decline.

        Raises `CannotAsk` at once if the client cannot be asked.
        """

    async def resource_changed(self, uri: str) -> None:
        """Tell those who subscribe to one of the package's resources, and can see it."""


class SyncStorage(Protocol):
    def get(self, key: str, default: Any = None, *, type: Any = Any) -> Any: ...
    def set(self, key: str, value: Any) -> None: ...
    def delete(self, key: str) -> bool: ...
    def items(
        self, prefix: str = "", *, type: Any = Any, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, Any]]: ...
    def update(
        self, key: str, change: Callable[[Any], T], default: Any = None, *, type: Any = Any
    ) -> T: ...


class SyncFiles(Protocol):
    def read(self, uri: str) -> bytes: ...
    def write(self, uri: str, data: bytes) -> None: ...
    def delete(self, uri: str) -> None: ...
    def list(self, uri: str = "source://", *, recursive: bool = False) -> Sequence[FileEntry]: ...
    def check_writable(self, path: Path) -> None: ...


class SyncSkills(Protocol):
    def list(self) -> Mapping[str, str]: ...
    def files(self, name: str) -> Sequence[str]: ...
    def read(self, name: str, path: str = "SKILL.md") -> bytes: ...


class SyncContext(_Facts[Config, State], Protocol):
    """`Context` as a plain function gets it, whichever of the two its hint names."""

    @property
    def storage(self) -> SyncStorage: ...
    @property
    def files(self) -> SyncFiles: ...
    @property
    def skills(self) -> SyncSkills: ...
    def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None: ...
    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any: ...
    def ask(self, message: str, type: Any = str, *, name: str = "answer") -> Any: ...
    def resource_changed(self, uri: str) -> None: ...
