"""Makes a server's table from its entry in a client's file."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from tollbar.extensions.mounts.host_files import host_file_in
from tollbar.extensions.mounts.importing.client_file import Origin
from tollbar.extensions.mounts.importing.values import Value, Values, joined
from tollbar.packages.secrecy import names_secret
from tollbar.packages.variables import read_env_file
from tollbar.settings import Server, ServerTool, Settings, Variable

Scalar = str | int | float | bool
# They describe the server, or steer only the client's own windows.
_OF_NO_EFFECT = {"name", "description", "gallery", "version", "dev", "icon", "source"}
_ALIASES = {
    "serverUrl": "url",
    "httpUrl": "url",
    "auth": "oauth",
    "isActive": "enabled",
    "excludeTools": "disabledTools",
    "tools": "includeTools",
    "CLIENT_ID": "clientId",
    "CLIENT_SECRET": "clientSecret",
}
_CONTAINERS = ("docker", "podman", "nerdctl")
_LAUNCHERS = ("npx", "uvx", "uv", "bunx", "pnpm", "npm", "pipx", *_CONTAINERS)
_PORTS = re.compile(r"([\d.]+:)*[1-6]?\d{1,4}(/\w+)?")
_URL = re.compile(r"https?://([^/?#]*@)?(\[[^]]+\]|[^/?#:@]+)(:\d*)?([/?#]|$)")
_PAIR_FLAGS = ("-e", "--env", "-H", "--header", "--headers")
_ASSIGNMENT = re.compile(r"[A-Z_][A-Z0-9_]*=[^\s;&]*")


class OAuth(Struct, rename="camel"):
    enabled: bool = True
    client_id: str | None = None
    client_secret: str | None = None
    scopes: str | tuple[str, ...] = ()
    callback_port: int | None = None
    """The host has its own callback."""


class Entry(Struct, rename="camel"):
    command: str | None = None
    args: tuple[Scalar, ...] = ()
    env: dict[str, Scalar | None] = {}
    env_file: str | None = None
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, Scalar | None] = {}
    oauth: OAuth | bool = False
    type: str | None = None
    disabled: bool = False
    enabled: bool = True
    sandbox_enabled: bool = False
    disabled_tools: tuple[str, ...] = ()
    only_tools: tuple[str, ...] = field(default=("*",), name="includeTools")


class Importer:
    """For one server. `stored` is what the env-file has already."""

    def __init__(
        self, id: str, origin: Origin, settings: Settings, stored: Mapping[str, str]
    ) -> None:
        self.values = Values(id, origin, stored)
        self.lost: list[str] = []
        """What could not be carried over."""
        self.notes: list[str] = []
        self._id, self._origin, self._settings, self._stored = id, origin, settings, stored

    def table(self, given: Any, *, allow_host_files: bool = False) -> Server:
        """Raises `ValueError` with the cause."""
        written = json.dumps(given, ensure_ascii=False).replace("\\\\", "")
        if re.search(r"[\ud800-\udfff]|\\u0000", written):
            raise ValueError("it holds half of a character or a NUL, so type that value again")
        entry = msgspec.convert(self._known(given, Entry), Entry)
        if entry.disabled or not entry.enabled:
            raise ValueError("it is disabled there")
        if bool(entry.command) == bool(entry.url) or entry.type == "ws":
            raise ValueError("it needs either a command or an HTTP url")
        if any(re.search(r"[=:\s]", name) for name in entry.headers) or "=" in "".join(entry.env):
            raise ValueError("a name in its env or headers holds a value too, so part the two")
        if entry.sandbox_enabled:
            raise ValueError("it would lose its sandbox, so add it with a command that has one")
        table = self._remote(entry) if entry.url else self._local(entry, allow_host_files)
        table = replace(table, tools=_tools(entry, self._origin.denied_tools) or None)
        # One value that the config does not allow would stop every command and the host.
        return msgspec.convert(msgspec.to_builtins(table), Server)

    def _known(self, given: Any, kind: type[Struct]) -> Any:
        """Under the names that `kind` has. Any other key is reported."""
        if not isinstance(given, dict):
            return given
        names = {each.encode_name for each in msgspec.structs.fields(kind)}
        known: dict[str, Any] = {}
        for key, value in given.items():
            name = _ALIASES.get(key, key)
            if name in known and value not in (None, known[name]):
                first = next(each for each in given if _ALIASES.get(each, each) == name)
                raise ValueError(f"its {first} and {key} differ, so keep one")
            if name in names and value is not None:
                known[name] = self._known(value, OAuth) if name == "oauth" else value
            elif value not in (None, "", [], {}) and name not in _OF_NO_EFFECT:
                self.lost.append(f"{key[:80]} of {self._id} was not imported.")
        return known

    def _remote(self, entry: Entry) -> Server:
        for key, value in (("env", entry.env), ("envFile", entry.env_file)):
            if value:
                self.lost.append(f"{key} of {self._id} was not imported: it has no process here.")
        # The clients' `fetch` drops the white space that was pasted with a value.
        url = (entry.url or "").strip()
        given = {name: text.strip() for name, text in _texts(entry.headers).items()}
        _check_sendable(url, given)
        headers = {name: self.values.named(name, text) for name, text in given.items()}
        table = Server(url=self.values.word("URL", url), headers=headers or None)
        if isinstance(oauth := entry.oauth, bool) or not oauth.enabled:
            return replace(table, oauth=oauth is True or None)
        scopes = oauth.scopes if isinstance(oauth.scopes, str) else " ".join(oauth.scopes)
        secret = self.values.named("CLIENT_SECRET", oauth.client_secret or "")
        return replace(
            table,
            oauth=True,
            scopes=tuple(scopes.split()) or None,
            client_id=oauth.client_id and self.values.filled(oauth.client_id),
            client_secret=secret if isinstance(secret, Variable) else None,
        )

    def _local(self, entry: Entry, allow_host_files: bool) -> Server:
        words = [*_program(entry.command or "", self._origin.folder), *map(_text, entry.args)]
        given = _texts(entry.env)
        folder = self._origin.folder
        cwd = folder if self._origin.starts_there else None
        if entry.cwd:
            cwd = self.values.path(entry.cwd)
        elif cwd is None or (host_file_in(self._settings, folder) and not allow_host_files):
            if cwd:
                self.notes.append(
                    f"{self._id} starts in an empty folder, since {folder} holds the host's files."
                )
            cwd, words = None, list(self._anchored(words))
            given = {name: _absolute(value, folder) for name, value in given.items()}
        env = {name: self.values.named(name, value) for name, value in given.items()}
        env_file = self.values.path(entry.env_file) if entry.env_file else None
        from_file = read_env_file(env_file) if env_file and env_file.exists() else {}
        for name in _passed_through(words):
            if name not in env and name not in from_file:
                env[name] = self._inherited(name)
        # A program such as mcp-remote fills in its own variables in its arguments.
        own = {
            name
            for name, value in given.items()
            if not re.search(rf"\$\{{(env:)?{re.escape(name)}\b", value)
        }
        return Server(
            command=tuple(self._command(words, own)),
            env=env or None,
            env_file=str(env_file) if env_file else None,
            cwd=str(cwd) if cwd else None,
            allow_host_files=allow_host_files or None,
        )

    def _anchored(self, words: Sequence[str]) -> Iterator[str]:
        """With absolute paths, for a server that no longer starts in its project's folder."""
        folder = self._origin.folder
        for at, word in enumerate(words):
            # A bare word may be a program, a verb or a module, even if a folder has its name.
            is_name = at == 0 or words[at - 1] in ("-m", "run", *_LAUNCHERS) or _is_docker(words)
            flag = found[0] if (found := re.match(r"--?[\w-]+=", word)) else ""
            text = word.removeprefix(flag)
            is_there = text and not os.path.isabs(text) and os.path.exists(folder / text)  # noqa: PTH110, PTH117
            is_bare = not re.search(r"[./]", text)
            if not is_there or (is_bare and is_name):
                yield flag + _absolute(text, folder)
                continue
            if is_bare:
                self.lost.append(f"{self._id} is given {folder / text} for {text}: check that.")
            yield flag + os.path.normpath(folder / text)

    def _inherited(self, name: str) -> Value:
        if os.environ.get(name) or self._stored.get(name):
            return self.values.named(name, f"${{{name}}}")
        self.lost.append(f"{self._id} passes {name} on, which is not set here and so is empty.")
        return self.values.named(name, f"${{{name}:-}}")

    def _command(self, words: Sequence[str], own: set[str]) -> Iterator[Value]:
        is_launcher = Path(words[0]).stem in _LAUNCHERS
        for at, word in enumerate(words):
            flag, before = words[at - 1] if at else "", ""
            if attached := re.match(r"(-e(?=[A-Z_]+\w*=))|(--?[\w-]+)=|(-p)(?![a-z-]*$)", word):
                flag, before = attached[attached.lastindex or 0], attached[0]
            elif word.startswith("-") and not _takes_secret(flag):
                flag = ""
            text = word.removeprefix(before)
            if flag == "-p" and is_launcher and _is_launchers_own(words, at):
                yield self.values.word(f"ARG{at}", word, own)
            elif _follows_its_name(words, at):
                yield self.values.named(words[at - 1], word, own)
            else:
                yield joined(before, self._argument(f"ARG{at}", flag, text, own))

    def _argument(self, label: str, flag: str, text: str, own: set[str]) -> Value:
        pair = re.fullmatch(r"([\w.-]+)( *[=:] *)(.*)", text, re.DOTALL)
        is_variable = _ASSIGNMENT.fullmatch(text) and not (flag == "-p" or _takes_secret(flag))
        if pair and (flag in _PAIR_FLAGS or is_variable):
            return joined(pair[1], pair[2], self.values.named(pair[1], pair[3], own))
        if flag == "-p" and _PORTS.fullmatch(text):
            # A port, or a password that is too short to strike: out of the config in either case.
            return self.values.named("PORT", text)
        if flag in ("-u", "--user") and (login := re.fullmatch(r"([A-Za-z][\w.@-]*:)(.+)", text)):
            return joined(login[1], self.values.named("PASSWORD", login[2], own))
        is_switch = text.startswith("--") or text.lower() in ("true", "false", "none")
        if (flag == "-p" or _takes_secret(flag)) and not is_switch:
            return self.values.named(flag if names_secret(flag) else "PASSWORD", text, own)
        return self.values.word(label, text, own)


