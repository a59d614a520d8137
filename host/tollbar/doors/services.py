"""What a door may use."""

from dataclasses import dataclass

from tollbar.admin.admin import CallerAdmin
from tollbar.admin.context import AdminContext
from tollbar.calls import Calls
from tollbar.doors.address import Address
from tollbar.gate import Authenticator, Caller, Gate
from tollbar.settings import Settings
from tollbar.store import Store


@dataclass(frozen=True)
class Services:
    settings: Settings
    address: Address
    store: Store
    authenticator: Authenticator
    gate: Gate
    calls: Calls

    def admin(self, caller: Caller) -> CallerAdmin:
        """Administration as this caller. Its functions block, so run them in a thread."""
        return CallerAdmin(
            AdminContext(self.calls.registry, self.gate, caller.session.project_id, caller)
        )
