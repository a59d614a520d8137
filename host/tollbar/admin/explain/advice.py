"""The commands and suggestions that messages offer."""

import shlex
from collections.abc import Iterable

from tollbar.documents import nearest


def command(
    project: str, name: str, *arguments: str, options: Iterable[tuple[str, object]] = ()
) -> str:
    """A `tollbar` command that a shell reads back as these very words."""
    flags: list[str] = []
    for flag, value in (*options, *([("project", project)] if project != "default" else [])):
        text = str(value)
        flags += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
    like_a_flag = any(argument.startswith("-") for argument in arguments)
    words = [*flags, "--", *arguments] if like_a_flag else [*arguments, *flags]
    return f"tollbar {name} {shlex.join(words)}".rstrip()


def way_out(word: str, choices: Iterable[str], listing: str) -> str:
    """The end of a refusal of an unknown word. `listing` is the command that shows the choices."""
    near = nearest(word, sorted(choices))
    return f"try {near}, or see `{listing}`." if near else f"see `{listing}`."
