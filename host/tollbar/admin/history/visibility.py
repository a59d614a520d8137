"""Which episodes and receipts a caller may see. History does not change with today's access."""

from tollbar.admin.context import Transaction
from tollbar.errors import NotFound
from tollbar.gate import Caller, Gate
from tollbar.packages.index import Index
from tollbar.packages.surfaces import KINDS
from tollbar.store.base import Where
from tollbar.store.history import SURFACE, episodes_of, newest_episodes
from tollbar.store.receipts import Receipt

WITHHELD = "(private)"
"""Stands for the name of what was private at the time. No surface can be named so."""


def audits(tx: Transaction) -> bool:
    return tx.caller is None or tx.caller.administers("project.audit")


def episodes_in_sight(tx: Transaction) -> Where:
    """A condition on `episodes`. A person at the workbench sees their clients' too."""
    where, caller = Where("project = ?", [tx.project.id]), tx.caller
    if caller is None or audits(tx):
        return where
    own = Where("id = ?", [caller.session.episode])
    if not caller.attended:
        return where.where(own)
    theirs = episodes_of(tx.project.id, caller.credential.holder)
    return where.also(f"({own.sql} OR {theirs.sql})", *own.parameters, *theirs.parameters)


def find_episode(tx: Transaction, id: str | None) -> str:
    """The id of an episode that the caller may see: by default, their own."""
    own = tx.caller.session.episode if tx.caller else None
    if own is not None and id in (None, own):
        return own
    if id and newest_episodes(tx.db, episodes_in_sight(tx).matching(id=id), 1):
        return id
    raise NotFound(f"Unknown episode: {(id or '')[:128]!r}.")


def in_sight(tx: Transaction) -> Where:
    """A condition on `receipts` or `usage`, so the database counts what the host never reads."""
    where, caller = Where("project = ?", [tx.project.id]), tx.caller
    if caller is None or audits(tx):
        return where
    return (
        where.also("holder = ?", caller.credential.holder) if caller.attended else made_by(caller)
    )


def in_episode(tx: Transaction, episode: str) -> Where:
    """`in_sight` within one episode, written so that the episode's index is the one used."""
    where = Where("episode = ?", [find_episode(tx, episode)])
    return where if audits(tx) else where.where(in_sight(tx))


def made_by(caller: Caller) -> Where:
    """`Caller.made`, as a condition."""
    credential = caller.credential
    where = Where("episode = ? AND holder = ?", [credential.episode, credential.holder])
    return where.also("lineage LIKE ?", f"%{credential.id}%") if credential.ancestors else where


def shown_name(tx: Transaction) -> Where:
    """The column `surface` as the caller may read it. Filters and groupings use only this."""
    if tx.caller is None or not audits(tx):
        return SURFACE
    # A row from before the host recorded this goes by today's scope.
    prefixes = [f"{id}_" for id in sorted(private_packages(tx.caller.index))]
    today = " OR ".join(["1 = 0", *(f"substr(surface, 1, {len(each)}) = ?" for each in prefixes)])
    return Where(
        f"CASE WHEN holder != ? AND (private = 1 OR (private = -1 AND ({today}))) "
        f"THEN '{WITHHELD}' ELSE surface END",
        [tx.caller.credential.holder, *prefixes],
    )


def private_packages(index: Index) -> set[str]:
    placed = {id for id, each in index.project.placements.items() if each.scope != "project"}
    return placed | {e.package.id for e in index.loaded if not index.is_shared(e.package)}


def reads_answer(gate: Gate, tx: Transaction, receipt: Receipt) -> bool:
    """A kept result is its caller's alone, and only while they still have the tool."""
    if (caller := tx.caller) is None:
        return True
    return caller.made(receipt) and bool(gate.get(caller, KINDS[receipt.kind], receipt.surface))
