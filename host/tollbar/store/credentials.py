"""Credentials, and the episodes that they belong to. No token is ever stored."""

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Sequence

import msgspec
from msgspec import Struct

from tollbar.errors import Conflict, InvalidRequest
from tollbar.store.approvals import end_approvals
from tollbar.store.base import Connection, Row, Where
from tollbar_sdk import Grant

EPISODE_ID = re.compile(r"[A-Za-z0-9._-]{1,128}")
_EPISODE_PROJECT = "SELECT project FROM episodes WHERE id = ?"
TOKENS_KEPT = 64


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
    consent: str | None = None
    """The id of the credential that a person's sign-in made: this one, or its first ancestor."""
    client: str | None = None
    """The name of the OAuth client or of the personal token."""
    client_id: str | None = None
    packages: frozenset[str] | None = None
    """The only packages that the person lent, or `None` for all, later ones included."""
    attended: bool = False
    """Whether a person's browser holds it, for the workbench."""
    token_expires_at: float | None = None
    """Not stored: when the token that it was found by expires, if that has an expiry of its own."""

    @property
    def root(self) -> str:
        return self.ancestors[0].id if self.ancestors else self.id

    @property
    def lineage(self) -> tuple[str, ...]:
        """The delegated credentials whose calls this one's count as: ancestors, then itself."""
        return (*(each.id for each in self.ancestors[1:]), self.id) if self.ancestors else ()

    @property
    def usable_until(self) -> float | None:
        if self.token_expires_at is None or self.expires_at is None:
            return self.expires_at
        return min(self.token_expires_at, self.expires_at)

    def has_expired(self, now: float) -> bool:
        return (until := self.usable_until) is not None and now >= until


_grants = msgspec.json.Decoder(tuple[Grant, ...]).decode
_ancestors = msgspec.json.Decoder(tuple[Ancestor, ...]).decode
_packages = msgspec.json.Decoder(frozenset[str]).decode
_COLUMNS = (
    "c.id, c.project, holder, episode, grants, c.created_at, c.expires_at, ancestors, "
    "consent, client, client_id, packages, attended"
)
_BY_IDS = (
    f"SELECT {_COLUMNS}, t.expires_at, p.revision, sent.column1 FROM (VALUES {{keys}}) AS sent "
    "LEFT JOIN tokens t ON t.hash = sent.column1 "
    "JOIN credentials c ON c.id = COALESCE(t.credential, sent.column1) "
    "JOIN projects p ON p.id = c.project"
)
_DELETE_LINKED_DEVICES = (
    "DELETE FROM credentials WHERE project = ? AND root IN (SELECT credential FROM browsers b "
    "WHERE source IS NOT NULL AND NOT EXISTS (SELECT 1 FROM credentials c WHERE c.id = b.source))"
)


def credential_id(token: str) -> str:
    """The token's hash. It is the id of the credential, unless `save_token` points it elsewhere."""
    return hashlib.sha256(token.encode()).hexdigest()


def _credential(row: Row, token_expires_at: float | None = None) -> Credential:
    return Credential(
        id=row[0],
        project=row[1],
        holder=row[2],
        episode=row[3],
        grants=_grants(row[4]),
        created_at=row[5],
        expires_at=row[6],
        ancestors=_ancestors(row[7]),
        consent=row[8],
        client=row[9],
        client_id=row[10],
        packages=None if row[11] is None else _packages(row[11]),
        attended=bool(row[12]),
        token_expires_at=token_expires_at,
    )


def read_credential(db: Connection, id: str) -> tuple[Credential, int] | None:
    """The credential and its project's revision: all that a request reads before the gate.

    `id` is the credential's own, or the hash of one of its tokens.
    """
    return read_credentials(db, (id,)).get(id)


def read_credentials(db: Connection, ids: Collection[str]) -> dict[str, tuple[Credential, int]]:
    rows = db.rows_in(_BY_IDS, ids, each="(?)")
    return {row[-1]: (_credential(row, row[-3]), row[-2]) for row in rows}


def select_credentials(db: Connection, where: Where, limit: int = 2**62) -> list[Credential]:
    """Oldest first."""
    query = (
        f"SELECT {_COLUMNS} FROM credentials c WHERE {where.sql} ORDER BY created_at, id LIMIT ?"
    )
    return [_credential(row) for row in db.rows(query, *where.parameters, limit)]


def live_in_episode(db: Connection, episode: str, now: float) -> list[Credential]:
    return select_credentials(db, Where("episode = ? AND expires_at > ?", [episode, now]))


