"""A project's own rules, over HTTP."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import asdict

from tollbar.doors.rest.endpoint import Body, Endpoint, Exchange
from tollbar.extensions.rules.admin import FEATURE, DryRunReport, RuleInfo, Rules


class NewRule(Body, frozen=True):
    name: str
    tools: tuple[str, ...]
    when: str | None = None
    after: tuple[str, ...] = ()
    for_seconds: int | None = None
    requires: str | None = None
    approval: str | None = None
    self_approval: bool = True
    message: str | None = None


class TriedRule(NewRule, frozen=True):
    since: datetime | None = None
    limit: int = 100


def list_rules(exchange: Exchange) -> Sequence[RuleInfo]:
    """The rules that hold in the project. Those for every project have no `project`."""
    return Rules(exchange.admin.context).list()


def add_rule(exchange: Exchange, body: NewRule) -> RuleInfo:
    """Add a rule of the project's own. It takes an attended session."""
    return Rules(exchange.admin.context).add(**asdict(body))


def dry_run(exchange: Exchange, body: TriedRule) -> DryRunReport:
    """The recorded calls that a rule would have stopped. It also takes project.audit."""
    return Rules(exchange.admin.context).dry_run(**asdict(body))


def remove_rule(exchange: Exchange, name: str) -> None:
    """Remove a rule of the project's own. It takes an attended session."""
    Rules(exchange.admin.context).remove(name)


ENDPOINTS = (
    Endpoint("GET", "/v1/admin/rules", list_rules, (FEATURE,)),
    Endpoint("POST", "/v1/admin/rules", add_rule, (FEATURE,)),
    Endpoint("POST", "/v1/admin/dry-runs", dry_run, (FEATURE,)),
    Endpoint("DELETE", "/v1/admin/rules/{name}", remove_rule, (FEATURE,)),
)
