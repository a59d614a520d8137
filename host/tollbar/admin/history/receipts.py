"""Reading receipts, and pruning old ones."""

import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import get_args

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.paging import check_limit, cursor_at, past
from tollbar.admin.history.visibility import Where, find_episode, in_sight, owns, sees
from tollbar.errors import InvalidRequest, NotFound
from tollbar.store import pruning
from tollbar.store.credentials import episode_project
from tollbar.store.receipts import (
    SELECT_BRIEF,
    Answer,
    Receipt,
    Status,
    read_receipts,
    receipt_from,
)

_NEWEST_FIRST = "ORDER BY started_at DESC, id DESC"


class ReceiptError(Struct, frozen=True):
    name: str = msgspec.field(name="class")
    message: str | UnsetType = UNSET


class ReceiptInfo(Struct, frozen=True, kw_only=True, rename="camel"):
    invocation_id: str
    episode: str
    door: str
    user: str
    agent: str | None
    credential_id: str
    kind: str
    surface: str
    cost: int
    arguments_digest: str
    status: Status
    started_at: datetime
    finished_at: datetime | None
    error: ReceiptError | None
    result: Raw | UnsetType = UNSET
    """As JSON. Only where the caller chose the task id, and never in a listing."""


class ReceiptPage(Struct, frozen=True):
    receipts: Sequence[ReceiptInfo]
    next: str | None


class Receipts(Section):
    def get(self, id: str) -> ReceiptInfo:
        """One receipt, by its invocation id."""
        with self._context.read() as tx:
            receipt = self._find(tx, id)
            if receipt is None or not sees(self._context.gate, tx, receipt):
                raise NotFound(f"Unknown receipt: {id[:400]!r}.")
            if not owns(self._context.gate, tx, receipt):
                receipt.answer = None
            return _info(receipt, self._context.live_workers(tx))

    def list(
        self,
        *,
        episode: str | None = None,
        status: str | None = None,
        surface: str | None = None,
        user: str | None = None,
        agent: str | None = None,
        door: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> ReceiptPage:
        """The receipts that the caller may see, newest first, without results."""
        check_limit(limit)
        with self._context.read() as tx:
            where = in_sight(self._context.gate, tx)
            if episode is None:
                projects = "episode IN (SELECT id FROM episodes WHERE project = ?)"
                where = where.also(projects, tx.project.id)
            else:
                where = where.also("episode = ?", find_episode(tx, episode))
            where = _matching(where, surface=surface, user_name=user, agent_name=agent, door=door)
            where = _in_status(between(where, since, until), status)
            live = self._context.live_workers(tx)
            found: list[tuple[ReceiptInfo, str]] = []
            while len(found) <= limit:
                rest = past(where, "started_at", cursor)
                # Across episodes no index gives the order, and ids sort quicker than whole rows.
                ids = f"SELECT id FROM receipts WHERE {rest.sql} {_NEWEST_FIRST} LIMIT ?"
                query = f"{SELECT_BRIEF} WHERE id IN ({ids}) {_NEWEST_FIRST}"
                rows = tx.db.rows(query, *rest.parameters, limit + 1)
                for receipt in map(receipt_from, rows):
                    info, cursor = _info(receipt, live), cursor_at(receipt.started_at, receipt.id)
                    if status in (None, info.status):
                        found.append((info, cursor))
                if len(rows) <= limit:
                    break
        last = found[limit - 1][1] if len(found) > limit else None
        return ReceiptPage([info for info, _ in found[:limit]], last)

    def prune(self, *, before: datetime) -> int:
        """Drop the project's receipts from before a time, and return how many went.

        No spend changes, running calls stay, and a chosen task id is still refused.
        """
        self._context.require_system()
        store, cutoff = self._context.registry.store, min(seconds(before), time.time())
        with self._context.read() as tx:
            episodes = pruning.episodes_before(tx.db, tx.project.id, cutoff)
        count = sum(pruning.prune(store, episode, cutoff) for episode in episodes)
        if count:
            with self._context.change(revises=False) as tx:
                tx.record("receipt.prune", moment(cutoff).isoformat())
        return count

    def _find(self, tx: Transaction, id: str) -> Receipt | None:
        receipt = read_receipts(tx.db, [id]).get(id) if id.isprintable() else None
        if receipt and episode_project(tx.db, receipt.episode) == tx.project.id:
            return receipt
        return None


def seconds(when: datetime) -> float:
    """A time without a zone is in UTC."""
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def between(where: Where, since: datetime | None, until: datetime | None) -> Where:
    if since is not None:
        where = where.also("started_at >= ?", seconds(since))
    return where if until is None else where.also("started_at < ?", seconds(until))


def _matching(where: Where, **columns: str | None) -> Where:
    for column, value in columns.items():
        if value is not None:
            # Nothing stored is unprintable, and PostgreSQL cannot even compare with a NUL.
            where = where.also(f"{column} = ?", value if value.isprintable() else "")
    return where


def _in_status(where: Where, status: str | None) -> Where:
    if status is None:
        return where
    if status not in get_args(Status):
        raise InvalidRequest(f"`status` is one of {', '.join(get_args(Status))}.")
    return where.also("status IN (?, ?)", status, "running" if status == "indeterminate" else "")


def _info(receipt: Receipt, live_workers: Collection[int]) -> ReceiptInfo:
    answer = msgspec.json.decode(receipt.answer, type=Answer) if receipt.answer else None
    failure = (
        ReceiptError(receipt.error, answer.message if answer else UNSET) if receipt.error else None
    )
    return ReceiptInfo(
        invocation_id=receipt.id,
        episode=receipt.episode,
        door=receipt.door,
        user=receipt.user_name,
        agent=receipt.agent_name,
        credential_id=receipt.credential,
        kind=receipt.kind,
        surface=receipt.surface,
        cost=receipt.cost,
        arguments_digest=receipt.digest,
        status=receipt.status_at(time.time(), live_workers),
        started_at=moment(receipt.started_at),
        finished_at=None if receipt.finished_at is None else moment(receipt.finished_at),
        error=failure,
        result=answer.result if answer and not failure else UNSET,
    )
