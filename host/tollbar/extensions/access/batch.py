"""Lets many administration functions share one transaction, so that each keeps its own checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from tollbar.admin.context import AdminContext, Transaction
from tollbar.admin.history.sentences import sentence
from tollbar.packages.index import Index
from tollbar.store import Connection
from tollbar.store.projects import Agent, Project, current_project, reread_member, revise


class Outcome:
    """What a batch has done so far."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.is_kept = False
        self.changes: list[str] = []
        self.warnings: list[str] = []


class Batch(AdminContext, frozen=True, kw_only=True):
    """The system's, inside a transaction in which the projects are locked."""

    db: Connection
    outcome: Outcome
    indexes: dict[str, Index]
    """Each project's, from before the transaction."""

    @property
    def now(self) -> Project:
        if not self.outcome.is_kept:
            self.outcome.project = current_project(self.db, self.project, self.outcome.project)
        return self.outcome.project

    @contextmanager
    def reading_once(self) -> Iterator[None]:
        """For many changes, each of which would read the whole project again.

        In the block, `now` follows only what is passed to `reread` or `note`.
        """
        self.outcome.project, self.outcome.is_kept = self.now, True
        try:
            yield
        finally:
            self.outcome.is_kept = False

    def reread(self, member: str) -> None:
        self.outcome.project = reread_member(self.db, self.outcome.project, member)

    def note(self, agent: Agent) -> None:
        self.outcome.project = replace(self.now, agents={**self.now.agents, agent.name: agent})

    def index(self) -> Index:
        return replace(self.indexes[self.project], project=self.now)

    def preview(self) -> Index:
        return self.index()

    @contextmanager
    def read(self, *features: str) -> Iterator[Transaction]:
        yield _Told(self.db, self.now, None, self.outcome)

    @contextmanager
    def change(self, *features: str, revises: bool = True) -> Iterator[Transaction]:
        with self.read() as tx:
            yield tx
        revise(self.db, self.project)


class _Told(Transaction, frozen=True):
    outcome: Outcome

    def record(self, action: str, subject: str, /, **detail: Any) -> None:
        super().record(action, subject, **detail)
        if self.project.id == self.outcome.project.id:
            self.outcome.changes.append(sentence(action, subject, detail.get("package"), detail))
