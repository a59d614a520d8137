"""Members' own secrets, which are stored encrypted."""

import time
from typing import NamedTuple

from tollbar.store.base import Connection, Where


class Place(NamedTuple):
    """Whose a secret is, and what for. Its ciphertext opens under no other."""

    project: str
    member: str
    package: str
    id: str


def save_secret(db: Connection, place: Place, sealed: str, expires_at: float | None = None) -> None:
    row = {"sealed": sealed, "set_at": time.time(), "expires_at": expires_at}
    db.upsert("secrets", ", ".join(Place._fields), **place._asdict(), **row)


def delete_tokens(db: Connection, place: Place) -> None:
    """All that the OAuth client keeps for that member and server."""
    where = Where("id LIKE 'oauth %'").matching(**place._asdict() | {"id": None})
    db.run(f"DELETE FROM secrets WHERE {where.sql}", *where.parameters)


def delete_secret(db: Connection, place: Place) -> bool:
    return db.delete("secrets", **place._asdict()) > 0


def reseal_secret(db: Connection, place: Place, old: str, new: str) -> None:
    where = Where().matching(**place._asdict(), sealed=old)
    db.run(f"UPDATE secrets SET sealed = ? WHERE {where.sql}", new, *where.parameters)


def select_secrets(db: Connection, where: Where, limit: int = 0) -> dict[Place, tuple[str, float]]:
    """The ciphertext of each, and when it was set."""
    query = f"SELECT project, member, package, id, sealed, set_at FROM secrets WHERE {where.sql}"
    query += f" LIMIT {limit}" if limit else ""
    return {Place(*row[:4]): (row[4], row[5]) for row in db.rows(query, *where.parameters)}


def one_sealed_value(db: Connection) -> str | None:
    sealed: str | None = db.value(
        "SELECT sealed FROM secrets UNION ALL "
        "SELECT refresh_token FROM people WHERE refresh_token IS NOT NULL LIMIT 1"
    )
    return sealed
