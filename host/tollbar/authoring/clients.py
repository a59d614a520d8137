"""Each MCP client's settings. They say where the token comes from, and never hold it."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tollbar.documents import Unreadable, parse_json, read_text
from tollbar.errors import SetupError
from tollbar.settings import MIB

SERVER = "tollbar"
VARIABLE = "TOLLBAR_TOKEN"
_INPUT = "tollbar-token"
Fields = dict[str, Any]


class Client(NamedTuple):
    title: str
    file: str | None
    """In the folder that the client opens."""
    settings: Callable[[str, str | None], Fields]
    """From the MCP URL and the token's variable, if one was asked for."""


def _server(url: str, token: str) -> Fields:
    return {"url": url, "headers": {"Authorization": f"Bearer ${{{token}}}"}}


def _claude_code(url: str, variable: str | None) -> Fields:
    return {"mcpServers": {SERVER: {"type": "http", **_server(url, variable or VARIABLE)}}}


def _cursor(url: str, variable: str | None) -> Fields:
    return {"mcpServers": {SERVER: _server(url, f"env:{variable or VARIABLE}")}}


def _vscode(url: str, variable: str | None) -> Fields:
    token = f"env:{variable}" if variable else f"input:{_INPUT}"
    servers = {"servers": {SERVER: {"type": "http", **_server(url, token)}}}
    ask = {"type": "promptString", "id": _INPUT, "description": "Tollbar token", "password": True}
    return servers if variable else servers | {"inputs": [ask]}


def _generic(url: str, variable: str | None) -> Fields:
    return {"transport": "streamable-http", **_server(url, variable or VARIABLE)}


CLIENTS = {
    "claude-code": Client("Claude Code", ".mcp.json", _claude_code),
    "cursor": Client("Cursor", ".cursor/mcp.json", _cursor),
    "vscode": Client("VS Code", ".vscode/mcp.json", _vscode),
    "generic": Client("your client", None, _generic),
}


def merge_into(file: Path, settings: Fields) -> None:
    """Add the settings to the client's file, keeping all else. On any doubt it is left alone."""

    def refusal(cause: str) -> SetupError:
        return SetupError(
            f"{file} was left as it is, because {cause}: run this without --write, "
            "and add the settings by hand."
        )

    try:
        text = read_text(file, MIB) if os.path.lexists(file) else ""
        fields = parse_json(text) if text.strip() else {}
    except Unreadable as error:
        raise refusal(error.problems[0].cause) from None
    if not isinstance(fields, dict):
        raise refusal("it is not a JSON object")
    for key, ours in settings.items():
        theirs: Any = fields.setdefault(key, type(ours)())
        if isinstance(ours, dict) and isinstance(theirs, dict):
            theirs.update(ours)
        elif not (isinstance(ours, list) and isinstance(theirs, list)):
            raise refusal(f"its {key!r} is not of the kind that the client reads")
        elif not any(isinstance(each, dict) and each.get("id") == _INPUT for each in theirs):
            theirs.extend(ours)
    real = Path(os.path.realpath(file))
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        real.parent.mkdir(exist_ok=True)
        # With the old file's mode from the start: other servers' entries may hold secrets.
        draft.touch(real.stat().st_mode & 0o777 if real.exists() else 0o666, exist_ok=False)
        try:
            draft.write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", "utf-8")
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise refusal(f"it cannot be written ({error.strerror})") from None
