"""Receipts, the audit trail and usage, as CSV or JSON Lines."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from tollbar.admin.history.audit import AuditEntry
from tollbar.admin.history.receipts import ReceiptInfo

PAGE = 1000
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def exported(fetch: Callable[..., Any], kind: str, as_csv: bool, **filters: Any) -> Iterator[str]:
    """A page at a time, newest first. `fetch` lists receipts or the audit trail."""
    shape = ReceiptInfo if kind == "receipts" else AuditEntry
    columns = [name for name in shape.__struct_encode_fields__ if name != "result"]
    cursor = None
    while True:
        page = fetch(limit=PAGE, cursor=cursor, **filters)
        items = page.receipts if kind == "receipts" else page.entries
        if as_csv:
            yield csv_text(items, columns, header=cursor is None)
        else:
            yield msgspec.json.Encoder().encode_lines(items).decode()
        if (cursor := page.next) is None:
            return


def csv_text(items: Iterable[Struct], columns: Sequence[str], *, header: bool = True) -> str:
    # All in quotes, or a spreadsheet that splits at semicolons would find new cells in a text.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([columns] if header else [])
    for item in map(msgspec.to_builtins, items):
        writer.writerow(_cell(item.get(name)) for name in columns)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        value = msgspec.json.encode(value).decode()
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA) or value[:1].isspace()):
        return f"'{value}"
    return value
