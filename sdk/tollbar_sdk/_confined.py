"""File access that cannot leave one folder. Private to Tollbar.

`resolve` turns a path into one without links, for the caller to judge. All else opens that path
one name at a time from the folder's descriptor and follows no link, so what was judged is what is
opened. A failure is an `OSError`, which `explained` words for the caller.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

from tollbar_sdk._globs import folded
from tollbar_sdk.errors import ToolError

Parts = tuple[str, ...]

SUPPORTED = os.open in os.supports_dir_fd
_PATH_BYTES = 4096
_NAME_BYTES = 255
_DEPTH = 128
_LINKS = 40
_DRAFT = ".tollbar-draft-"
_CAUSES = {
    errno.ENOENT: "does not exist",
    errno.EISDIR: "is a folder: name a file",
    errno.ENOTDIR: "treats a file as a folder: check the path",
    errno.ENOTEMPTY: "is a folder that is not empty: delete what is in it first",
    errno.ELOOP: "leads through a loop of links, or a link that has just changed",
    errno.EXDEV: "leads outside the root folder: use a path that stays inside it",
    errno.ENXIO: "is a special file, such as a pipe or a device: name a regular file",
    errno.ENAMETOOLONG: "is too long or too deep for a path: use a shorter one",
    errno.EILSEQ: "has a character or a name that a path cannot have: use another",
}


class Entry(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link", "special"]
    size: int


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Names the path as the caller wrote it, never as it is on the machine."""
    try:
        yield
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0) or f"cannot be used: {error.strerror}"
        raise ToolError(f"{path[:300]!r} {cause}.") from None


def split(path: str) -> Parts:
    """A relative path's names, with `.` and `..` worked out as they are written."""
    try:
        encoded = os.fsencode(path)
    except UnicodeError:
        raise failure(errno.EILSEQ) from None
    if len(encoded) > _PATH_BYTES or max(map(len, encoded.split(b"/"))) > _NAME_BYTES:
        raise failure(errno.ENAMETOOLONG)
    parts: list[str] = []
    for name in path.split("/"):
        if "\0" in name or folded(name).startswith(_DRAFT):
            raise failure(errno.EILSEQ)
        if name == "..":
            if not parts:
                raise failure(errno.EXDEV)
            parts.pop()
        elif name not in ("", "."):
            parts.append(name)
    if len(parts) > _DEPTH:
        raise failure(errno.ENAMETOOLONG)
    return tuple(parts)


def in_git(parts: Parts) -> bool:
    """Whether a name is `.git`, in any spelling that some file system takes for it."""
    return any(folded(name).partition(":")[0].rstrip(". ") in (".git", "git~1") for name in parts)


