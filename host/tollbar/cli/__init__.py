"""The command line. A command parses, calls the administration functions and prints."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from tollbar.cli.output import flush_stdout, note
from tollbar.cli.root import root

__all__ = ["main", "run"]

INTERRUPTED = 130
PIPE_CLOSED = 141


def main() -> NoReturn:
    """Run as the process's whole purpose, and exit."""
    status = run(sys.argv[1:])
    # What a package prints as the process ends is no part of the answer, and Python's last flush
    # would complain of a closed pipe.
    flush_stdout()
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
    except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
        raise
    except Exception as error:
        if (text := _expected(error)) is None:
            raise
        for sentence in re.split(r"(?<=\.)\n", text):
            note(f"Error: {sentence}")
        return 1


def _expected(error: Exception) -> str | None:
    # Imported here because it brings the SDK, which `--help` does without.
    from tollbar.errors import TollbarError, Unavailable

    if isinstance(error, Unavailable) and error.__cause__:
        # Callers are not told what is wrong with the store, but its operator must be.
        cause = str(error.__cause__).partition("\n")[0]
        return f"The store cannot be used ({cause}): mend that, or try again shortly."
    if isinstance(error, OSError) and error.strerror:
        culprit = error.filename or "a file or the current folder"
        return f"Cannot use {culprit} ({error.strerror}): mend that, and try again."
    return str(error) if isinstance(error, TollbarError) else None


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
