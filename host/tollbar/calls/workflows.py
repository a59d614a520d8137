"""Running a workflow's steps in order, each as a call of its own."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec

from tollbar.calls.outcome import Outcome
from tollbar.calls.results import check_size
from tollbar.errors import InvalidArguments, TollbarError, ToolError
from tollbar.packages.lookups import fill
from tollbar.packages.surfaces import Workflow


def check_inputs(workflow: Workflow, inputs: Mapping[str, Any]) -> None:
    if inputs.keys() != set(workflow.inputs):
        wanted = ", ".join(workflow.inputs) or "none"
        raise InvalidArguments(f"{workflow.name} takes exactly these inputs: {wanted}.")


async def run_steps(
    workflow: Workflow,
    inputs: Mapping[str, Any],
    call: Callable[[str, Mapping[str, Any]], Awaitable[bytes]],
    limit: int,
    id: str,
) -> Outcome:
    """The result is `{"steps": [each step's result]}`. A failure keeps its step's class."""
    results: list[Any] = []
    encoded = b'{"steps":[]}'
    for number, step in enumerate(workflow.steps):
        try:
            result = await call(step.tool, fill(step.arguments, inputs, results))
            results.append(msgspec.json.decode(result))
            encoded = msgspec.json.encode({"steps": results})
            check_size(encoded, limit)
        except (TollbarError, RecursionError) as error:
            kind = type(error) if isinstance(error, TollbarError) else ToolError
            failure = kind(f"Step {number} ({step.tool}) failed, so no later step ran. {error}")
            return Outcome(id, "failed", error=failure)
    return Outcome(id, "completed", encoded)
