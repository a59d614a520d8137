"""Notices of changes: `subscriptions/listen`, and the older revisions' stream."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tollbar.doors.jsonrpc import INVALID_REQUEST, Json, RpcError, outgoing
from tollbar.doors.mcp.listings import Entries
from tollbar.doors.mcp.messages import Request, when_gone
from tollbar.doors.notices import Stream
from tollbar.doors.services import Services
from tollbar.gate import Caller
from tollbar.gate.cache import Cache
from tollbar.store.notices import URI_CHARACTERS, subscribe, unsubscribe

ID_KEY = "io.modelcontextprotocol/subscriptionId"
Uri = Annotated[str, Meta(max_length=URI_CHARACTERS, pattern=r"^[^\x00-\x1f]*$")]


class Filter(Struct, frozen=True, rename="camel", omit_defaults=True):
    tools_list_changed: bool = False
    prompts_list_changed: bool = False
    resources_list_changed: bool = False
    resource_subscriptions: Annotated[tuple[Uri, ...], Meta(max_length=200)] = ()


EVERY_LIST = Filter(True, True, True)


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

    async def listen(self, request: Request, params: Listen) -> Json:
        meta = {"_meta": {ID_KEY: request.id}}
        agreed = {"notifications": msgspec.to_builtins(params.notifications)}
        acknowledge = partial(_notice, request, "subscriptions/acknowledged", meta | agreed)
        await self.notify(request, acknowledge, params.notifications, meta)
        return meta

    async def notify(
        self,
        request: Request,
        opened: Callable[[], Awaitable[None]],
        wanted: Filter = EVERY_LIST,
        meta: Json | None = None,
    ) -> None:
        """Send notices until the client or its access has gone. None is missed after `opened`."""
        notices, meta = self._services.notices, meta or {}
        stream = Stream(
            request.token,
            request.caller,
            self._digests_for,
            request.options.narrow,
            wanted.resource_subscriptions,
            request.session,
        )
        notices.add(stream)
        try:
            with when_gone(request, stream.end):
                await opened()
                async for what, uri in stream.changes():
                    if uri:
                        await _notice(request, "resources/updated", meta | {"uri": uri})
                    elif getattr(wanted, f"{what}_list_changed"):
                        await _notice(request, f"{what}/list_changed", meta)
        finally:
            notices.streams.discard(stream)

    def _digests_for(self, caller: Caller) -> dict[str, bytes]:
        def digests() -> dict[str, bytes]:
            return {
                name: hashlib.sha256(b",".join(e for part in parts for e in part(caller))).digest()
                for name, parts in self._lists.items()
            }

        return self._digests.get(self._services.gate.view(caller), digests)


async def _notice(request: Request, method: str, params: Json) -> None:
    assert request.send
    await request.send(outgoing(f"notifications/{method}", params))
