"""Listings that come a page at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from tollbar.cli.options import Whole
from tollbar.cli.output import note

T = TypeVar("T")
PAGE = 500

limit_option = click.option(
    "--limit",
    metavar="N",
    type=Whole(0),
    default=100,
    show_default=True,
    help="The most to list, newest first; 0 is all.",
)


def newest(
    fetch: Callable[[int, str | None], tuple[Sequence[T], str | None]], limit: int
) -> Sequence[T]:
    """`fetch(size, cursor)` gives a page, and the cursor of the next if there is one."""
    items: list[T] = []
    cursor = None
    while True:
        page, cursor = fetch(min(PAGE, limit - len(items)) if limit else PAGE, cursor)
        items += page
        if cursor is None:
            return items
        if limit and len(items) >= limit:
            note(f"These are the newest {limit}: raise --limit for more, or give 0 for all.")
            return items
