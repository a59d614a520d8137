"""The command line. A command parses, calls the administration functions and prints."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from tollbar.cli.output import note
from tollbar.cli.root import root

__all__ = ["main", "run"]

INTERRUPTED = 130
PIPE_CLOSED = 141


def main() -> NoReturn:
    """Run as the process's whole purpose, and exit."""
    status = run(sys.argv[1:])
    # What a package prints as the process ends is no part of the answer, and Python's last flush
    # would complain of a closed pipe.
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        try:
            return _dispatch(arguments)
        except click.exceptions.Exit as done:
            return done.exit_code
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.ctx.get_help() if error.ctx else "", err=True)
            return error.exit_code
        except click.ClickException as error:
            note(f"Error: {_sentence(error)}")
            return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED


def _dispatch(arguments: Sequence[str]) -> int:
    for argument in arguments:
        if any("\ud800" <= character <= "\udfff" for character in argument):
            raise click.UsageError(f"{argument[:80]!r} is not UTF-8: type it again")
    if instruction := os.environ.get("_TOLLBAR_COMPLETE"):
        from click.shell_completion import shell_complete

        return shell_complete(root, {}, "tollbar", "_TOLLBAR_COMPLETE", instruction)
    try:
        with root.make_context("tollbar", list(arguments)) as context:
            return int(root.invoke(context) or 0)
    except Exception as error:
        # Imported here because it brings the SDK, which `--help` does without.
        if isinstance(error, click.ClickException | click.exceptions.Exit):
            raise
        from tollbar.errors import TollbarError

        if not isinstance(error, TollbarError):
            raise
        for line in re.split(r"(?<=\.)\n", str(error)):
            note(f"Error: {line}")
        return 1


def _sentence(error: click.ClickException) -> str:
    """Click's own messages name the cause but not always the fix, and can run to two sentences."""
    if not isinstance(error, click.UsageError):
        return error.format_message()
    if isinstance(error, click.NoSuchOption | click.exceptions.NoSuchCommand):
        cause = error.message.rstrip(".")
        fixes = [f"try {' or '.join(sorted(error.possibilities))}"] if error.possibilities else []
    else:
        cause, fixes = " ".join(error.format_message().split()).rstrip("."), []
    fixes.append(f"see `{error.ctx.command_path if error.ctx else 'tollbar'} --help`")
    return f"{cause}; {', or '.join(fixes)}."
