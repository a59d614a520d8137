"""`usage` and `export`."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import click

from tollbar.admin import Admin
from tollbar.admin.history.exports import csv_text, exported
from tollbar.admin.history.usage import GROUPINGS
from tollbar.cli.options import administers, json_option, period_options
from tollbar.cli.output import reserve_stdout, say_listing, write

csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")


@click.command()
@period_options
@click.option(
    "--by", type=click.Choice(GROUPINGS), multiple=True, help="It repeats.  [default: user]"
)
@json_option
@csv_option
@administers
def usage(admin: Admin, by: Sequence[str], as_json: bool, as_csv: bool, **period: Any) -> None:
    """Show calls, cost, failures and denials."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both")
    by = list(dict.fromkeys(by or ["user"]))
    rows, columns = admin.usage(by=by, **period), [*by, "calls", "cost", "failures", "denials"]
    if as_csv:
        write(reserve_stdout(), csv_text(rows, columns))
    else:
        say_listing(
            rows, {name: attrgetter(name) for name in columns}, as_json, "No calls were made."
        )


@click.command()
@click.argument("kind", type=click.Choice(["receipts", "audit"]))
@period_options
@csv_option
@administers
def export(admin: Admin, kind: str, as_csv: bool, **period: Any) -> None:
    """Write the receipts or the audit trail as JSON Lines, newest first."""
    fetch = admin.receipts.list if kind == "receipts" else admin.audit.list
    for part in exported(fetch, kind, as_csv, **period):
        write(reserve_stdout(), part)
