"""What a door may use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from tollbar.admin.admin import FullAdmin
from tollbar.admin.context import AdminContext
from tollbar.calls import Calls
from tollbar.doors.address import Address
from tollbar.doors.occupancy import Occupancy
from tollbar.gate import Authenticator, Caller, Gate
from tollbar.settings import Settings
from tollbar.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    settings: Settings
    address: Address
    store: Store
    authenticator: Authenticator
    gate: Gate
    calls: Calls
    occupancy: Occupancy

    def admin(self, caller: Caller) -> FullAdmin:
        """Administration as this caller. Its functions block, so use `in_thread`."""
        return FullAdmin(
            AdminContext(self.calls.registry, self.gate, caller.session.project_id, caller)
        )

    def in_thread(self, caller: Caller, work: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        return self.occupancy.in_thread(caller.owner, partial(work, *arguments))