def _check_sendable(url: str, headers: Mapping[str, str]) -> None:
    """The HTTP client's own refusals would quote a part of the secret."""
    if "${" not in url and not _URL.match(url):
        raise ValueError("its url must start with https:// or http://, and escape any password")
    for name, text in headers.items():
        if "${" not in text and re.search(r"[^\t -~]", text):
            raise ValueError(f"its header {name[:80]} is not one line of ASCII, so type it again")


def _program(command: str, folder: Path) -> list[str]:
    """Some files have a whole command line here. A path with a space in it stays one word."""
    command = re.sub(r"^~(?=/)", "${userHome}", command)
    is_line = re.match(r"[\w.-]+[\s=]", command) or re.search(r"\s--?\w", command)
    if not is_line or os.path.exists(folder / command):  # noqa: PTH110
        return [command]
    has_windows_path = re.search(r"\b[A-Za-z]:\\", command)
    words = shlex.split(command.replace("\\", "\0") if has_windows_path else command)
    return ["env"] * ("=" in words[0]) + [word.replace("\0", "\\") for word in words]


def _follows_its_name(words: Sequence[str], at: int) -> bool:
    """Whether this is the value in `--headers NAME VALUE`, or in mcp-proxy's `-e NAME VALUE`."""
    flags = _PAIR_FLAGS if any("mcp-proxy" in word for word in words[:at]) else ("--headers",)
    return at > 1 and words[at - 2] in flags and bool(re.fullmatch(r"\w[\w-]*", words[at - 1]))


