"""The administration functions, by noun, as the command line has them."""

from dataclasses import replace
from os import PathLike

from tollbar.admin.agents import Agents
from tollbar.admin.delegation import Delegation
from tollbar.admin.desk import Desk
from tollbar.admin.explain import Explainer
from tollbar.admin.features import Features
from tollbar.admin.history.audit import Audit
from tollbar.admin.history.episodes import Episodes
from tollbar.admin.history.log import Log
from tollbar.admin.history.receipts import Receipts
from tollbar.admin.history.tasks import Tasks
from tollbar.admin.invitations import Invitations
from tollbar.admin.members import Members
from tollbar.admin.packages import Packages
from tollbar.admin.projects import Projects
from tollbar.admin.roles import Roles
from tollbar.admin.sessions import Sessions
from tollbar.admin.sources import Sources


class Admin:
    """Acts in one project, as the system or as a caller. Every function blocks."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.projects = Projects(desk)
        self.members = Members(desk)
        self.invitations = Invitations(desk)
        self.roles = Roles(desk)
        self.agents = Agents(desk)
        self.sessions = Sessions(desk)
        self.sources = Sources(desk)
        self.episodes = Episodes(desk)
        self.receipts = Receipts(desk)
        self.packages = Packages(desk)
        self.features = Features(desk)
        self.explain = Explainer(desk)
        self.audit = Audit(desk)

    def backup(self, file: str | PathLike[str]) -> None:
        """Write a snapshot of the whole store to a new file of mode 0600, even while serving."""
        from tollbar.admin.backup import back_up

        self._desk.require_system()
        back_up(self._desk.registry.store, file)

    def within(self, project: str) -> "Admin":
        """The same functions for another project."""
        self._desk.require_system()
        return Admin(replace(self._desk, project=project))


class CallerAdmin(Admin):
    """With what only a session can do. The doors use it; it is no part of `host.admin`."""

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.delegation = Delegation(desk)
        self.tasks = Tasks(desk)
        self.log = Log(desk)
