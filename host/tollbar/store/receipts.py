"""The record of each invocation."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Raw, Struct, structs

from tollbar.store.base import Connection

Status = Literal["running", "completed", "failed", "denied", "indeterminate"]


class Answer(Struct, omit_defaults=True):
    """What `Receipt.answer` holds."""

    result: Raw
    blocks: bool = False
    message: str = ""


class Receipt(Struct, kw_only=True):
    """A row of `receipts`, column for column."""

    id: str
    episode: str
    door: str
    holder: str
    user_name: str
    agent_name: str | None
    credential: str
    lineage: str
    """`Credential.lineage`, joined by spaces."""
    kind: str
    surface: str
    cost: int
    digest: str
    chosen: int
    """1 where the caller chose the task id."""
    worker: int
    started_at: float
    deadline: float
    """By when a live worker has recorded the outcome, if it ever will."""
    status: Status = "running"
    finished_at: float | None = None
    error: str | None = None
    """The error's class."""
    context: str | None = None
    """The conversation that an A2A client put the task in."""
    answer: str | None = None
    """The result or the error as JSON, kept only for a chosen task id."""

    def status_at(self, now: float, live_workers: Collection[int]) -> Status:
        """No one marks a dead worker's calls: they are indeterminate to whoever reads them."""
        if self.status == "running" and (now > self.deadline or self.worker not in live_workers):
            return "indeterminate"
        return self.status


COLUMNS = Receipt.__struct_fields__
SELECT = f"SELECT {', '.join(COLUMNS)} FROM receipts"
SELECT_BRIEF = f"SELECT {', '.join(COLUMNS[:-1])}, NULL FROM receipts"
"""Without the answer, which can be megabytes."""
_SAVE = "INSERT INTO receipts VALUES {values} ON CONFLICT (id) DO UPDATE SET " + ", ".join(
    f"{column} = excluded.{column}" for column in COLUMNS[1:]
)
_FINISH = (
    "UPDATE receipts SET status = v.column2, finished_at = v.column3, error = v.column4, "
    "answer = v.column5 FROM (VALUES {values}) AS v WHERE receipts.id = v.column1"
)


def receipt_from(row: tuple[object, ...]) -> Receipt:
    return Receipt(**dict(zip(COLUMNS, row, strict=True)))  # type: ignore[arg-type]


def read_receipts(db: Connection, ids: Collection[str]) -> dict[str, Receipt]:
    return {row[0]: receipt_from(row) for row in db.rows_in(SELECT + " WHERE id IN ({keys})", ids)}


def read_pruned(db: Connection, ids: Collection[str]) -> set[str]:
    return {id for (id,) in db.rows_in("SELECT id FROM pruned_receipts WHERE id IN ({keys})", ids)}


def save_receipts(db: Connection, receipts: Iterable[Receipt]) -> None:
    """Insert each, or replace the denied receipt of the same id."""
    db.run_values(_SAVE, [structs.astuple(receipt) for receipt in receipts])


def finish_receipts(db: Connection, receipts: Iterable[Receipt]) -> None:
    db.run_values(_FINISH, [(r.id, r.status, r.finished_at, r.error, r.answer) for r in receipts])
