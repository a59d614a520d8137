"""The answer to prose: which tools the sender has, and how to call one."""

from collections.abc import Sequence

import msgspec

from tollbar.doors.a2a.messages import HOW_TO_CALL
from tollbar.packages.surfaces import Tool

MOST_CHARACTERS = 40_000
"""A model reads the answer, so it must leave room in its context."""


def guidance(tools: Sequence[Tool]) -> str:
    opening = f"Nothing was run: this agent calls tools, and reads no prose. {HOW_TO_CALL}"
    if not tools:
        return f"{opening}\n\nYour session has no tools."
    room, lines = MOST_CHARACTERS, []
    for tool in tools:
        line = f"- {tool.name}: {described(tool)}"
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    if rest := [tool.name for tool in tools[len(lines) :]]:
        names = ", ".join(rest)
        if len(names) > MOST_CHARACTERS:
            names = f"{names[:MOST_CHARACTERS].rpartition(',')[0]}, ..."
        lines.append(f"The agent card describes {len(rest)} more: {names}")
    return "\n\n".join([opening, "Your tools:", *lines])


def described(tool: Tool) -> str:
    """A2A has no field for a schema, and the description is what a calling model reads."""
    schema = msgspec.json.encode(tool.input_schema).decode()
    return f"{tool.description}\n\nArguments, as JSON Schema: {schema}".lstrip()
