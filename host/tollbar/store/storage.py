"""The values that packages keep. An address is a project, a package and a key."""

from tollbar.store.base import Connection, Row

Address = tuple[str, str, str]
_ONE = "project = ? AND package = ? AND key = ?"
_INSERT = (
    "INSERT INTO storage (project, package, key, value) VALUES (?, ?, ?, ?) "
    "ON CONFLICT (project, package, key) DO "
)


def read_value(db: Connection, address: Address) -> str | None:
    text: str | None = db.value(f"SELECT value FROM storage WHERE {_ONE}", *address)
    return text


def read_items(db: Connection, prefix: Address, limit: int | None, reverse: bool) -> list[Row]:
    sql = (
        "SELECT key, value FROM storage WHERE project = ? AND package = ? AND key >= ? "
        f"AND key < ? ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT ?"
    )
    most = 2**62 if limit is None else min(max(limit, 0), 2**62)
    # No key holds the last code point, which is not printable.
    return db.rows(sql, *prefix, prefix[2] + chr(0x10FFFF), most)


def write_value(db: Connection, address: Address, text: str) -> bool:
    return db.run(_INSERT + "UPDATE SET value = excluded.value", *address, text) > 0


def swap_value(db: Connection, address: Address, old: str | None, new: str) -> bool:
    if old is None:
        return db.run(_INSERT + "NOTHING", *address, new) > 0
    return (
        db.run(f"UPDATE storage SET value = ? WHERE {_ONE} AND value = ?", new, *address, old) > 0
    )


def delete_value(db: Connection, address: Address) -> bool:
    return db.run(f"DELETE FROM storage WHERE {_ONE}", *address) > 0
