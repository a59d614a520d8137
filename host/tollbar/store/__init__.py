"""The database: SQLite by default, or PostgreSQL. Both run the same SQL."""

from os import PathLike, fspath

from tollbar.errors import SetupError
from tollbar.store.base import Connection, Store, marks, new_id

__all__ = ["Connection", "Store", "marks", "new_id", "store_at"]


def store_at(db: str | PathLike[str]) -> Store:
    """The store at a path or URL, not yet opened."""
    location = fspath(db)
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from tollbar.store.postgres import PostgresStore
        except ImportError:
            raise SetupError(
                "A postgresql:// store needs psycopg: install Tollbar with its extra 'postgres'."
            ) from None
        return PostgresStore(location)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise SetupError(f"A store cannot be at {scheme}://: give a path or a postgresql:// URL.")
    from tollbar.store.sqlite import SqliteStore

    return SqliteStore(location)
