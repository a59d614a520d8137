"""The policy that refuses a call for a feature that a rule asks of its caller."""

from collections.abc import Sequence

from msgspec import Struct

from tollbar.calls.policies import Attempt
from tollbar.extensions.rules.judging import (
    EarlierCalls,
    check_declared,
    judge_after,
    rule_set,
    variables_of,
)
from tollbar.gate.checks import holds_for
from tollbar.ledger.conditions import Charging, Condition
from tollbar.packages.surfaces import Tool
from tollbar.store.arguments import Recorded
from tollbar.store.base import Connection
from tollbar.store.receipts import Receipt
from tollbar.store.rules import ToolRule
from tollbar_sdk.errors import Forbidden


def needs_feature(attempt: Attempt) -> Condition | None:
    tool = attempt.surface
    if not isinstance(tool, Tool):
        return None
    rules = rules_in_question(attempt, tool, approvals=False)
    lacking = [rule for rule in rules if not holds_for(attempt.caller, rule.feature, tool)]
    return NoneApplies(lacking, attempt.recorded()) if lacking else None


def rules_in_question(attempt: Attempt, tool: Tool, *, approvals: bool) -> Sequence[ToolRule]:
    """The rules of one kind that apply to the call, but for their `--after`."""
    if not (covering := attempt.caller.index.rules_of(tool)):
        return ()
    rules = rule_set(covering, approvals=approvals)
    if not rules.has_when:
        return rules.rules
    if rules.reads_arguments:
        check_declared(tool, attempt.arguments)
    return rules.passing_when(variables_of(attempt.caller, tool, attempt.arguments))


def earlier_calls(rules: Sequence[ToolRule], charging: Charging) -> EarlierCalls | None:
    """Those that the rules' `--after` may match. The episode is locked, so none can be missed."""
    if not (globs := tuple(glob for rule in rules for glob in rule.after)):
        return None
    episode = charging.receipt.episode
    if (key := (EarlierCalls, episode, globs)) not in charging.reads:
        charging.reads[key] = EarlierCalls(charging.db, episode, globs)
    earlier: EarlierCalls = charging.reads[key]
    return earlier


def rules_that_apply(rules: Sequence[ToolRule], charging: Charging) -> list[ToolRule]:
    """Of the rules in question."""
    earlier = earlier_calls(rules, charging)
    calls = earlier.including(charging.judged) if earlier else {}
    return [rule for rule in rules if not rule.after or judge_after(rule, calls, charging.now)]


class NoneApplies(Struct, frozen=True):
    """The condition that none of the rules applies whose feature the caller lacks."""

    rules: Sequence[ToolRule]
    arguments: Recorded

    def send_queries(self, charging: Charging) -> None:
        earlier_calls(self.rules, charging)

    def refusal(self, charging: Charging) -> Forbidden | None:
        if not (rules := rules_that_apply(self.rules, charging)):
            return None
        receipt = charging.receipt
        receipt.rules = " ".join(rule.name for rule in rules)
        receipt.arguments, receipt.argument_notes = self.arguments
        reasons = [
            f"The rule {rule.name} allows it only with the feature {rule.requires}, which this "
            f"session lacks. {rule.message or ''}".rstrip()
            for rule in rules
        ]
        return Forbidden(f"This call has not run and has cost nothing. {' '.join(reasons)}")

    def undo(self, db: Connection, receipt: Receipt) -> None:
        """It uses nothing up."""
