"""`ctx.files`: the caller's view of `source://<name>/<path>`."""

import errno
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from anyio import to_thread

from tollbar.gate import Caller
from tollbar.gate.files import Reach
from tollbar.packages.registry import Registry
from tollbar_sdk import ToolError
from tollbar_sdk._confined import Entry, Folder, Parts, explained, failure, split
from tollbar_sdk.access import require_feature
from tollbar_sdk.context import FileEntry
from tollbar_sdk.errors import Forbidden

T = TypeVar("T")

SCHEME = "source://"
_URI = re.compile(r"source://([^/]*)(.*)", re.IGNORECASE | re.DOTALL)


class SourceFiles:
    def __init__(self, registry: Registry, caller: Caller) -> None:
        self._registry = registry
        self._caller = caller
        self._limits = registry.settings.limits
        self._reach: Reach | None = None

    async def read(self, uri: str) -> bytes:
        return await self._within(uri, _Visit.read, reuse=True)

    async def write(self, uri: str, data: bytes) -> None:
        if not isinstance(data, bytes | bytearray):
            raise TypeError(f"files.write takes bytes, not {type(data).__name__}: encode it first")
        require_feature(self._caller.session, "files.write")
        await self._within(uri, lambda visit: visit.write(data))

    async def delete(self, uri: str) -> None:
        require_feature(self._caller.session, "files.write")
        await self._within(uri, _Visit.delete)

    async def list(self, uri: str = SCHEME, *, recursive: bool = False) -> Sequence[FileEntry]:
        if uri.lower() == SCHEME:
            return await self._run(
                lambda reach: self._bounded(uri, self._sources(reach, recursive))
            )
        return await self._within(uri, lambda visit: self._bounded(uri, visit.list(recursive)))

    async def check_writable(self, path: Path) -> None:
        if await self._run(lambda reach: reach.is_protected(Path(path).absolute())):
            raise Forbidden(
                "The host loads a package, its store or its config from that path, or would: "
                "only the operator can change it."
            )

    def _sources(self, reach: Reach, recursive: bool) -> Iterator[FileEntry]:
        for name, root in sorted(reach.roots().items()):
            if reach.holds("read") and reach.passes(root, "read"):
                with suppress(OSError), Folder(root, self._limits.file_bytes) as folder:
                    yield FileEntry(f"{SCHEME}{name}/", True, 0)
                    if recursive:
                        yield from _Visit(reach, name, folder, ()).list(recursive)

    def _bounded(self, uri: str, entries: Iterator[FileEntry]) -> Sequence[FileEntry]:
        limit = self._limits.listing_entries
        found = list(islice(entries, limit + 1))
        if len(found) > limit:
            raise ToolError(
                f"{uri[:300]!r} is past the limit listing-entries ({limit}): "
                "name a folder inside it."
            )
        return found

    async def _run(self, work: Callable[[Reach], T], *, reuse: bool = False) -> T:
        """A search reads thousands of files, so reads `reuse` the last operation's survey."""

        def run() -> T:
            if self._reach is None or not reuse:
                self._reach = Reach(self._registry, self._caller)
            return work(self._reach)

        return await to_thread.run_sync(run)

    async def _within(self, uri: str, work: Callable[["_Visit"], T], *, reuse: bool = False) -> T:
        if not (found := _URI.fullmatch(uri)):
            raise ToolError(f"{uri[:300]!r} is not a file's URI: write source://<name>/<path>.")

        def visit(reach: Reach) -> T:
            with explained(uri):
                name, parts = found[1].lower(), split(unquote(found[2], errors="surrogateescape"))
                if (root := reach.roots().get(name)) is None:
                    raise failure(errno.ENOENT)
                with Folder(root, self._limits.file_bytes) as folder:
                    return work(_Visit(reach, name, folder, parts))

        return await self._run(visit, reuse=reuse)


class _Visit:
    """One operation on one path. The gate judges each step before the disk is asked about it."""

    def __init__(self, reach: Reach, name: str, folder: Folder, parts: Parts) -> None:
        self._reach = reach
        self._name = name
        self._folder = folder
        self._parts = parts

    def read(self) -> bytes:
        return self._folder.read(self._readable(self._parts))

    def list(self, recursive: bool) -> Iterator[FileEntry]:
        real = self._readable(self._parts)
        if (entry := self._folder.entry(real)).kind == "folder":
            yield from self._below(self._parts, real, recursive)
        elif entry.kind == "file":
            yield self._shown(self._parts, entry)

    def write(self, data: bytes) -> None:
        self._check_change(self._parts)
        real = self._folder.resolve(self._parts, self._check_step)
        self._check_change(real)
        self._folder.write(real, data)

    def delete(self) -> None:
        # A link is deleted itself, but is there only for those who can see where it leads.
        self._folder.entry(self._seen(self._parts))
        real = (*self._seen(self._parts[:-1]), *self._parts[-1:])
        self._check_change(self._parts)
        self._check_change(real)
        self._folder.delete(real)

    def _below(self, written: Parts, real: Parts, recursive: bool) -> Iterator[FileEntry]:
        # A stack, because a tree can be deeper than Python recurses.
        pending = [((*written, e.name), (*real, e.name), e) for e in self._folder.entries(real)]
        pending.reverse()
        while pending:
            written, real, entry = pending.pop()
            with suppress(OSError):
                for parts in {written, real}:
                    self._check_seen(parts)
                target = self._folder.entry(self._seen(real)) if entry.kind == "link" else entry
                if target.kind in ("file", "folder"):
                    yield self._shown(written, target)
                if recursive and entry.kind == "folder":
                    entries = reversed(self._folder.entries(real))
                    pending += [((*written, e.name), (*real, e.name), e) for e in entries]

    def _shown(self, parts: Parts, entry: Entry) -> FileEntry:
        path = "/".join((self._name, *map(_quoted, parts)))
        is_folder = entry.kind == "folder"
        return FileEntry(SCHEME + path + "/" * is_folder, is_folder, entry.size)

    def _readable(self, parts: Parts) -> Parts:
        if not self._reach.holds("read"):
            raise failure(errno.ENOENT)
        return self._seen(parts)

    def _seen(self, parts: Parts) -> Parts:
        """Where the path leads. A link that leaves the source, or loops, leads nowhere."""
        try:
            self._check_seen(parts)
            real = self._folder.resolve(parts, self._check_seen)
            self._check_seen(real)
        except OSError:
            raise failure(errno.ENOENT) from None
        return real

    def _check_seen(self, parts: Parts) -> None:
        if not self._reach.passes(self._path(parts), "read"):
            raise failure(errno.ENOENT)

    def _check_step(self, parts: Parts) -> None:
        if not self._reach.passes(self._path(parts), "write"):
            raise self._refusal()

    def _check_change(self, parts: Parts) -> None:
        self._check_step(parts)
        if self._reach.is_protected(self._path(parts)):
            raise self._refusal()

    def _refusal(self) -> Forbidden:
        """The same for every cause, and whether or not a file is there."""
        uri = SCHEME + "/".join((self._name, *self._parts))
        return Forbidden(
            f"You may not change {uri[:300]!r}: the path is restricted, or a package could load "
            "from it. Use another path, or ask the operator."
        )

    def _path(self, parts: Parts) -> Path:
        return self._folder.path.joinpath(*parts)


def _quoted(name: str) -> str:
    """Letters of any script stay readable, as in an IRI."""
    return "".join(
        each if each.isprintable() and each not in "%?# " else quote(each, errors="surrogateescape")
        for each in name
    )
