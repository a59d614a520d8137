"""Running a workflow's steps in order, each as a call of its own."""

import copy
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from tollbar.errors import InvalidArguments, Unavailable
from tollbar.ledger.outcome import Outcome
from tollbar.packages.content import check_size
from tollbar.packages.invoker import HostContext
from tollbar.packages.lookups import fill
from tollbar.packages.surfaces import Workflow
from tollbar.store.receipts import Status
from tollbar_sdk import ToolError
from tollbar_sdk.errors import TollbarError


def check_inputs(workflow: Workflow, inputs: Mapping[str, Any]) -> None:
    if inputs.keys() != set(workflow.inputs):
        wanted = ", ".join(workflow.inputs) or "none"
        raise InvalidArguments(f"{workflow.name} takes exactly these inputs: {wanted}.")


class WorkflowRun(Struct, frozen=True):
    workflow: Workflow
    inputs: Mapping[str, Any]
    call: Callable[[str, Mapping[str, Any]], Awaitable[Outcome]]
    result_bytes: int

    @property
    def makes_calls(self) -> bool:
        return True

    async def prepare(self, context: HostContext, seconds: float) -> None:
        """Each step takes what it needs in its turn."""

    def arguments(self) -> Mapping[str, Any]:
        return copy.deepcopy(self.inputs)

    async def run(self, context: HostContext) -> Outcome:
        """The result is `{"steps": [each step's result]}`. A failure keeps its step's class."""
        results: list[Any] = []
        id, encoded = context.invocation_id, b'{"steps":[]}'
        for number, step in enumerate(self.workflow.steps):
            outcome = None
            try:
                outcome = await self.call(step.tool, fill(step.arguments, self.inputs, results))
                if outcome.error:
                    raise outcome.error
                results.append(msgspec.json.decode(outcome.result))
                encoded = msgspec.json.encode({"steps": results})
                check_size(encoded, self.result_bytes)
            except (TollbarError, RecursionError) as error:
                failure = copy.copy(error) if isinstance(error, TollbarError) else ToolError()
                failure.args = (
                    f"Step {number} ({step.tool}) failed, so no later step ran. {error}",
                )
                return Outcome(id, _status(number, outcome, error), error=failure)
        return Outcome(id, "completed", encoded)

    def release(self) -> None:
        """It holds nothing."""


def _status(number: int, step: Outcome | None, error: Exception) -> Status:
    """A run that did nothing is denied, so that its task id is judged afresh."""
    if step and step.status == "indeterminate":
        return "indeterminate"
    refused = step.status == "denied" if step else isinstance(error, Unavailable)
    return "denied" if refused and number == 0 else "failed"
