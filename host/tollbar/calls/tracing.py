"""What the log and the traces say of a call."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tollbar.calls.context.context import Origin
from tollbar.errors import TollbarError
from tollbar.gate import Caller
from tollbar.ledger.charging import Charge
from tollbar.ledger.outcome import Outcome
from tollbar.packages.surfaces import Surface
from tollbar.telemetry import Telemetry

log = logging.getLogger("tollbar.calls")
Done = Callable[[Outcome | TollbarError], None]


def logged(id: str, surface: Surface, answer: Outcome | TollbarError) -> None:
    """Receipts are the record of calls. The log has those that someone must look into."""
    status, error = _ending(answer)
    if status == "indeterminate":
        log.warning("%s is indeterminate. %s", surface.name, error, extra={"invocation_id": id})
    elif log.isEnabledFor(logging.DEBUG):
        cause = f" ({type(error).__name__})" if error else ""
        log.debug("%s: %s%s.", surface.name, status, cause, extra={"invocation_id": id})


@contextmanager
def traced(
    telemetry: Telemetry,
    caller: Caller,
    surface: Surface,
    id: str,
    charge: Charge | None,
    origin: Origin,
    done: Done,
) -> Iterator[Done]:
    """Start the call inside the block, with the `done` that this gives."""
    session = caller.session
    labels = {
        "tollbar.project": session.project_id,
        "tollbar.package": surface.package.id,
        "tollbar.kind": surface.kind,
        "tollbar.surface": surface.name,
        "tollbar.door": origin.door,
    }
    details = {
        "tollbar.invocation_id": id,
        "tollbar.episode": session.episode,
        "tollbar.user": session.user,
        **({"tollbar.agent": session.agent} if session.agent else {}),
    }
    name = f"{surface.kind} {surface.name}"
    with telemetry.call(name, labels, details, origin.trace, nested=origin.depth > 0) as finish:

        def finished(answer: Outcome | TollbarError) -> None:
            done(answer)
            status, error = _ending(answer)
            if charge and charge.receipt.finished_at:
                finish(status, error, charge.receipt.cost)
            else:
                finish("replayed" if charge and status != "refused" else status, error, 0)

        yield finished


def _ending(answer: Outcome | TollbarError) -> tuple[str, TollbarError | None]:
    return (answer.status, answer.error) if isinstance(answer, Outcome) else ("refused", answer)