def save_credential(db: Connection, credential: Credential) -> None:
    packages = credential.packages
    row = {
        "id": credential.id,
        "project": credential.project,
        "holder": credential.holder,
        "episode": credential.episode,
        "grants": msgspec.json.encode(credential.grants).decode(),
        "created_at": credential.created_at,
        "expires_at": credential.expires_at,
        "root": credential.root,
        "ancestors": msgspec.json.encode(credential.ancestors).decode(),
        "consent": credential.consent,
        "client": credential.client,
        "client_id": credential.client_id,
        "packages": None if packages is None else msgspec.json.encode(sorted(packages)).decode(),
        "attended": int(credential.attended),
    }
    db.insert("credentials", **row)


def attend(db: Connection, id: str) -> None:
    """Only for the demo, whose links stand in for a sign-in."""
    db.run("UPDATE credentials SET attended = 1 WHERE id = ?", id)


def extend_credential(db: Connection, id: str, expires_at: float) -> None:
    db.run("UPDATE credentials SET expires_at = ? WHERE id = ?", expires_at, id)


def revoke_credentials(db: Connection, project: str, column: str, values: Iterable[str]) -> None:
    """Delete by `id`, `holder` or `root`, and tell every worker to check its open streams."""
    for value in values:
        db.delete("credentials", project=project, **{column: value})
    # Each round ends the devices that were signed in by a link from one that has just gone.
    while db.run(_DELETE_LINKED_DEVICES, project):
        pass
    _recheck_streams(db, project)


def narrow_credential(db: Connection, credential: Credential, grants: Sequence[Grant]) -> None:
    text = msgspec.json.encode(grants).decode()
    db.run("UPDATE credentials SET grants = ? WHERE id = ?", text, credential.id)
    _recheck_streams(db, credential.project)


def _recheck_streams(db: Connection, project: str) -> None:
    db.run("UPDATE projects SET revocations = revocations + 1 WHERE id = ?", project)


def revoke_everything(db: Connection) -> int:
    """With all that could be exchanged for a new credential."""
    for table in ("tokens", "codes", "browsers"):
        db.run(f"DELETE FROM {table}")
    end_approvals(db, Where(), time.time())
    return db.run("DELETE FROM credentials")


def count_live_delegates(db: Connection, root: str, now: float) -> int:
    """Expired ones are deleted first, or a session could grow the store without bound."""
    db.run("DELETE FROM credentials WHERE root = ? AND expires_at <= ?", root, now)
    return int(db.value("SELECT COUNT(*) FROM credentials WHERE root = ?", root)) - 1


def save_token(db: Connection, token: str, credential: str, expires_at: float) -> None:
    """Point one more token at a credential. Past `TOKENS_KEPT`, its oldest stops working."""
    db.run(
        "INSERT INTO tokens (hash, credential, expires_at) VALUES (?, ?, ?)",
        credential_id(token),
        credential,
        expires_at,
    )
    db.run(
        "DELETE FROM tokens WHERE credential = ? AND hash NOT IN "
        "(SELECT hash FROM tokens WHERE credential = ? ORDER BY expires_at DESC LIMIT ?)",
        credential,
        credential,
        TOKENS_KEPT,
    )


def delete_token(db: Connection, token: str) -> None:
    db.run("DELETE FROM tokens WHERE hash = ?", credential_id(token))


def episode_project(db: Connection, episode: str) -> str | None:
    """The project that the episode belongs to, if any has used it."""
    project: str | None = db.value(_EPISODE_PROJECT, _checked_id(episode))
    return project


def revision_and_episode(db: Connection, project: str, episode: str) -> Row:
    """The project's revision, and what `episode_project` gives, in one round trip."""
    query = f"SELECT (SELECT revision FROM projects WHERE id = ?), ({_EPISODE_PROJECT})"
    return db.rows(query, project, _checked_id(episode))[0]


def _checked_id(episode: str) -> str:
    if not EPISODE_ID.fullmatch(episode):
        raise InvalidRequest(
            f"{episode[:140]!r} is not an episode id: "
            "use 1 to 128 letters, digits, '.', '_' or '-'."
        )
    return episode


def lock_episode(db: Connection, episode: str) -> None:
    db.lock("episodes", [episode])


def check_episode(db: Connection, episode: str, project: str) -> None:
    used_by = episode_project(db, episode)
    if used_by is None and episode in (".", ".."):
        raise InvalidRequest(f"{episode!r} cannot be an episode's id, since no URL can hold it.")
    if used_by not in (None, project):
        raise Conflict(f"The episode {episode!r} belongs to another project: choose another id.")


def claim_episode(db: Connection, episode: str, project: str) -> None:
    check_episode(db, episode, project)
    db.insert("episodes", "DO NOTHING", id=episode, project=project, created_at=time.time())
    check_episode(db, episode, project)