def _takes_secret(flag: str) -> bool:
    return flag == "-k" or (flag.startswith("-") and "=" not in flag and names_secret(flag))


def _is_launchers_own(words: Sequence[str], at: int) -> bool:
    """Whether this value of `-p` is npx's package, uv's Python or Docker's port."""
    if Path(words[0]).stem in _CONTAINERS:
        return ":" in words[at] and bool(_PORTS.fullmatch(words[at]))
    pairs = pairwise(words[: at - 1])
    verbs = "run", "tool", "exec", "dlx"
    return all(word[:1] == "-" or word in verbs or last == "-p" for last, word in pairs)


def _is_docker(words: Sequence[str]) -> bool:
    return any(Path(word).stem in _CONTAINERS for word in words[:3])


def _passed_through(words: Sequence[str]) -> list[str]:
    """The names in `docker run -e NAME`, whose values come from Docker's own environment."""
    if not _is_docker(words):
        return []
    return re.findall(r"\0(?:-e|--env)[\0=]([A-Za-z_]\w*)(?=\0|$)", "\0".join(words))


def _absolute(text: str, folder: Path) -> str:
    if found := re.match(r"\.\.?(/[^:]*)?(?=:|$)", text):
        return os.path.normpath(folder / found[0]) + text[found.end() :]
    return text


def _tools(entry: Entry, denied: Sequence[str]) -> dict[str, ServerTool]:
    tools = {}
    if "*" not in entry.only_tools:
        tools["*"] = ServerTool(enabled=False)
        tools |= dict.fromkeys(entry.only_tools, ServerTool(enabled=True))
    return tools | dict.fromkeys((*entry.disabled_tools, *denied), ServerTool(enabled=False))


def _texts(values: Mapping[str, Scalar | None]) -> dict[str, str]:
    return {name: _text(value) for name, value in values.items() if value is not None}


def _text(value: Scalar) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
