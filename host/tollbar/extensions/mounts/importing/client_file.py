"""Finds the servers that Claude Code, Claude Desktop, Cursor or VS Code would take from a file."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from tollbar.errors import InvalidRequest
from tollbar.packages.discovery.foreign import fit_id
from tollbar.settings import MIB
from tollbar.support.documents import Unreadable, line_at, read_text

CLAUDE_FILE = ".claude.json"
_PROJECT_FILES = (
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".claude-plugin/plugin.json",
)
_FILLERS = ("mcp", "server")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
Json = Mapping[str, Any]


class Origin(NamedTuple):
    """What the client knows beside an entry."""

    folder: Path
    """Relative paths, `${workspaceFolder}` and the like start here."""
    starts_there: bool = True
    inputs: Mapping[str, Json] = {}
    denied_tools: tuple[str, ...] = ()


class Found(NamedTuple):
    entry: Any
    origin: Origin
    unused: str = ""
    """Why the client would not run it."""


class ClientFile:
    def __init__(self, file: Path) -> None:
        self.notes: list[str] = []
        self._file = file.absolute()
        self._document = _read(file)
        self.servers = self._of_claude() if file.name == CLAUDE_FILE else self._of_others()
        if not self.servers:
            text = f"{file} has no server under mcpServers or servers: name another file."
            raise InvalidRequest(" ".join([text, *self.notes]))

    def _of_others(self) -> dict[str, Found]:
        document, folder = self._document, _project_folder(self._file)
        holders = document, _table(document, "mcp")
        inputs = {str(e.get("id")): e for h in holders for e in _list(h, "inputs", dict)}
        origin = Origin(folder or Path.cwd(), folder is not None, inputs)
        entries = _entries(document, self._file.name)
        found = {name: Found(entry, origin) for name, entry in entries.items()}
        # A copy of Claude Code's own file, under another name.
        found |= self._local(document)
        settings = [document, _claude_project(document, Path.cwd())[1]]
        if folder and self._file.name == ".mcp.json":
            home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home())
            _, project = _claude_project(self._beside(home / CLAUDE_FILE), folder)
            _mark(found, _table(project, "mcpServers"), f"{home / CLAUDE_FILE} overrides it")
            settings += [project, *self._claude_settings(folder)]
        for each in settings:
            for key in ("disabledMcpServers", "disabledMcpjsonServers"):
                _mark(found, _list(each, key, str), f"it is in {key}")
        return _without_denied(found, settings)

    def _of_claude(self) -> dict[str, Found]:
        """A project's entry beats its `.mcp.json`, which beats the user's entry."""
        document = self._document
        folder, project = _claude_project(document, Path.cwd())
        anywhere = Origin(folder, starts_there=False)
        found = {
            name: Found(each, anywhere) for name, each in _table(document, "mcpServers").items()
        }
        settings = [document, project, *self._claude_settings(folder)]
        shared = _entries(self._beside(folder / ".mcp.json"), ".mcp.json").keys()
        approved = shared - {n for e in settings for n in _list(e, "disabledMcpjsonServers", str)}
        _mark(found, approved, f"{folder / '.mcp.json'} overrides it, so import that file")
        found |= self._local(document)
        for each in settings:
            _mark(found, _list(each, "disabledMcpServers", str), "it is in disabledMcpServers")
        return _without_denied(found, settings)

    def _claude_settings(self, folder: Path) -> list[Json]:
        users = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        own = (folder / ".claude" / name for name in ("settings.json", "settings.local.json"))
        return [self._beside(file) for file in (users / "settings.json", *own)]

    def _local(self, document: Json) -> dict[str, Found]:
        folder, project = _claude_project(document, Path.cwd())
        for path, other in _table(document, "projects").items():
            if other is not project and _table(other, "mcpServers"):
                self.notes.append(f"To import the servers of {path}, run this in that folder.")
        entries = _table(project, "mcpServers")
        return {name: Found(entry, Origin(folder)) for name, entry in entries.items()}

    def _beside(self, file: Path) -> Json:
        """Another file that the client reads too."""
        try:
            return _read(file) if file.exists() else {}
        except InvalidRequest as error:
            self.notes.append(f"{error} What it disables or overrides is imported all the same.")
            return {}

    def ids(self) -> dict[str, str]:
        """For each name. One of a registry, as `io.github.org/tool`, gives its last part."""
        short = {name: _id(name, with_owner=False) for name in self.servers}
        uses = Counter(short.values())
        return {name: _id(name, with_owner=uses[id] > 1) for name, id in short.items()}


def _id(name: str, *, with_owner: bool) -> str:
    space, _, own = name.rpartition("/")
    words = own.lower().replace("_", "-").split("-")
    if space and (with_owner or set(words) <= set(_FILLERS)):
        words.insert(0, re.split("[./@]", space)[-1])
    if len("-".join(words)) > 32:
        words = [word for word in words if word not in _FILLERS]
    while len("-".join(words)) > 32 and len(words) > 1 and not with_owner:
        words.pop()
    return fit_id("-".join(words))


def _read(file: Path) -> Json:
    import json5

    # Claude Code writes its own file, which grows far too large for the tolerant parser.
    is_plain = file.name == CLAUDE_FILE
    try:
        text = read_text(file, 64 * MIB if is_plain else 8 * MIB)
        if not is_plain:
            _check_escapes(text)
            # Through JSON, because json5 leaves the two halves of an escaped emoji apart.
            text = json.dumps(json5.loads(text, allow_duplicate_keys=False))
        found = json.loads(text)
    except Unreadable as error:
        cause, fix, _ = error.problems[0]
        raise InvalidRequest(f"Cannot read {file}: {cause}; {fix}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{file} is not JSON ({error}): mend it there.") from None
    return found if isinstance(found, dict) else {}


def _check_escapes(text: str) -> None:
    """json5 would drop the backslashes of a Windows path or a password."""
    for token in _STRING_OR_COMMENT.finditer(text):
        escaped = set(re.findall(r"\\(.)", token[0]))
        if token[0].startswith('"') and escaped - set('"\\/bfnrtu'):
            raise ValueError(f"a backslash in line {line_at(text, token.start())} is not doubled")


def _entries(document: Json, file_name: str) -> Json:
    entries: dict[str, Any] = {}
    for holder in (_table(document, "mcp"), document):
        for name, entry in (
            *_table(holder, "servers").items(),
            *_table(holder, "mcpServers").items(),
        ):
            if entries.setdefault(name, entry) != entry:
                raise InvalidRequest(f"{file_name} has two servers named {name[:80]!r}: keep one.")
    # A plugin's file has them at the top. In settings.json, a command there is no server.
    if entries or not re.search("mcp|server", file_name.lower()):
        return entries
    at_top = {name: entry for name in document if (entry := _table(document, name))}
    return at_top if any(each.keys() & {"command", "url"} for each in at_top.values()) else {}


def _without_denied(found: dict[str, Found], settings: Iterable[Json]) -> dict[str, Found]:
    """Claude Code's rules are `mcp__SERVER` and `mcp__SERVER__TOOL`, either with wildcards."""
    rules = [rule for each in settings for rule in _list(_table(each, "permissions"), "deny", str)]
    parts = [rule[5:].partition("__") for rule in rules if rule.startswith("mcp__")]
    for name, each in found.items():
        own = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        tools = tuple(tool or "*" for server, _, tool in parts if fnmatchcase(own, server))
        found[name] = each._replace(origin=each.origin._replace(denied_tools=tools))
        if "*" in tools:
            _mark(found, [name], "it is in permissions.deny")
    return found


def _project_folder(file: Path) -> Path | None:
    for name in _PROJECT_FILES:
        if file.match(name):
            folder = file.parents[name.count("/")].resolve()
            # As ~/.cursor/mcp.json, which is for every project.
            return None if "/" in name and folder == Path.home().resolve() else folder
    return None


def _claude_project(document: Json, folder: Path) -> tuple[Path, Json]:
    """Claude Code keeps a project's settings under its folder, or its repository's."""
    projects = _table(document, "projects")
    roots = [each for each in (folder, *folder.parents) if (each / ".git").exists()]
    for each in (folder, *roots[:1]):
        if str(each) in projects:
            return each, _table(projects, str(each))
    return folder, {}


def _mark(found: dict[str, Found], names: Iterable[str], why: str) -> None:
    for name in found.keys() & set(names):
        found[name] = found[name]._replace(unused=why)


def _table(holder: Any, key: str) -> Json:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, dict) else {}


def _list(holder: Json, key: str, kind: type) -> list[Any]:
    found = holder.get(key)
    return [each for each in found if isinstance(each, kind)] if isinstance(found, list) else []
