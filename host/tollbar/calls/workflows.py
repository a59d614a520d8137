"""Running a workflow's steps in order, each as a call of its own."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec

from tollbar.calls.results import check_size
from tollbar.errors import InvalidArguments, TollbarError, ToolError, Unavailable
from tollbar.ledger.outcome import Outcome
from tollbar.packages.lookups import fill
from tollbar.packages.surfaces import Workflow
from tollbar.store.receipts import Status


def check_inputs(workflow: Workflow, inputs: Mapping[str, Any]) -> None:
    if inputs.keys() != set(workflow.inputs):
        wanted = ", ".join(workflow.inputs) or "none"
        raise InvalidArguments(f"{workflow.name} takes exactly these inputs: {wanted}.")


async def run_steps(
    workflow: Workflow,
    inputs: Mapping[str, Any],
    call: Callable[[str, Mapping[str, Any]], Awaitable[Outcome]],
    limit: int,
    id: str,
) -> Outcome:
    """The result is `{"steps": [each step's result]}`. A failure keeps its step's class."""
    results: list[Any] = []
    encoded = b'{"steps":[]}'
    for number, step in enumerate(workflow.steps):
        outcome = None
        try:
            outcome = await call(step.tool, fill(step.arguments, inputs, results))
            if outcome.error:
                raise outcome.error
            results.append(msgspec.json.decode(outcome.result))
            encoded = msgspec.json.encode({"steps": results})
            check_size(encoded, limit)
        except (TollbarError, RecursionError) as error:
            kind = type(error) if isinstance(error, TollbarError) else ToolError
            failure = kind(f"Step {number} ({step.tool}) failed, so no later step ran. {error}")
            return Outcome(id, _status(number, outcome, error), error=failure)
    return Outcome(id, "completed", encoded)


def _status(number: int, step: Outcome | None, error: Exception) -> Status:
    """A run that did nothing is denied, so that its task id is judged afresh."""
    if step and step.status == "indeterminate":
        return "indeterminate"
    refused = step.status == "denied" if step else isinstance(error, Unavailable)
    return "denied" if refused and number == 0 else "failed"
