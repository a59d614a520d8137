"""The policy that holds a call until a person has approved it."""

from collections.abc import Sequence
from contextvars import copy_context
from typing import NamedTuple

from tollbar.calls.invocation import digest_of
from tollbar.calls.pages import approval_page
from tollbar.calls.policies import Attempt
from tollbar.calls.waiting.waits import can_wait
from tollbar.errors import ApprovalRequired, TooManyRequests
from tollbar.extensions.approvals.events import pending_event
from tollbar.extensions.rules.policy import earlier_calls, rules_in_question, rules_that_apply
from tollbar.ledger.conditions import Charging, Condition
from tollbar.packages.surfaces import Tool
from tollbar.settings import Settings
from tollbar.store.approvals import (
    Approval,
    pending_approvals,
    return_approval,
    save_approval,
    standing_approval,
    use_approval,
)
from tollbar.store.base import Connection, new_id
from tollbar.store.events import announce
from tollbar.store.receipts import Receipt
from tollbar.store.rules import ToolRule
from tollbar_sdk.errors import Forbidden, TollbarError


class Requirement(NamedTuple):
    """Of the tool's author and of every rule that applies, so a rule only ever tightens."""

    author: str | None
    rules: Sequence[ToolRule]

    @property
    def features(self) -> list[str]:
        """An approver holds all of these."""
        named = {self.author, *(rule.approval for rule in self.rules)}
        return sorted(filter(None, named))

    @property
    def self_approval(self) -> bool:
        return all(rule.self_approval for rule in self.rules)

    @property
    def names(self) -> str:
        return " ".join(rule.name for rule in self.rules)


def needs_approval(settings: Settings, attempt: Attempt) -> Condition | None:
    tool = attempt.surface
    if not isinstance(tool, Tool):
        return None
    rules = rules_in_question(attempt, tool, approvals=True)
    return Approved(settings, attempt, tool, rules) if rules or tool.approval else None


class Approved:
    """The condition that this very call has an approval, which it then uses up."""

    def __init__(
        self, settings: Settings, attempt: Attempt, tool: Tool, rules: Sequence[ToolRule]
    ) -> None:
        invocation = attempt.invocation
        self._settings, self._caller, self._tool = settings, attempt.caller, tool
        self._rules = rules
        self._outer = invocation.chain[-1].id if invocation.depth and can_wait(invocation) else None
        self._digest = digest_of(invocation.arguments)
        self._arguments = attempt.recorded(whole=True)
        # The ledger's thread does not know how the request addressed the host.
        self._request = copy_context()
        self._used: str | None = None

    def send_queries(self, charging: Charging) -> None:
        earlier_calls(self._rules, charging)

    def refusal(self, charging: Charging) -> TollbarError | None:
        needs = Requirement(self._tool.approval, rules_that_apply(self._rules, charging))
        if not needs.features:
            return None
        approval = standing_approval(charging.db, self._key(needs), charging.now)
        if approval and approval.status == "approved":
            if use_approval(charging.db, approval.id):
                self._used, charging.receipt.approver = approval.id, approval.decided_by
                charging.receipt.approval = approval.id
                return None
            approval = None
        charging.receipt.rules = needs.names or None
        charging.receipt.approval = approval.id if approval else None
        if approval and approval.status == "denied":
            reason = f" The reason: {approval.reason}" if approval.reason else ""
            return Forbidden(f"A person denied this call, so do not make it again.{reason}")
        if approval is None:
            db, receipt, most = (
                charging.db,
                charging.receipt,
                self._settings.limits.pending_approvals,
            )
            if (
                len(pending_approvals(db, receipt.project, charging.now, holder=receipt.holder))
                >= most
            ):
                return TooManyRequests(
                    f"You are at the limit pending-approvals ({most}): wait until some are decided."
                )
            approval = self._new(needs, charging.now)
            save_approval(db, approval)
            receipt.approval = approval.id
            announce(db, self._settings, pending_event(approval, self._page(approval)))
        return _waiting(approval, needs, self._page(approval))

    def undo(self, db: Connection, receipt: Receipt) -> None:
        if self._used:
            return_approval(db, self._used)

    def _key(self, needs: Requirement) -> str:
        """A digest of all that an approval is bound to."""
        caller, tool = self._caller, self._tool
        fixed = getattr(tool.handler, "fixed", None)
        bound = {
            "caller": [caller.credential.holder, caller.session.episode, self._outer],
            "tool": [tool.package.provider, tool.package.version, tool.name, tool.description],
            "definition": [tool.input_schema, tool.definition, fixed],
            "needs": [needs.features, needs.self_approval],
            "arguments": self._digest,
        }
        return digest_of(bound)

    def _new(self, needs: Requirement, now: float) -> Approval:
        caller, session, limits = self._caller, self._caller.session, self._settings.limits
        return Approval(
            id=new_id(),
            key=self._key(needs),
            project=session.project_id,
            episode=session.episode,
            holder=caller.credential.holder,
            member=caller.member_id,
            user_name=session.user,
            agent_name=session.agent,
            client=caller.credential.client or "",
            tool=self._tool.name,
            private=int(not caller.index.is_shared(self._tool.package)),
            features=" ".join(needs.features),
            self_approval=int(needs.self_approval),
            rules=needs.names,
            outer_call=self._outer,
            credential=None if caller.identity else caller.credential.id,
            created_at=now,
            expires_at=now + (limits.wait_seconds if self._outer else limits.approval_seconds),
            arguments=self._arguments.text,
            argument_notes=self._arguments.encoded_notes,
        )

    def _page(self, approval: Approval) -> str:
        return self._request.run(approval_page, self._settings, approval.project, approval.id)


def _waiting(approval: Approval, needs: Requirement, url: str) -> ApprovalRequired:
    why = [
        f"The rule {rule.name} says so. {rule.message or ''}".rstrip() + " " for rule in needs.rules
    ]
    return ApprovalRequired(
        f"{approval.tool} needs a person's approval, so it has not run and has cost nothing. "
        f"{''.join(why)}Give the user this link: {url} Once they say that it is approved, make the "
        "same call again, with exactly the same arguments.",
        {"approvalId": approval.id, "url": url},
    )
