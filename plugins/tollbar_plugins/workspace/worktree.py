"""An episode's worktree, and the files in it that git does not ignore."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, SubprocessError, run

from tollbar_sdk import ToolError
from tollbar_sdk._confined import SUPPORTED, Entry, Folder, Parts, explained, split
from tollbar_sdk._globs import folded

EPISODE = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
GIT_SECONDS = 5
_HINT_ENTRIES = 10_000


def absence(root: str | None, episode: str) -> str | None:
    """Why the episode has no worktree, if it has none."""
    if root is None:
        return "the host has no workspace root: serve with --workspace-root DIR"
    if not SUPPORTED:
        return "the coding tools need a host on Linux or macOS"
    if not EPISODE.fullmatch(episode):
        return (
            f"the episode id {episode!r} cannot name a worktree: mint a session for an episode "
            "of up to 64 lower-case letters, digits and '-'"
        )
    path = f"{root}/{episode}"
    try:
        if stat.S_ISDIR(os.lstat(path).st_mode):
            return None
        cause = "is a link or a file, not a real directory"
    except OSError as error:
        cause = f"cannot be used ({error.strerror})"
    return f"{path} {cause}: make the episode's worktree there, with `git worktree add`"


@contextmanager
def opened(
    root: str | None, episode: str, path: str, file_bytes: int
) -> Iterator[tuple[Folder, Parts]]:
    """The worktree, and the names of `path`. What fails inside the block is told of that path."""
    if root is None or absence(root, episode):
        raise ToolError("This episode's worktree is gone: tell the operator.")
    if path.startswith("/"):
        raise ToolError(f"{path[:300]!r} is absolute: give a path from the worktree's root.")
    with explained(path), Folder(Path(root).resolve() / episode, file_bytes) as folder:
        parts = split(path)
        try:
            yield folder, parts
        except FileNotFoundError:
            if alike := _namesakes(folder, parts):
                raise ToolError(f"{path[:300]!r} does not exist. Did you mean {alike}?") from None
            raise


def _namesakes(folder: Folder, parts: Parts) -> str:
    """A few paths that end in the same name, for a caller who guessed the folder wrongly."""
    name = [folded(part) for part in parts[-1:]]
    nearby = islice(Walk(folder).below((), recursive=True), _HINT_ENTRIES)
    alike = (repr("/".join(path)) for path, _ in nearby if [folded(path[-1])] == name)
    return " or ".join(islice(alike, 3))


class Walk:
    """Goes through a folder in order of name, past `.git` and what git ignores, and no link."""

    def __init__(self, folder: Folder) -> None:
        self.notes: set[str] = set()
        self._folder = folder
        self._ignored: set[Parts] = set()

    def below(self, start: Parts, *, recursive: bool) -> Iterator[tuple[Parts, Entry]]:
        """What a folder holds, even if it is ignored itself; or the file that `start` names."""
        if (entry := self._folder.entry(start)).kind != "folder":
            yield start, entry
            return
        for depth in reversed(range(len(start))):
            with suppress(FileNotFoundError):
                self._folder.entry((*start[:depth], ".git"))
                self._ask_git(start[:depth])
                break
        pending = self._children(start)
        while pending:
            parts, entry = pending.pop()
            yield parts, entry
            if recursive and entry.kind == "folder":
                with suppress(OSError):
                    pending += self._children(parts)

    def _children(self, parts: Parts) -> list[tuple[Parts, Entry]]:
        entries = self._folder.entries(parts)
        if any(entry.name == ".git" for entry in entries):
            self._ask_git(parts)
        children = (((*parts, each.name), each) for each in reversed(entries))
        return [
            each for each in children if each[1].name != ".git" and each[0] not in self._ignored
        ]

    def _ask_git(self, repository: Parts) -> None:
        """Git only says what to skip. It never decides what is opened."""
        # A repository's config could make even ls-files run a command: its file monitor, or the
        # transport of a partial clone's fetch. The explicit .git keeps files from posing as one.
        command = "git -c core.fsmonitor= --git-dir=.git --work-tree=. ls-files -z"
        selection = "--others --ignored --exclude-standard --directory"
        environment = {key: value for key, value in os.environ.items() if key[:4] != "GIT_"}
        environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
        # A relative entry would find a program named git in the worktree.
        environment["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        try:
            answer = run(
                f"{command} {selection}".split(),
                cwd=self._folder.path.joinpath(*repository),
                env=environment,
                stdin=DEVNULL,
                capture_output=True,
                timeout=GIT_SECONDS,
                check=True,
            )
        except (OSError, SubprocessError):
            self.notes.add("[Git could not say what it ignores, so that is included.]")
            return
        paths = os.fsdecode(answer.stdout).split("\0")[:-1]
        self._ignored.update((*repository, *path.rstrip("/").split("/")) for path in paths)
