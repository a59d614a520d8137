"""MCP's stdio transport: one message a line, in each direction."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio
import msgspec
from anyio import to_thread
from anyio.abc import TaskGroup
from msgspec import Struct, field

from tollbar.doors.jsonrpc import Envelope, Id, RpcError, id_of, params_of, parse
from tollbar.doors.mcp.messages import Request
from tollbar.doors.mcp.protocol import Cancellation, Protocol, Reply, is_batch, refusal
from tollbar.doors.mcp.revisions import BATCHING, no_id
from tollbar.doors.mcp.tool_search import Options
from tollbar.doors.occupancy import Reservation
from tollbar.doors.services import Services
from tollbar.errors import InternalError, SessionExpired, SessionUnknown
from tollbar.gate import Caller
from tollbar.runtime.json_body import check_containers
from tollbar.stdio.pipes import Pipes
from tollbar.stdio.session import ClientSession, ended, is_due_for_extension
from tollbar_sdk.errors import TollbarError

log = logging.getLogger("tollbar.doors")

GRACE_SECONDS = 1
"""After the input has ended, for the replies to what came just before, as from `echo`."""
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class _Client(Struct):
    name: str | None = None


class _Meta(Struct):
    client: _Client | None = field(default=None, name="io.modelcontextprotocol/clientInfo")


class _Introduction(Struct):
    client: _Client | None = field(default=None, name="clientInfo")
    meta: _Meta | None = field(default=None, name="_meta")


class _Waiting(Struct, eq=False):
    """A request that has not been answered."""

    id: Id | None
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    cancelled: bool = False

    async def until_gone(self) -> None:
        await self.gone.wait()


class Transport:
    _tasks: TaskGroup

    def __init__(
        self, services: Services, pipes: Pipes, session: ClientSession, options: Options
    ) -> None:
        self._services, self._limits = services, services.settings.limits
        self._pipes, self._client, self._options = pipes, session, options
        self._protocol = Protocol(services)
        self._caller: Caller | None = None
        self._name: str | None = None
        self._revision, self._session = BATCHING, ""
        self._waiting: set[_Waiting] = set()
        self._listening = anyio.CancelScope()

    async def run(self) -> None:
        """Returns once the input has ended and each request has its reply."""
        async with anyio.create_task_group() as self._tasks:
            while await self._take_next():
                pass
            self._pipes.limit_writes(self._limits.stop_seconds)
            self._services.notices.close()
            with anyio.move_on_after(GRACE_SECONDS):
                for each in list(self._waiting):
                    await each.gone.wait()
            for each in self._waiting:
                each.gone.set()

    async def _take_next(self) -> bool:
        """Messages are read in order, so a cancellation never overtakes its request."""
        line: bytes | None = b""
        try:
            if (line := await self._pipes.read(self._limits.body_bytes)) is None:
                return False
            if line := line.removeprefix(BYTE_ORDER_MARK).strip():
                await self._take(line)
        except Exception as error:
            if not _is_one_way(line or b""):
                await self._refuse(id_of(line or b""), error)
        return True

    async def _take(self, line: bytes) -> None:
        check_containers(line, self._limits.json_containers)
        request = await self._request(line)
        if is_batch(line):
            return self._start(None, partial(self._batch, line, request))
        message = await self._protocol.read(line, request)
        if isinstance(message, Reply):
            self._note_cancellation(line)
            return await self._send(message.body)
        if request.modern and not self._session:
            self._revision = request.revision
        if message.method == "initialize":
            return await self._initialize(message, request)
        return self._start(request.id, partial(self._answer, message, request))

    async def _request(self, line: bytes) -> Request:
        if self._name is None and ((name := _client_name(line)) or self._caller is None):
            self._caller = await to_thread.run_sync(self._client.open, name)
            self._name = name
        assert self._caller
        try:
            caller = await self._services.authenticator.renew(self._caller)
        except (SessionUnknown, SessionExpired):
            raise ended() from None
        if is_due_for_extension(caller):
            await to_thread.run_sync(self._client.extend, caller)
        self._caller = caller
        return Request(
            self._options.narrow(caller),
            token=None,
            revision=self._revision,
            options=self._options,
            session=self._session,
            gone_for_good=True,
        )

    def _start(self, id: Id | None, answer: Callable[[_Waiting], Awaitable[bytes]]) -> None:
        assert self._caller
        waiting, root = _Waiting(id), self._caller.root_credential

        async def run() -> None:
            try:
                with Reservation(scope := dict[str, object]()):
                    self._services.occupancy.enter(scope, root)
                    await self._send_unless_cancelled(waiting, await answer(waiting))
            except Exception as error:
                await self._refuse(id, error)
            finally:
                self._waiting.discard(waiting)
                waiting.gone.set()

        self._waiting.add(waiting)
        self._tasks.start_soon(run)

    async def _answer(self, message: Envelope, request: Request, waiting: _Waiting) -> bytes:
        request.send = partial(self._send_unless_cancelled, waiting)
        request.until_gone = waiting.until_gone
        return (await self._protocol.answer(message, request)).body

    async def _batch(self, line: bytes, request: Request, waiting: _Waiting) -> bytes:
        entries = self._protocol.read_batch(line, request)
        if isinstance(entries, Reply):
            return entries.body
        request.until_gone = waiting.until_gone
        replies = [each async for each in self._protocol.answer_batch(entries, request)]
        return b"[%b]" % b",".join(replies) if replies else b""

    async def _initialize(self, message: Envelope, request: Request) -> None:
        reply = await self._protocol.answer(message, request)
        await self._send(reply.body)
        if reply.session:
            self._revision = msgspec.json.decode(reply.body)["result"]["protocolVersion"]
            self._session = request.session = reply.session
            self._listening.cancel()
            self._listening = anyio.CancelScope()
            self._tasks.start_soon(self._send_notices, request, self._listening)

    async def _send_notices(self, request: Request, scope: anyio.CancelScope) -> None:
        """The older revisions have no request for them: over HTTP, the client opens a stream."""
        request.send = self._send
        with scope:
            await self._protocol.methods.subscriptions.notify(request, anyio.lowlevel.checkpoint)

    def _note_cancellation(self, line: bytes) -> None:
        with suppress(RpcError):
            if (message := parse(line, Envelope)).method == "notifications/cancelled":
                id = params_of(message, Cancellation).request_id
                for each in self._waiting:
                    if each.id == id:
                        each.cancelled = True
                        each.gone.set()

    async def _refuse(self, id: Id | None, error: Exception) -> None:
        if not isinstance(error, TollbarError):
            log.error("A request failed.", exc_info=error)
            error = InternalError("The request failed. The host's log has the cause.")
        await self._send(refusal(no_id(self._revision) if id is None else id, error).body)

    async def _send_unless_cancelled(self, waiting: _Waiting, message: bytes) -> None:
        if not waiting.cancelled:
            await self._send(message)

    async def _send(self, message: bytes) -> None:
        if message:
            await self._pipes.write(message)


def _client_name(line: bytes) -> str | None:
    """From `initialize`, or from the `_meta` of a request in revision 2026-07-28."""
    with suppress(RpcError):
        said = params_of(parse(line, Envelope), _Introduction)
        client = said.client or (said.meta and said.meta.client)
        return client.name or None if client else None
    return None


def _is_one_way(line: bytes) -> bool:
    """A notification or a response, which JSON-RPC never answers."""
    with suppress(RpcError):
        message = parse(line, Envelope)
        return message.id is msgspec.UNSET or message.method is None
    return False
