"""Text for an agent's system prompt: what it can see, and nothing that it cannot."""

from html import escape

from tollbar.gate import Caller, Gate
from tollbar.packages.surfaces import Overview, Skill, Surface, TeamMember


def prompt_text(gate: Gate, caller: Caller) -> str:
    parts = [_block("packages", "package", gate.list(caller, Overview))]
    if skills := gate.list(caller, Skill):
        parts += [
            _block("skills", "skill", skills),
            "When a skill fits the task, read it first: call the tool skills_read with its name.",
        ]
    agent = caller.index.project.agents.get(caller.session.agent or "")
    template = gate.get(caller, TeamMember, agent.team_member) if agent else None
    if template and template.instructions:
        parts.append(f"<instructions>\n{escape(template.instructions, False)}\n</instructions>")
    return "\n\n".join(parts) + "\n"


def _block(tag: str, item: str, surfaces: tuple[Surface, ...]) -> str:
    # Escaped and on one line each, so that a description cannot close the block or forge an entry.
    lines = (
        f'<{item} name="{each.name}">'
        f"{escape(' '.join((each.description or each.title).split()), False)}</{item}>"
        for each in surfaces
    )
    return "\n".join((f"<{tag}>", *lines, f"</{tag}>"))
