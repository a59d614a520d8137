"""Tools for the files in a project's sources. `ctx.files` decides what they reach."""

from functools import partial
from typing import Annotated
from urllib.parse import unquote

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
from tollbar_plugins._text import LISTING_LINES, Number, Offset, encoded_like, excerpt, page
from tollbar_sdk import SyncContext, config, tool
from tollbar_sdk.context import FileEntry

READ = ["files.read"]
WRITE = ["files.write"]

Uri = Annotated[str, Meta(description="source://<name>/<path>")]


@config
class Config(SearchLimits, frozen=True):
    pass


@tool(name="list", requires=READ, read_only=True, open_world=False)
def list_(
    ctx: SyncContext, uri: Uri = "source://", recursive: bool = False, offset: Offset = 0
) -> str:
    """List a folder, or by default the sources. Folders end in '/'."""
    entries = ctx.files.list(uri, recursive=recursive)
    lines = (each.uri if each.is_folder else f"{each.uri} ({each.size} bytes)" for each in entries)
    return page(lines, offset, LISTING_LINES, "entries")


@tool(requires=READ, read_only=True, open_world=False)
def read(
    ctx: SyncContext,
    uri: Uri,
    start_line: Number = 1,
    end_line: Number | None = None,
    start_column: Number = 1,
) -> str:
    """Read a text file, or lines start_line to end_line. A part ends in a [note] of its range."""
    return excerpt(uri, ctx.files.read(uri), start_line, end_line, start_column)


@tool(requires=READ, read_only=True, open_world=False)
def search(
    ctx: SyncContext[Config],
    pattern: Pattern,
    uri: Uri = "source://",
    glob: Wildcard = "",
    literal: Literally = False,
    ignore_case: bool = False,
    context: Around = 0,
    offset: Offset = 0,
) -> str:
    """Find lines in a file, a folder or by default all sources. Gives uri:line:text."""
    files, selects = ctx.files, selection(glob)
    depth = len(_names(uri))

    def is_wanted(entry: FileEntry) -> bool:
        names = _names(entry.uri)
        return not entry.is_folder and selects(names[1:], names[depth:])

    entries = filter(is_wanted, files.list(uri, recursive=True))
    candidates = (Candidate(each.uri, partial(files.read, each.uri)) for each in entries)
    return search_files(
        candidates,
        pattern,
        ctx.config,
        literal=literal,
        ignore_case=ignore_case,
        context=context,
        offset=offset,
    )


@tool(requires=WRITE, destructive=True, idempotent=True, open_world=False)
def write(ctx: SyncContext, uri: Uri, content: str) -> str:
    """Create or replace a whole file. Missing folders are made."""
    data = encoded_like(uri, partial(ctx.files.read, uri), content)
    ctx.files.write(uri, data)
    return f"Wrote {len(data)} bytes to {uri}."


@tool(requires=WRITE, destructive=True, idempotent=True, open_world=False)
def delete(ctx: SyncContext, uri: Uri) -> str:
    """Delete a file."""
    ctx.files.delete(uri)
    return f"Deleted {uri}."


def _names(uri: str) -> list[str]:
    """The source's name, and those of the path."""
    return [name for name in unquote(uri).split("/")[2:] if name]
