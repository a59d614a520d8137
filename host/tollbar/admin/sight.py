"""Which episodes and receipts a caller may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tollbar.admin.desk import Work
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


def audits(work: Work) -> bool:
    return work.caller is None or work.caller.administers("project.audit")


def find_episode(work: Work, id: str | None) -> str:
    """The id of an episode that the caller may see: by default, their own."""
    own = work.caller.session.episode if work.caller else None
    if own is not None and id in (None, own):
        return own
    id = id or ""
    project = episode_project(work.db, id) if EPISODE_ID.fullmatch(id) else None
    if audits(work) and project == work.project.id:
        return id
    raise NotFound(f"Unknown episode: {id[:128]!r}.")


def owns(gate: Gate, work: Work, receipt: Receipt) -> bool:
    """Whether the caller may see the receipt whole, with its result."""
    return (work.caller is None or work.caller.made(receipt)) and sees(gate, work, receipt)


def sees(gate: Gate, work: Work, receipt: Receipt) -> bool:
    """For a receipt of the project's."""
    caller = work.caller
    if caller is None:
        return True
    surface = gate.get(caller, KINDS[receipt.kind], receipt.surface)
    return surface is not None and (caller.made(receipt) or audits(work))


def in_sight(gate: Gate, work: Work) -> Where:
    """`sees` as a condition on `receipts` or `pruned_spend`, to count rows without reading them."""
    caller, where = work.caller, Where()
    if caller is None:
        return where
    if not audits(work):
        credential = caller.credential
        where = where.also("episode = ? AND holder = ?", credential.episode, credential.holder)
        if credential.ancestors:
            where = where.also("lineage LIKE ?", f"%{credential.id}%")
    clauses, parameters = ["1 = 0"], []
    for kind in RECORDED:
        if names := [surface.name for surface in gate.list(caller, kind)]:
            clauses.append(f"kind = ? AND surface IN ({marks(names)})")
            parameters += [kind.kind, *names]
    return where.also(f"({' OR '.join(clauses)})", *parameters)
