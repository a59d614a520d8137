"""Reading receipts, and pruning old ones."""

import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import get_args

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from tollbar.admin.context import Section, Transaction, moment
from tollbar.admin.history.paging import check_limit, cursor_at, past
from tollbar.admin.history.visibility import (
    WITHHELD,
    in_episode,
    in_sight,
    reads_answer,
    shown_name,
)
from tollbar.errors import InvalidRequest, NotFound
from tollbar.store import pruning
from tollbar.store.base import Where
from tollbar.store.history import newest_receipts
from tollbar.store.receipts import (
    Answer,
    Receipt,
    Status,
    read_receipts,
)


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
    parent: str | None = None
    """The invocation id of the call or workflow that made this one."""
    client: str | None = None
    approver: str | None = None
    cancellable: bool = False


class ReceiptPage(Struct, frozen=True):
    receipts: Sequence[ReceiptInfo]
    next: str | None


class Receipts(Section):
    def get(self, id: str) -> ReceiptInfo:
        """One receipt, by its invocation id."""
        with self._context.read() as tx:
            found = newest_receipts(tx.db, in_sight(tx).matching(id=id), name=shown_name(tx))
            if not found:
                raise NotFound(f"Unknown receipt: {id[:400]!r}.")
            receipt = found[0]
            if reads_answer(self._context.gate, tx, receipt):
                receipt = read_receipts(tx.db, [id])[id]
            return _info(tx, receipt, self._context.live_workers(tx), reason=True)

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
        client: str | None = None,
        package: str | None = None,
        parent: str | None = None,
    ) -> ReceiptPage:
        """The receipts that the caller may see, newest first, without results."""
        check_limit(limit)
        with self._context.read() as tx:
            where, name = (
                in_sight(tx) if episode is None else in_episode(tx, episode),
                shown_name(tx),
            )
            where = where.matching(
                user_name=user, agent_name=agent, door=door, client=client, parent=parent
            )
            where = _in_status(between(_named(where, name, surface, package), since, until), status)
            live = self._context.live_workers(tx)
            found: list[tuple[ReceiptInfo, str]] = []
            while len(found) <= limit:
                rows = newest_receipts(
                    tx.db, past(where, "started_at", cursor), limit + 1, name=name
                )
                for receipt in rows:
                    info, cursor = (
                        _info(tx, receipt, live),
                        cursor_at(receipt.started_at, receipt.id),
                    )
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


def seconds(when: datetime) -> float:
    """A time without a zone is in UTC."""
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def between(
    where: Where, since: datetime | None, until: datetime | None, column: str = "started_at"
) -> Where:
    return where.between(column, *(None if t is None else seconds(t) for t in (since, until)))


def _named(where: Where, name: Where, surface: str | None, package: str | None) -> Where:
    if package == WITHHELD:
        surface = package
    elif package is not None:
        prefix = f"{package}_" if package.isprintable() else "\n"
        where = where.also(f"substr({name.sql}, 1, {len(prefix)}) = ?", *name.parameters, prefix)
    if surface is None:
        return where
    return where.also(f"{name.sql} = ?", *name.parameters, surface if surface.isprintable() else "")


def _in_status(where: Where, status: str | None) -> Where:
    if status is None:
        return where
    if status not in get_args(Status):
        raise InvalidRequest(f"`status` is one of {', '.join(get_args(Status))}.")
    return where.also("status IN (?, ?)", status, "running" if status == "indeterminate" else "")


def _info(
    tx: Transaction, receipt: Receipt, live_workers: Collection[int], *, reason: bool = False
) -> ReceiptInfo:
    answer = msgspec.json.decode(receipt.answer, type=Answer) if receipt.answer else None
    message = answer.message if answer else None
    caller = tx.caller
    theirs = caller and caller.attended and caller.credential.holder == receipt.holder
    if reason and (caller is None or theirs or caller.made(receipt)):
        message = message or receipt.reason
    failure = ReceiptError(receipt.error, message or UNSET) if receipt.error else None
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
        parent=receipt.parent,
        client=receipt.client or None,
        approver=receipt.approver,
        cancellable=bool(receipt.cancellable),
    )
