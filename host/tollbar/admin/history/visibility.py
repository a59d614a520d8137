"""Which episodes and receipts a caller may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tollbar.admin.context import Transaction
from tollbar.errors import NotFound
from tollbar.gate import Gate
from tollbar.packages.surfaces import KINDS, Route, Surface, Tool, Workflow
from tollbar.store import marks
from tollbar.store.credentials import EPISODE_ID, episode_project
from tollbar.store.receipts import Receipt

RECORDED: tuple[type[Surface], ...] = (Tool, Route, Workflow)


@dataclass(frozen=True)
class Where:
    """A condition in SQL, with its parameters."""

    sql: str = "1 = 1"
    parameters: Sequence[Any] = ()

    def also(self, sql: str, *parameters: Any) -> "Where":
        return Where(f"{self.sql} AND {sql}", (*self.parameters, *parameters))


def audits(tx: Transaction) -> bool:
    return tx.caller is None or tx.caller.administers("project.audit")


def find_episode(tx: Transaction, id: str | None) -> str:
    """The id of an episode that the caller may see: by default, their own."""
    own = tx.caller.session.episode if tx.caller else None
    if own is not None and id in (None, own):
        return own
    id = id or ""
    project = episode_project(tx.db, id) if EPISODE_ID.fullmatch(id) else None
    if audits(tx) and project == tx.project.id:
        return id
    raise NotFound(f"Unknown episode: {id[:128]!r}.")


def owns(gate: Gate, tx: Transaction, receipt: Receipt) -> bool:
    """Whether the caller may see the receipt whole, with its result."""
    return (tx.caller is None or tx.caller.made(receipt)) and sees(gate, tx, receipt)


def sees(gate: Gate, tx: Transaction, receipt: Receipt) -> bool:
    """For a receipt of the project's."""
    caller = tx.caller
    if caller is None:
        return True
    surface = gate.get(caller, KINDS[receipt.kind], receipt.surface)
    if surface is None or (_is_private(surface) and receipt.holder != caller.credential.holder):
        return False
    return caller.made(receipt) or audits(tx)


def in_sight(gate: Gate, tx: Transaction, *, own: bool = False) -> Where:
    """`sees`, or with `own` `owns`, as a condition on `receipts` or `pruned_spend`.

    It lets the database count and page rows that the host never reads.
    """
    caller, where = tx.caller, Where()
    if caller is None:
        return where
    credential, holder = caller.credential, caller.credential.holder
    if own or not audits(tx):
        where = where.also("episode = ? AND holder = ?", credential.episode, holder)
        if credential.ancestors:
            where = where.also("lineage LIKE ?", f"%{credential.id}%")
    options = [Where("1 = 0")]
    for kind in RECORDED:
        surfaces = gate.list(caller, kind)
        anyones = Where("kind = ?", [kind.kind])
        for private, option in ((False, anyones), (True, anyones.also("holder = ?", holder))):
            if names := [each.name for each in surfaces if _is_private(each) == private]:
                options.append(option.also(f"surface IN ({marks(names)})", *names))
    either = " OR ".join(option.sql for option in options)
    return where.also(f"({either})", *(each for option in options for each in option.parameters))


def _is_private(surface: Surface) -> bool:
    """Someone else's private source may hold another surface, a hidden one, of the same name."""
    return surface.package.scope != "project"
