"""Credentials, and the episodes that they belong to. No token is ever stored."""

import hashlib
import re
import time
from typing import Any

import msgspec
from msgspec import Struct

from tollbar.errors import Conflict, InvalidRequest
from tollbar.store.base import Connection, Row
from tollbar_sdk import Grant

EPISODE_ID = re.compile(r"[A-Za-z0-9._-]{1,128}")


class Ancestor(Struct, frozen=True):
    id: str
    grants: tuple[Grant, ...]


class Credential(Struct, frozen=True, kw_only=True):
    id: str
    project: str
    holder: str
    episode: str
    grants: tuple[Grant, ...]
    created_at: float
    expires_at: float | None
    ancestors: tuple[Ancestor, ...] = ()
    """Those it was delegated from, the minted one first."""

    @property
    def root(self) -> str:
        return self.ancestors[0].id if self.ancestors else self.id

    @property
    def lineage(self) -> tuple[str, ...]:
        """The delegated credentials whose calls this one's count as: ancestors, then itself."""
        return (*(each.id for each in self.ancestors[1:]), self.id) if self.ancestors else ()

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at


_grants = msgspec.json.Decoder(tuple[Grant, ...]).decode
_ancestors = msgspec.json.Decoder(tuple[Ancestor, ...]).decode
_COLUMNS = "c.id, c.project, holder, episode, grants, c.created_at, expires_at, ancestors"
_BY_ID = (
    f"SELECT {_COLUMNS}, p.revision FROM credentials c "
    "JOIN projects p ON p.id = c.project WHERE c.id = ?"
)


def credential_id(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _credential(row: Row) -> Credential:
    return Credential(
        id=row[0],
        project=row[1],
        holder=row[2],
        episode=row[3],
        grants=_grants(row[4]),
        created_at=row[5],
        expires_at=row[6],
        ancestors=_ancestors(row[7]),
    )


def read_credential(db: Connection, id: str) -> tuple[Credential, int] | None:
    """The credential and its project's revision: all that a request reads before the gate."""
    row = db.row(_BY_ID, id)
    return None if row is None else (_credential(row), row[-1])


def select_credentials(db: Connection, where: str, *parameters: Any) -> list[Credential]:
    query = f"SELECT {_COLUMNS} FROM credentials c WHERE {where} ORDER BY c.created_at, c.id"
    return [_credential(row) for row in db.rows(query, *parameters)]


def save_credential(db: Connection, credential: Credential) -> None:
    db.run(
        "INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        credential.id,
        credential.project,
        credential.holder,
        credential.episode,
        msgspec.json.encode(credential.grants).decode(),
        credential.created_at,
        credential.expires_at,
        credential.root,
        msgspec.json.encode(credential.ancestors).decode(),
    )


def episode_project(db: Connection, episode: str) -> str | None:
    """The project that the episode belongs to, if any has used it."""
    if not EPISODE_ID.fullmatch(episode):
        raise InvalidRequest(
            f"{episode[:140]!r} is not an episode id: "
            "use 1 to 128 letters, digits, '.', '_' or '-'."
        )
    project: str | None = db.value("SELECT project FROM episodes WHERE id = ?", episode)
    return project


def check_episode(db: Connection, episode: str, project: str) -> None:
    if episode_project(db, episode) not in (None, project):
        raise Conflict(f"The episode {episode!r} belongs to another project: choose another id.")


def claim_episode(db: Connection, episode: str, project: str) -> None:
    if episode_project(db, episode) is None:
        db.run(
            "INSERT INTO episodes (id, project, created_at) VALUES (?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            episode,
            project,
            time.time(),
        )
    check_episode(db, episode, project)
