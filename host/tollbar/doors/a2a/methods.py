"""The JSON-RPC methods of both versions."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec import Raw, structs

from tollbar.admin.history.tasks import changed_at
from tollbar.calls import Origin, Outcome
from tollbar.calls.invocation import invocation_id
from tollbar.doors.a2a.errors import Code, RpcError
from tollbar.doors.a2a.guidance import guidance
from tollbar.doors.a2a.messages import (
    Call,
    Configuration,
    Send,
    TaskQuery,
    TasksQuery,
    read_call,
    read_params,
)
from tollbar.doors.a2a.tasks import STATES, Current, Json
from tollbar.doors.memory_budget import Share
from tollbar.doors.services import Services
from tollbar.errors import InvalidRequest, TaskIndeterminate
from tollbar.gate import Caller
from tollbar.ledger.outcome import recall
from tollbar.packages.surfaces import Tool
from tollbar.store.receipts import Receipt, Status

PAGE_SIZE = 50
CONTEXT_CHARACTERS = 200
ALL_STATES = (
    "unspecified",
    "submitted",
    "working",
    "completed",
    "failed",
    "canceled",
    "input_required",
    "rejected",
    "auth_required",
)
"""Each at the index that is its number."""


@dataclass(frozen=True, slots=True)
class Request:
    services: Services
    caller: Caller
    version: Current
    params: Raw
    share: Share | None


Method = Callable[[Request], Awaitable[Json]]


async def send_message(request: Request) -> Json:
    send = read_params(request.params, Send)
    message, options = send.message, send.configuration or Configuration()
    if options.task_push_notification_config or options.push_notification_config:
        raise RpcError(*NO_PUSH)
    if message.task_id:
        await _own(request, message.task_id)
        raise RpcError(
            Code.UNSUPPORTED_OPERATION, "A task is one call: send a new message, with no taskId."
        )
    services, caller, version = request.services, request.caller, request.version
    call = read_call(message, services.settings.limits.json_containers)
    context, episode = _context(message.context_id), caller.session.episode
    if call is None:
        return version.answered(guidance(services.gate.list(caller, Tool)), context or episode)
    started = asyncio.Event()
    origin = Origin("a2a", message.message_id, context=context, started=started.set)
    if options.return_immediately or options.blocking is False:
        outcome = await _start(request, call, origin, started)
    else:
        outcome = await services.calls.call(caller, Tool, call.skill, call.arguments, origin)
    if not started.is_set() and outcome.status != "denied":
        # A replay: a task stays in the context in which it began.
        context = (await _own(request, message.message_id)).context
    return version.sent(version.task(outcome, context or episode, time.time()))


async def _start(request: Request, call: Call, origin: Origin, started: asyncio.Event) -> Outcome:
    """Wait only until the call is charged and recorded, or refused."""
    calls, caller = request.services.calls, request.caller
    answer = asyncio.create_task(calls.call(caller, Tool, call.skill, call.arguments, origin))
    if request.share:
        request.share.hold()

    def ended(answer: asyncio.Task[Outcome]) -> None:
        if request.share:
            request.share.release()
        if not answer.cancelled():
            # The request may be long gone, and asyncio logs an error that nobody has read.
            answer.exception()

    answer.add_done_callback(ended)
    charged = asyncio.create_task(started.wait())
    try:
        await asyncio.wait((answer, charged), return_when=asyncio.FIRST_COMPLETED)
    finally:
        charged.cancel()
    if answer.done():
        return answer.result()
    return Outcome(invocation_id(caller.session.episode, origin.task_id), "running")


async def get_task(request: Request) -> Json:
    return _task(request, await _own(request, read_params(request.params, TaskQuery).id))


async def cancel_task(request: Request) -> Json:
    await _own(request, read_params(request.params, TaskQuery).id)
    raise RpcError(Code.TASK_NOT_CANCELABLE, "A call that has started cannot be cancelled.")


async def list_tasks(request: Request) -> Json:
    query = read_params(request.params, TasksQuery)
    size, artifacts = query.page_size or PAGE_SIZE, bool(query.include_artifacts)
    page = await request.services.in_thread(
        request.caller,
        partial(
            request.services.admin(request.caller).tasks.list,
            statuses=_statuses(request.version, query.status),
            context=_context(query.context_id),
            since=query.status_timestamp_after,
            answers=artifacts,
            limit=size,
            cursor=query.page_token or None,
        ),
    )
    tasks = [_task(request, receipt, artifacts=artifacts) for receipt in page.receipts]
    return {
        "tasks": [{"artifacts": [], **task} for task in tasks] if artifacts else tasks,
        "nextPageToken": page.next or "",
        "pageSize": size,
        "totalSize": page.total,
    }


async def _own(request: Request, task_id: str) -> Receipt:
    caller = request.caller
    missing = RpcError(Code.TASK_NOT_FOUND, f"Unknown task: {task_id[:200]!r}.")
    try:
        id = invocation_id(caller.session.episode, task_id)
    except InvalidRequest:
        raise missing from None
    receipt = await request.services.in_thread(caller, request.services.admin(caller).tasks.get, id)
    if receipt is None:
        raise missing
    return receipt


def _task(request: Request, receipt: Receipt, *, artifacts: bool = True) -> Json:
    outcome = recall(receipt) if receipt.answer else Outcome(receipt.id, receipt.status)
    if outcome.status == "indeterminate" and not outcome.error:
        lost = "This task is indeterminate: it began, but its host recorded no outcome."
        outcome = structs.replace(outcome, error=TaskIndeterminate(lost))
    context = receipt.context or receipt.episode
    return request.version.task(outcome, context, changed_at(receipt), artifacts=artifacts)


def _context(id: str | None) -> str | None:
    if id and not (len(id) <= CONTEXT_CHARACTERS and id.isprintable()):
        raise InvalidRequest(f"A contextId is up to {CONTEXT_CHARACTERS} printable characters.")
    return id or None


def _statuses(version: Current, state: str | int | None) -> list[Status]:
    for number, name in enumerate(ALL_STATES):
        if (state or 0) in (number, version.state(name)):
            return [status for status in STATES if name in ("unspecified", STATES[status])]
    raise InvalidRequest("`status` must be a task state, such as TASK_STATE_COMPLETED.")


def _refuse(code: Code, message: str) -> Method:
    async def method(request: Request) -> Json:
        raise RpcError(code, message)

    return method


NO_PUSH = Code.PUSH_NOTIFICATION_NOT_SUPPORTED, "This agent sends no push notifications: poll."
NO_STREAM = Code.UNSUPPORTED_OPERATION, "This agent does not stream: send a message, or poll."
NO_CARD = "There is no extended card: the card at /.well-known/agent-card.json is your own."

METHODS: Mapping[str, Mapping[str, Method]] = {
    "1.0": {
        "SendMessage": send_message,
        "GetTask": get_task,
        "ListTasks": list_tasks,
        "CancelTask": cancel_task,
        "SendStreamingMessage": _refuse(*NO_STREAM),
        "SubscribeToTask": _refuse(*NO_STREAM),
        "CreateTaskPushNotificationConfig": _refuse(*NO_PUSH),
        "GetTaskPushNotificationConfig": _refuse(*NO_PUSH),
        "ListTaskPushNotificationConfigs": _refuse(*NO_PUSH),
        "DeleteTaskPushNotificationConfig": _refuse(*NO_PUSH),
        "GetExtendedAgentCard": _refuse(Code.UNSUPPORTED_OPERATION, NO_CARD),
    },
    "0.3": {
        "message/send": send_message,
        "tasks/get": get_task,
        "tasks/cancel": cancel_task,
        "message/stream": _refuse(*NO_STREAM),
        "tasks/resubscribe": _refuse(*NO_STREAM),
        "tasks/pushNotificationConfig/set": _refuse(*NO_PUSH),
        "tasks/pushNotificationConfig/get": _refuse(*NO_PUSH),
        "tasks/pushNotificationConfig/list": _refuse(*NO_PUSH),
        "tasks/pushNotificationConfig/delete": _refuse(*NO_PUSH),
        "agent/getAuthenticatedExtendedCard": _refuse(
            Code.EXTENDED_AGENT_CARD_NOT_CONFIGURED, NO_CARD
        ),
    },
}