class Folder:
    """An open folder, which must not itself be a link. Every method blocks."""

    def __init__(self, path: Path, file_bytes: int) -> None:
        if not SUPPORTED:
            raise ToolError("Files can be reached only where the host runs on Linux or macOS.")
        self.path = path
        self._file_bytes = file_bytes
        self._root = _open_folder(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._root)

    def lock(self) -> None:
        """Keep every other thread and process that locks this folder waiting until it is closed."""
        import fcntl

        fcntl.flock(self._root, fcntl.LOCK_EX)

    def resolve(self, parts: Parts, visit: Callable[[Parts], None] = lambda parts: None) -> Parts:
        """Where the path leads, even if nothing is there. `visit` may raise to refuse a step."""
        pending, links = list(reversed(parts)), 0
        real: Parts = ()
        while pending:
            name = pending.pop()
            if name == "..":
                if not real:
                    raise failure(errno.EXDEV)
                real = real[:-1]
                continue
            visit((*real, name))
            if (target := self._target((*real, name))) is None:
                real = (*real, name)
                continue
            if (links := links + 1) > _LINKS:
                raise failure(errno.ELOOP)
            if target.is_absolute():
                if not target.is_relative_to(self.path):
                    raise failure(errno.EXDEV)
                real, target = (), target.relative_to(self.path)
            pending += reversed(target.parts)
        return real

    def entry(self, parts: Parts) -> Entry:
        with self._parent(parts) as (folder, name):
            return _entry(name, os.lstat(name, dir_fd=folder))

    def entries(self, parts: Parts) -> list[Entry]:
        """A folder's entries, in order of name."""
        found = []
        with self._folder(parts) as folder, os.scandir(folder) as listing:
            for each in listing:
                with suppress(FileNotFoundError):
                    if not each.name.startswith(_DRAFT):
                        found.append(_entry(each.name, each.stat(follow_symlinks=False)))
        return sorted(found)

    def read(self, parts: Parts) -> bytes:
        with self._parent(parts) as (folder, name):
            # Before, because opening a device can act on it; after, in case of a swap.
            _check_regular(os.lstat(name, dir_fd=folder))
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            descriptor = os.open(name, flags, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            _check_regular(status)
            self._check_size(status.st_size)
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                return file.read(status.st_size)
        finally:
            os.close(descriptor)

    def write(self, parts: Parts, data: bytes) -> None:
        """Replace or create a file, and its folders. A reader sees all of the old or the new."""
        self._check_size(len(data))
        with self._parent(parts, create=True) as (folder, name):
            old = None
            with suppress(FileNotFoundError):
                old = os.lstat(name, dir_fd=folder)
                _check_regular(old)
            draft, flags = _DRAFT + os.urandom(8).hex(), os.O_WRONLY | os.O_CREAT | os.O_EXCL
            descriptor = os.open(draft, flags, 0o600 if old else 0o666, dir_fd=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    if old:
                        with suppress(OSError):
                            os.fchown(descriptor, old.st_uid, old.st_gid)
                        # As with a write in place, new content does not inherit set-user-id.
                        os.fchmod(descriptor, old.st_mode & 0o777)
                    os.fsync(descriptor)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
                raise
            os.fsync(folder)

    def delete(self, parts: Parts, *, or_empty_folder: bool = False) -> None:
        """Delete a file, or a link itself."""
        with self._parent(parts) as (folder, name):
            status = os.lstat(name, dir_fd=folder)
            if or_empty_folder and parts and stat.S_ISDIR(status.st_mode):
                os.rmdir(name, dir_fd=folder)
                return
            if not stat.S_ISLNK(status.st_mode):
                _check_regular(status)
            os.unlink(name, dir_fd=folder)

    def _check_size(self, size: int) -> None:
        if size > self._file_bytes:
            raise OSError(errno.EFBIG, f"it is past the limit file-bytes ({self._file_bytes})")

    def _target(self, parts: Parts) -> Path | None:
        try:
            with self._parent(parts) as (folder, name):
                return Path(os.readlink(name, dir_fd=folder))
        except OSError:
            return None

    @contextmanager
    def _parent(self, parts: Parts, *, create: bool = False) -> Iterator[tuple[int, str]]:
        with self._folder(parts[:-1], create=create) as folder:
            yield folder, parts[-1] if parts else "."

    @contextmanager
    def _folder(self, parts: Parts, *, create: bool = False) -> Iterator[int]:
        folder = _open_folder(".", self._root)
        try:
            for name in parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                above, folder = folder, _open_folder(name, folder)
                os.close(above)
            yield folder
        finally:
            os.close(folder)


def _open_folder(name: str | Path, parent: int | None = None) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def _entry(name: str, status: os.stat_result) -> Entry:
    if stat.S_ISREG(status.st_mode):
        return Entry(name, "file", status.st_size)
    if stat.S_ISDIR(status.st_mode):
        return Entry(name, "folder", 0)
    return Entry(name, "link" if stat.S_ISLNK(status.st_mode) else "special", 0)


def _check_regular(status: os.stat_result) -> None:
    codes = {"folder": errno.EISDIR, "link": errno.ELOOP, "special": errno.ENXIO}
    if code := codes.get(_entry("", status).kind):
        raise failure(code)
