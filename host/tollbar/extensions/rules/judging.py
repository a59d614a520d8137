"""Whether a rule applies to a call. Calls, `explain` and trials on old calls all ask here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from tollbar.errors import InvalidArguments, InvalidRequest
from tollbar.gate import Caller
from tollbar.packages.surfaces import Tool, Workflow
from tollbar.store.base import Connection
from tollbar.store.receipts import Receipt
from tollbar.store.rules import ToolRule, matches_any
from tollbar.store.usage import BRIEF_SECONDS, last_calls

if TYPE_CHECKING:
    from tollbar.extensions.rules.when import When

NO_LIBRARY = "A condition needs a library that is not installed: pip install 'tollbar[rules]'."


class Variables(TypedDict):
    """What a condition sees. A caller that is no agent, or has no client, has an empty string."""

    args: Mapping[str, Any]
    tool: str
    user: str
    agent: str
    client: str


class Judgement(NamedTuple):
    holds: bool
    doubt: str | None = None
    """Why it could not be judged, and therefore holds."""


def variables_of(caller: Caller, tool: Tool, arguments: Mapping[str, Any]) -> Variables:
    session, client = caller.session, caller.credential.client
    return Variables(
        args=arguments,
        tool=tool.name,
        user=session.user,
        agent=session.agent or "",
        client=client or "",
    )


def compile_when(text: str) -> When:
    """Raises `InvalidRequest`."""
    try:
        from tollbar.extensions.rules.when import compiled
    except ImportError:
        raise InvalidRequest(NO_LIBRARY) from None
    return compiled(text)


def judge_when(rule: ToolRule, variables: Variables) -> Judgement:
    if rule.when is None:
        return Judgement(True)
    try:
        return Judgement(compile_when(rule.when).holds(variables))
    except Exception as doubt:
        return Judgement(True, str(doubt).rstrip("."))


class RuleSet:
    """Some rules of one tool, ready for its calls."""

    def __init__(self, rules: Sequence[ToolRule]) -> None:
        self.rules = rules
        self._without_when = [rule for rule in rules if rule.when is None]
        self.has_when = len(self._without_when) < len(rules)
        self._any = self._combined() if self.has_when else None
        self.reads_arguments = any(rule.reads_arguments for rule in rules)

    def passing_when(self, variables: Variables) -> Sequence[ToolRule]:
        """The rules that apply, unless their `--after` says otherwise."""
        try:
            # Most calls meet no condition, and an evaluation costs much the same at any length.
            if self._any and not self._any.holds(variables):
                return self._without_when
        except Exception:
            pass  # Each rule has its own doubts below.
        return [rule for rule in self.rules if judge_when(rule, variables).holds]

    def _combined(self) -> When | None:
        try:
            parts = [compile_when(rule.when) for rule in self.rules if rule.when]
            from tollbar.extensions.rules.when import AnyOf

            return AnyOf(parts)
        except InvalidRequest:
            return None


@lru_cache(maxsize=1024)
def rule_set(rules: tuple[ToolRule, ...], *, approvals: bool) -> RuleSet:
    """Those that ask for an approval, or else those that ask for the caller's own feature."""
    if approvals:
        return RuleSet([rule for rule in rules if rule.approval])
    # The gate has judged the ones with no condition.
    return RuleSet([rule for rule in rules if rule.requires and rule.is_conditional])


def declared_arguments(tool: Tool) -> set[str]:
    """The names in its schema, and those that the operator has fixed."""
    schema = tool.input_schema
    names, left, followed = set(getattr(tool.handler, "fixed", ())), [schema], set()
    while left:
        if not isinstance(part := left.pop(), Mapping):
            continue
        names.update(part.get("properties", ()))
        left += (each for key in ("allOf", "anyOf", "oneOf") for each in part.get(key, ()))
        if (target := part.get("$ref")) and target not in followed:
            followed.add(target)
            table, _, name = target.removeprefix("#/").partition("/")
            left.append(schema.get(table, {}).get(name))
    return names


def check_declared(tool: Tool, arguments: Mapping[str, Any]) -> None:
    """A server may read `ENV` as `env`, which a condition would not."""
    if arguments.keys() <= tool.input_schema.get("properties", {}).keys():
        return
    if unknown := arguments.keys() - declared_arguments(tool):
        raise InvalidArguments(
            f"Invalid arguments: {min(unknown)[:80]!r} is not in the tool's schema, and a rule on "
            "this tool allows no others."
        )


class EarlierCalls:
    """When an episode last ran each surface that some globs match.

    Its query is sent at once, and shares a round trip with those that follow.
    """

    def __init__(self, db: Connection, episode: str, globs: tuple[str, ...]) -> None:
        self._episode, self._globs, self._start = episode, globs, _shared_start(globs)
        # A workflow does nothing but its steps, which count by themselves.
        self._rows = last_calls(db, episode, self._start, except_kind=Workflow.kind)

    @cached_property
    def stored(self) -> dict[str, float]:
        return {name: at for name, at in self._rows if matches_any(name, self._globs)}

    def including(self, unsaved: Iterable[Receipt]) -> dict[str, float]:
        return self.stored | {
            each.surface: each.started_at
            for each in unsaved
            if each.surface.startswith(self._start) and each.episode == self._episode
            if each.status != "denied" and each.kind != Workflow.kind
        }


def _shared_start(globs: tuple[str, ...]) -> str:
    """What every name that they match starts with."""
    texts = [re.split(r"[*?[]", glob)[0] for glob in globs]
    start = min(texts, key=len)
    while not all(text.startswith(start) for text in texts):
        start = start[:-1]
    return start


def judge_after(rule: ToolRule, calls: Mapping[str, float], now: float) -> str | None:
    """The name of an earlier call that meets the rule's `--after`, if there is one."""
    since = now - rule.for_seconds - BRIEF_SECONDS if rule.for_seconds else 0
    met = (name for name, at in calls.items() if at >= since and matches_any(name, rule.after))
    return min(met, default=None)
