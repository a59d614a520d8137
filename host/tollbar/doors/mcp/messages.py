"""What every method of MCP knows of its request."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any

import msgspec
from msgspec import Raw, Struct, field

from tollbar.calls.invocation import Progress
from tollbar.calls.waiting.following import holder_in_episode
from tollbar.doors.jsonrpc import Envelope, Id, Json, params_of
from tollbar.doors.mcp.tool_search import WHOLE, Options
from tollbar.doors.memory_budget import Share
from tollbar.gate import Caller
from tollbar.support.tasks import TaskSet

Headers = dict[bytes, bytes]
SendMessage = Callable[[bytes], Awaitable[None]]
ProgressToken = int | Annotated[str, msgspec.Meta(max_length=1024)]
"""Bounded, because every report repeats it."""

RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
TASKS = "io.modelcontextprotocol/tasks"

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"


class Unread(Struct):
    """An object whose fields do not matter here."""


class Capabilities(Struct, frozen=True):
    elicitation: dict[str, Raw] | None = None
    extensions: dict[str, Raw] | None = None

    @property
    def modes(self) -> str:
        """`f` if the client shows forms, and `u` if it opens pages."""
        if (declared := self.elicitation) is None:
            return ""
        return "f" * ("form" in declared or "url" not in declared) + "u" * ("url" in declared)


class Meta(Struct, frozen=True):
    version: str | None = field(default=None, name=VERSION_KEY)
    capabilities: Capabilities | None = field(default=None, name=CAPABILITIES_KEY)
    progress_token: ProgressToken | None = field(default=None, name="progressToken")
    task_id: str | None = field(default=None, name="tollbar/taskId")
    traceparent: Any = None
    tracestate: Any = None


class _WithMeta(Struct):
    meta: Meta | None = field(default=None, name="_meta")


class Request(Struct):
    """What a method knows besides its parameters. A transport gives those before `id`."""

    caller: Caller
    token: str | None
    """A stream of notices outlasts changes of access, and so resolves it again. stdio has none."""
    revision: str
    """The one that the client declared outside this message."""
    options: Options = WHOLE
    session: str = ""
    """What the client declared at `initialize`, a dot and a nonce. It holds no authority."""
    headers: Headers | None = None
    """Those that must repeat parts of the message, if the transport has headers."""
    send: SendMessage | None = None
    """Sends a message of the server's own before the reply, if the client takes one."""
    until_gone: Callable[[], Awaitable[None]] | None = None
    """Returns once the client no longer waits for the reply."""
    share: Share | None = None
    """Its body's part of the memory budget."""
    gone_for_good: bool = False
    """Whether a client that has gone can never be back, as over stdio."""
    id: Id = ""
    meta: Meta = Meta()
    modern: bool = False
    """Whether it is of revision 2026-07-28."""
    progress: Progress | None = None

    @property
    def expects_messages(self) -> bool:
        """Whether progress, or an older revision's question, may come before the reply."""
        takes_questions = not self.modern and self.session.partition(".")[0] != ""
        return takes_questions or self.meta.progress_token is not None

    @property
    def modes(self) -> str:
        if self.modern:
            return self.meta.capabilities.modes if self.meta.capabilities else ""
        return self.session.partition(".")[0] if self.send else ""

    @property
    def takes_tasks(self) -> bool:
        declared = self.meta.capabilities
        return self.modern and bool(declared and TASKS in (declared.extensions or ()))

    def alias(self, id: Id) -> str | None:
        """What an older client's request is known by, to whichever worker it is cancelled at."""
        return (
            self.session and f"{holder_in_episode(self.caller)} {self.session} {id!r:.200}"
        ) or None


def when_gone(request: Request, act: Callable[[], object]) -> AbstractContextManager[object]:
    """Calls `act` if the client stops waiting before the block ends."""

    async def watch() -> None:
        if request.until_gone:
            await request.until_gone()
            act()

    tasks = TaskSet()
    tasks.start(watch)
    return tasks


def meta_of(message: Envelope) -> Meta:
    return params_of(message, _WithMeta, 400).meta or Meta()


def present(**fields: Any) -> Json:
    """The fields that have something to say."""
    return {name: value for name, value in fields.items() if value}
