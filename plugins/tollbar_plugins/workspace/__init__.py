"""The coding tools, confined to the episode's worktree."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Annotated

from msgspec import Meta

from tollbar_plugins._search import (
    Around,
    Candidate,
    Literally,
    Pattern,
    SearchLimits,
    Wildcard,
    search_files,
    selection,
)
from tollbar_plugins._text import (
    LISTING_LINES,
    Number,
    Offset,
    check_text,
    encoded_like,
    excerpt,
    is_utf8,
    page,
    printable,
)
from tollbar_plugins.workspace.edits import replaced
from tollbar_plugins.workspace.worktree import Walk, absence, opened
from tollbar_sdk import Forbidden, Session, SyncContext, ToolError, config, hookimpl, tool
from tollbar_sdk._confined import Entry, Folder, Parts, explained, in_git

Place = Annotated[str, Meta(description="From the worktree's root.")]

READ = ["Workspace.Read"]
WRITE = ["Workspace.Write"]
SCOPE = "worktree"


@config
class Config(SearchLimits, frozen=True):
    file_bytes: int
    root: str | None = None


@hookimpl
def tollbar_absent(session: Session, config: Config) -> str | None:
    return absence(config.root, session.episode)


@tool(requires=READ, effect_scope=SCOPE, read_only=True, open_world=False)
def read(
    ctx: SyncContext[Config],
    path: Place,
    start_line: Number = 1,
    end_line: Number | None = None,
    start_column: Number = 1,
) -> str:
    """Read a text file, or lines start_line to end_line. A part ends in a [note] of its range."""
    with _opened(ctx, path) as (folder, parts):
        return excerpt(path, folder.read(folder.resolve(parts)), start_line, end_line, start_column)


@tool(name="list", requires=READ, effect_scope=SCOPE, read_only=True, open_world=False)
def list_(
    ctx: SyncContext[Config],
    path: Place = ".",
    recursive: bool = False,
    glob: Wildcard = "",
    offset: Offset = 0,
) -> str:
    """List a folder, or with glob find files at any depth in it. Skips what git ignores."""
    with _opened(ctx, path) as (folder, parts):
        walk = Walk(folder)
        found = _selected(walk, folder.resolve(parts), glob, recursive=recursive or bool(glob))
        lines = (_listed(*each) for each in found)
        return "\n".join([page(lines, offset, LISTING_LINES, "entries"), *walk.notes])


@tool(requires=READ, effect_scope=SCOPE, read_only=True, open_world=False)
def search(
    ctx: SyncContext[Config],
    pattern: Pattern,
    path: Place = ".",
    glob: Wildcard = "",
    literal: Literally = False,
    ignore_case: bool = False,
    context: Around = 0,
    offset: Offset = 0,
) -> str:
    """Find lines in a file or folder. Gives path:line:text. Skips binary and git-ignored files."""
    with _opened(ctx, path) as (folder, parts):
        walk = Walk(folder)
        candidates = (
            Candidate("/".join(file), partial(_content, folder, file))
            for file, entry in _selected(walk, folder.resolve(parts), glob, recursive=True)
            if entry.kind == "file"
        )
        found = search_files(
            candidates,
            pattern,
            ctx.config,
            literal=literal,
            ignore_case=ignore_case,
            context=context,
            offset=offset,
        )
        return "\n".join([found, *walk.notes])


@tool(requires=WRITE, effect_scope=SCOPE, destructive=True, idempotent=True, open_world=False)
def write(ctx: SyncContext[Config], path: Place, content: str) -> str:
    """Create or replace a whole file. Missing folders are made."""
    with _opened(ctx, path) as (folder, parts):
        real = folder.resolve(parts)
        _begin_change(ctx, folder, parts, real)
        data = encoded_like(path, partial(folder.read, real), content)
        folder.write(real, data)
    return f"Wrote {len(data)} bytes to {printable(path)}."


@tool(requires=WRITE, effect_scope=SCOPE, destructive=True, open_world=False)
def edit(
    ctx: SyncContext[Config],
    path: Place,
    old_text: Annotated[str, Meta(min_length=1)],
    new_text: str,
) -> str:
    """Replace old_text, which must occur exactly once in the file. Its line ends are kept."""
    with _opened(ctx, path) as (folder, parts):
        real = folder.resolve(parts)
        _begin_change(ctx, folder, parts, real)
        data = folder.read(real)
        check_text(path, data)
        if not (new_text.isascii() or is_utf8(data)):
            raise ToolError(
                f"{path!r} is not UTF-8, so new_text would mix two encodings in it: keep to ASCII."
            )
        data, line = replaced(data, old_text, new_text)
        folder.write(real, data)
    return f"Edited {printable(path)} at line {line}."


@tool(requires=WRITE, effect_scope=SCOPE, destructive=True, idempotent=True, open_world=False)
def delete(ctx: SyncContext[Config], path: Place) -> str:
    """Delete a file, a link (not what it leads to) or an empty folder."""
    with _opened(ctx, path) as (folder, parts):
        real = (*folder.resolve(parts[:-1]), *parts[-1:])
        _begin_change(ctx, folder, parts, real)
        folder.delete(real, or_empty_folder=True)
    return f"Deleted {printable(path)}."


def _opened(ctx: SyncContext[Config], path: str) -> AbstractContextManager[tuple[Folder, Parts]]:
    return opened(ctx.config.root, ctx.session.episode, path, ctx.config.file_bytes)


def _begin_change(ctx: SyncContext[Config], folder: Folder, written: Parts, real: Parts) -> None:
    if in_git(written) or in_git(real):
        raise Forbidden(f"{'/'.join(written)[:300]!r} is part of .git, which cannot be changed.")
    for parts in {written, real}:
        ctx.files.check_writable(folder.path.joinpath(*parts))
    # Agents send edits of one file side by side, and each must see the one before it.
    folder.lock()


def _selected(
    walk: Walk, start: Parts, glob: str, *, recursive: bool
) -> Iterator[tuple[Parts, Entry]]:
    selects = selection(glob)
    for parts, entry in walk.below(start, recursive=recursive):
        if selects(parts, parts[len(start) :]) and not (glob and entry.kind == "folder"):
            yield parts, entry


def _listed(parts: Parts, entry: Entry) -> str:
    marks = {"folder": "/", "file": f" ({entry.size} bytes)"}
    return printable("/".join(parts)) + marks.get(entry.kind, f" ({entry.kind})")


def _content(folder: Folder, parts: Parts) -> bytes:
    with explained("/".join(parts)):
        return folder.read(parts)
