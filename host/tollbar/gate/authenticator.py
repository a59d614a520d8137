"""From a bearer token to a caller. The credential is read on every request."""

import inspect
import logging
import re
from collections.abc import Awaitable, Callable

from anyio import to_thread

from tollbar.errors import InvalidSession, SessionExpired, SessionUnknown, Unavailable
from tollbar.gate.caller import Caller, Identity, admit, unknown_session
from tollbar.gate.grants import parse_grant
from tollbar.packages.index import Index
from tollbar.packages.registry import Registry
from tollbar.store import credentials
from tollbar.store.audit import NO_PROJECT, FailedAuthentications
from tollbar.store.batching import BatchedLookup
from tollbar.store.credentials import Credential
from tollbar.store.projects import check_name
from tollbar_sdk.errors import TollbarError

Authenticate = Callable[[str], Identity | Awaitable[Identity | None] | None]

TOKEN = re.compile(r"[0-9a-fA-F]{64}")
log = logging.getLogger("tollbar.gate")


class Authenticator:
    def __init__(self, registry: Registry, authenticate: Authenticate | None = None) -> None:
        self._registry = registry
        self._store = registry.store
        self._authenticate = authenticate
        self._credentials = BatchedLookup(registry.store, credentials.read_credentials)
        self.failures = FailedAuthentications(registry.store)

    async def resolve(self, token: str, *, counted: bool = True) -> Caller:
        if not counted:
            return await self._resolve(token)
        try:
            return await self._resolve(token)
        except (InvalidSession, SessionUnknown) as error:
            self.failures.count(error)
            raise
        except SessionExpired as error:
            id = credentials.credential_id(token)
            found = await self._store.lookup(credentials.read_credential, id)
            self.failures.count(error, found[0].project if found else NO_PROJECT)
            raise

    async def _resolve(self, token: str) -> Caller:
        id = credentials.credential_id(token)
        if TOKEN.fullmatch(token):
            if caller := await self._stored(id):
                return caller
        elif self._authenticate is None:
            raise InvalidSession("A token is 64 hex digits: send `Authorization: Bearer <token>`.")
        if self._authenticate is None:
            raise unknown_session()
        identity = await _ask(self._authenticate, token)
        if identity is None:
            raise unknown_session()
        return await self._identified(id, identity)

    async def renew(self, caller: Caller) -> Caller:
        """The same caller as things stand now, for the next step of a long call."""
        if caller.identity:
            return await self._identified(caller.credential.id, caller.identity)
        if renewed := await self._stored(caller.credential.id):
            return renewed
        raise unknown_session()

    async def _stored(self, id: str) -> Caller | None:
        found = await self._credentials.get(id)
        if found is None:
            return None
        credential, revision = found
        return admit(credential, await self._index(credential.project, revision))

    async def _index(self, project: str, revision: int | None) -> Index:
        return self._registry.cached(project, revision) or await to_thread.run_sync(
            self._registry.index, project, revision
        )

    async def _identified(self, id: str, identity: Identity) -> Caller:
        try:
            credential, index = await self._credential_for(id, identity)
        except Unavailable:
            raise
        except TollbarError as error:
            log.error("authenticate() returned an Identity that cannot be used. %s", error)
            raise unknown_session() from None
        return admit(credential, index, identity)

    async def _credential_for(self, id: str, identity: Identity) -> tuple[Credential, Index]:
        project, episode = identity.project, identity.episode
        check_name(identity.user, "user")
        read = credentials.revision_and_episode
        revision, claimed_by = await self._store.lookup(read, project, episode)
        index = await self._index(project, revision)
        if claimed_by != project:
            await to_thread.run_sync(self._claim, episode, project)
        member = index.project.members.get(identity.user)
        credential = Credential(
            id=id,
            project=project,
            holder=member.id if member else f"login:{identity.user}",
            episode=episode,
            grants=tuple(map(parse_grant, identity.grants)),
            created_at=0,
            expires_at=identity.expires_at.timestamp() if identity.expires_at else None,
            attended=identity.attended,
        )
        return credential, index

    def _claim(self, episode: str, project: str) -> None:
        with self._store.write() as db:
            credentials.claim_episode(db, episode, project)


async def _ask(authenticate: Authenticate, token: str) -> Identity | None:
    try:
        ask: Callable[[str], object] = authenticate
        is_async = inspect.iscoroutinefunction(authenticate)
        answer = ask(token) if is_async else await to_thread.run_sync(ask, token)
        identity = await answer if inspect.isawaitable(answer) else answer
        if identity is None or isinstance(identity, Identity):
            return identity
        raise TypeError(f"expected a tollbar.Identity or None, got {type(identity).__name__}")
    except Exception as error:
        # Not its traceback: a login library's error often quotes the token.
        log.error("authenticate() failed: %s", repr(error).replace(token, "[token]"))
        raise Unavailable("The login could not be checked: try again shortly.") from None
