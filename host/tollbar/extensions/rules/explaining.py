"""Each rule's verdict on a call that is not made, in words."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tollbar.admin.explain.findings import Finding, Judge
from tollbar.errors import InvalidArguments
from tollbar.extensions.rules.judging import (
    EarlierCalls,
    check_declared,
    judge_after,
    judge_when,
    variables_of,
)
from tollbar.extensions.rules.writing import sentence
from tollbar.packages.surfaces import Tool
from tollbar.store.rules import ToolRule


class Part(NamedTuple):
    """How a rule's `--when` or its `--after` stands."""

    holds: bool | None
    """`None` where it cannot be told yet."""
    words: str


def explain_rules(
    judge: Judge, tool: Tool, arguments: Mapping[str, Any] | None
) -> Iterator[Finding]:
    index = judge.caller.index
    rules = [rule for rule in index.rules_of(tool) if rule not in index.gating_rules(tool)]
    if arguments is not None and any(rule.reads_arguments for rule in rules):
        try:
            check_declared(tool, arguments)
        except InvalidArguments as error:
            yield Finding("arguments", False, str(error))
    for rule in rules:
        parts = [_when(judge, rule, tool, arguments)] if rule.when else []
        parts += [_after(judge, rule)] if rule.after else []
        yield _finding(judge, rule, tool, parts)


def _when(judge: Judge, rule: ToolRule, tool: Tool, arguments: Mapping[str, Any] | None) -> Part:
    if arguments is None and rule.reads_arguments:
        return Part(None, "that depends on the arguments")
    holds, doubt = judge_when(rule, variables_of(judge.caller, tool, arguments or {}))
    if doubt:
        return Part(True, f"its condition is in doubt ({doubt})")
    return Part(holds, f"its condition is {'true' if holds else 'false'}")


def _after(judge: Judge, rule: ToolRule) -> Part:
    if not judge.caller.credential.id:
        return Part(None, "that depends on what the episode has run")
    calls = EarlierCalls(judge.db, judge.caller.session.episode, rule.after).stored
    if earlier := judge_after(rule, calls, time.time()):
        return Part(True, f"the episode has run {judge.name_in_sight(earlier)}")
    lately = " in that time" if rule.for_seconds else ""
    return Part(False, f"the episode has run no such call{lately}")


def _finding(judge: Judge, rule: ToolRule, tool: Tool, parts: list[Part]) -> Finding:
    said = f"The rule {rule.name}: {sentence(rule)}."
    for part in parts:
        if part.holds is False:
            return Finding("policy", True, f"{said} It does not apply, as {part.words}.")
    if open_parts := [part.words for part in parts if part.holds is None]:
        return Finding("policy", True, f"{said} It may apply: {', and '.join(open_parts)}.")
    if parts:
        said += f" It applies, as {' and '.join(part.words for part in parts)}."
    if rule.approval:
        return Finding("approval", False, said)
    return judge.demand(tool, rule.feature, f"{said} It takes")
