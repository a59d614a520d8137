"""Asking the person at the controlling terminal, for whom no pipe or flag can answer."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tollbar.cli.output import plain, write
from tollbar_sdk.errors import Forbidden

KEYBOARD, SCREEN = ("CONIN$", "CONOUT$") if sys.platform == "win32" else ("/dev/tty", "/dev/tty")


def has_terminal() -> bool:
    try:
        with Path(KEYBOARD).open() as keyboard:
            return keyboard.isatty()
    except OSError:
        return False


def tell(*lines: str) -> None:
    """For what only the person may read, and no pipe or log."""
    with Path(SCREEN).open("w") as screen:
        write(screen, "".join(f"{plain(line)}\n" for line in lines))


def confirm(
    lines: Sequence[str], question: str, act: str = "Minting", function: str = "sessions.mint"
) -> bool:
    with ExitStack() as stack:
        try:
            keyboard = stack.enter_context(Path(KEYBOARD).open(errors="replace"))
            screen = stack.enter_context(Path(SCREEN).open("w")) if keyboard.isatty() else None
        except OSError:
            screen = None
        if screen is None:
            raise Forbidden(
                f"{act} needs a person's answer, and there is no controlling terminal: run it in "
                f"one, or do it from Python with host.admin.{function}."
            )
        write(screen, "".join(f"{plain(line)}\n" for line in lines) + f"{question} [y/N] ")
        answer = ""
        try:
            answer = keyboard.readline()
        finally:
            if not answer.endswith("\n"):
                write(screen, "\n")
        return answer.strip().lower() in ("y", "yes")
