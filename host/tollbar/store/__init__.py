"""The database: SQLite by default, or PostgreSQL. Both run the same SQL."""

import re
from os import PathLike, fspath

from tollbar.errors import SetupError
from tollbar.settings import Limits
from tollbar.store.base import Connection, Store, marks, new_id

__all__ = ["Connection", "Store", "marks", "new_id", "store_at"]


def store_at(db: str | PathLike[str], limits: Limits | None = None) -> Store:
    """The store at a path or URL, not yet opened."""
    location, seconds = fspath(db), (limits or Limits()).store_seconds
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from tollbar.store.postgres import PostgresStore
        except ImportError:
            raise SetupError(
                "A postgresql:// store needs psycopg: install Tollbar with its extra 'postgres'."
            ) from None
        return PostgresStore(location, seconds)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise SetupError(f"A store cannot be at {scheme}://: give a path or a postgresql:// URL.")
    if re.match(r"postgres(ql)?:|(host|dbname|user|password|service) ?=", location):
        # Not repeated, and not taken for a file's name: it may hold a password.
        raise SetupError("Give a PostgreSQL store as a URL: postgresql://USER@HOST:PORT/DATABASE.")
    from tollbar.store.sqlite import SqliteStore

    return SqliteStore(location, seconds)
