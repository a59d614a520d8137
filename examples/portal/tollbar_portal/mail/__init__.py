"""The portal's own package: one tool that needs the person's key, and their approval."""

from tollbar_sdk import Context, tool


@tool(requires=["mail.send"], approval="mail.approve", secrets=["key"])
async def send(ctx: Context, to: str, text: str) -> str:
    """Send a mail as the person."""
    # A real one would call a mail service with ctx.secrets["key"].
    await ctx.storage.set(f"sent/{ctx.invocation_id}", {"to": to, "text": text})
    return f"Sent to {to}."
