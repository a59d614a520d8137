"""Notices of changes: `subscriptions/listen`, and the older revisions' stream."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.types import Receive, Scope, Send

from tollbar.doors import events
from tollbar.doors.address import header_values
from tollbar.doors.mcp.listings import Entries
from tollbar.doors.mcp.messages import INVALID_REQUEST, Id, Json, Request, RpcError, encode, success
from tollbar.doors.mcp.replies import send_part, send_start
from tollbar.doors.mcp.tool_search import options_of
from tollbar.doors.notices import Stream
from tollbar.doors.services import Services
from tollbar.gate import Caller
from tollbar.gate.cache import Cache
from tollbar.store.notices import URI_CHARACTERS, subscribe, unsubscribe

ID_KEY = "io.modelcontextprotocol/subscriptionId"
Uri = Annotated[str, Meta(max_length=URI_CHARACTERS, pattern=r"^[^\x00-\x1f]*$")]


class Filter(Struct, rename="camel", omit_defaults=True):
    tools_list_changed: bool = False
    prompts_list_changed: bool = False
    resources_list_changed: bool = False
    resource_subscriptions: Annotated[tuple[Uri, ...], Meta(max_length=200)] = ()


class Listen(Struct):
    notifications: Filter


class Subscription(Struct):
    uri: Uri


class Subscriptions:
    def __init__(self, services: Services, lists: Mapping[str, tuple[Entries, ...]]) -> None:
        self._services, self._lists = services, lists
        self._digests: Cache[dict[str, bytes]] = Cache(1024)

    async def subscribe(self, on: bool, request: Request, params: Subscription) -> Json:
        """Any URI is accepted, so the answer betrays nothing. The gate judges each notice."""
        if not (session := request.session):
            raise RpcError(INVALID_REQUEST, "Send the Mcp-Session-Id that `initialize` gave.")

        def write() -> None:
            with self._services.store.write() as db:
                holder = request.caller.credential.holder
                (subscribe if on else unsubscribe)(db, holder, session, params.uri)

        await self._services.in_thread(request.caller, write)
        return {}

    async def stream(
        self,
        request: Request,
        asgi: tuple[Scope, Receive, Send],
        id: Id | None = None,
        wanted: Filter | None = None,
    ) -> None:
        """Without an id, it is the older revisions' stream, which tells of every list."""
        scope, receive, send = asgi
        wanted, notices = wanted or Filter(True, True, True), self._services.notices
        token = header_values(scope, b"authorization")[0].split()[1].decode()
        uris = wanted.resource_subscriptions
        narrow = options_of(scope.get("query_string", b"")).narrow
        stream = Stream(token, request.caller, self._digests_for, narrow, uris, request.session)
        meta = {} if id is None else {"_meta": {ID_KEY: id}}

        def notice(method: str, **params: object) -> bytes:
            message = {"jsonrpc": "2.0", "method": f"notifications/{method}"}
            return events.event(encode({**message, "params": meta | params}))

        def told(what: str, uri: str | None) -> bytes:
            if uri:
                return notice("resources/updated", uri=uri)
            return (
                notice(f"{what}/list_changed") if getattr(wanted, f"{what}_list_changed") else b""
            )

        gone = asyncio.create_task(events.until_gone(receive))
        gone.add_done_callback(lambda _: stream.end())
        notices.add(stream)
        try:
            await send_start(send, 200, list(events.HEADERS))
            agreed = notice("subscriptions/acknowledged", notifications=msgspec.to_builtins(wanted))
            await send_part(send, agreed if meta else events.KEEP_ALIVE)
            while not stream.ended:
                with suppress(TimeoutError):
                    async with asyncio.timeout(events.KEEP_ALIVE_SECONDS):
                        await stream.news.wait()
                stream.news.clear()
                changed, stream.changed = stream.changed, {}
                await send_part(
                    send, b"".join(told(*each) for each in changed) or events.KEEP_ALIVE
                )
            last = (
                b"" if id is None else events.event(success(id, {"resultType": "complete", **meta}))
            )
            await send_part(send, last, last=True)
        finally:
            gone.cancel()
            notices.streams.discard(stream)

    def _digests_for(self, caller: Caller) -> dict[str, bytes]:
        def digests() -> dict[str, bytes]:
            return {
                name: hashlib.sha256(b",".join(e for part in parts for e in part(caller))).digest()
                for name, parts in self._lists.items()
            }

        return self._digests.get(self._services.gate.view(caller), digests)
