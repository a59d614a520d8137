"""OAuth to a mounted server, as a member or a service, through the official SDK's client."""

import logging
import secrets
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import httpx2
from anyio import to_thread
from mcp.client import oauth

from tollbar.errors import Unavailable
from tollbar.extensions.mounts.tables import SIGN_IN
from tollbar.extensions.mounts.tls import tls_context
from tollbar.extensions.secrets.vault import Vault
from tollbar.packages.config import Configs
from tollbar.packages.registry import Registry
from tollbar.settings import Server, Settings
from tollbar.store.projects import lock_project
from tollbar.store.secrets import Place, delete_secret, delete_tokens
from tollbar_sdk.errors import Forbidden

log = logging.getLogger("tollbar.servers")

PROBE_SECONDS = 10
MOST_SCOPES = 100
_WANTED = "oauth wanted scopes"
"""The id under which the scopes wait that a server asked for, until the member grants them."""


def service_account(host: Settings, configs: Configs, id: str, table: Server) -> httpx2.Auth:
    """Its tokens stay in memory, since new ones can always be had."""
    settings = oauth.ServerSettings(
        client=_client(configs, id, table, table.issuer or ""),
        issuer=table.issuer,
        grant=oauth.client_credentials,
        scopes=table.scopes or (),
    )
    url = configs.resolve(id, table.url or "")
    app = oauth.OAuthApp(
        "Tollbar",
        store=oauth.InMemoryOAuthStore(),
        server_settings={url: settings},
        http_client_factory=_clients(table, host),
    )
    return app.auth(url, user_id="service")


async def asks_for_sign_in(url: str, verify: ssl.SSLContext | bool = True) -> bool:
    """Whether the server refuses a stranger, and says where one can sign in."""
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    accept = {"Accept": "application/json, text/event-stream"}
    with suppress(httpx2.HTTPError, httpx2.InvalidURL):
        async with httpx2.AsyncClient(timeout=PROBE_SECONDS, headers=accept, verify=verify) as http:
            async with http.stream("POST", url, json=ping) as refusal:
                challenge = oauth.Challenge.from_response(refusal, url)
            if challenge is None or challenge.resource_metadata_url:
                return challenge is not None
            # The SDK's discovery would not do: it guesses a provider where none is published.
            path, resource = refusal.url.path.rstrip("/"), "oauth-protected-resource"
            for name in (resource + path, resource, "oauth-authorization-server"):
                async with http.stream("GET", refusal.url.join(f"/.well-known/{name}")) as found:
                    if found.is_success and "json" in found.headers.get("content-type", ""):
                        return True
    return False


def _clients(table: Server, settings: Settings) -> Callable[[], httpx2.AsyncClient]:
    """For the provider, which is often behind the same private authority as its server."""
    return lambda: httpx2.AsyncClient(verify=tls_context(table, settings))


def _client(configs: Configs, id: str, table: Server, issuer: str) -> oauth.RegisteredClient:
    secret = configs.resolve(id, table.client_secret) if table.client_secret else None
    return oauth.RegisteredClient(
        issuer=issuer, client_id=table.client_id or "", client_secret=secret
    )


class _Steps(oauth.OAuthSteps):
    """Allows for providers that differ from the specification."""

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        found = await super().discover(ctx)
        if not ctx.settings.assume_pkce_support:
            return found
        # The SDK's own setting does not cover a provider that lists only other methods.
        listed = {"code_challenge_methods_supported": ("S256",)}
        server = found.authorization_server.model_copy(update=listed)
        return found.model_copy(update={"authorization_server": server})

    async def refresh(
        self, ctx: oauth.StepContext, tokens: oauth.Tokens, /, **params: str | None
    ) -> oauth.Tokens:
        """Some narrow a token unless `scope` is named. Others refuse that, or `resource`."""
        scope: dict[str, str | None] = {"scope": " ".join(tokens.scopes)}
        last: dict[str, str | None] = {"resource": None}
        for form in [scope, scope | last, {}] if tokens.scopes else [{}]:
            try:
                return await super().refresh(ctx, tokens, **params | form)
            except oauth.AuthorizationRequiredError as error:
                if error.response is None or error.response.status_code != 400:
                    raise
        return await super().refresh(ctx, tokens, **params | last)


class _Tokens:
    """The SDK's store, in the vault. Its compare-and-set lets one worker refresh at a time."""

    def __init__(self, registry: Registry, project: str, server: str) -> None:
        self._store, self._vault = registry.store, Vault(registry)
        self._project, self._server = project, server

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await self._store.lookup(self._vault.get, self._place(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        def swap(place: Place) -> bool:
            with self._store.write() as db:
                lock_project(db, self._project)
                if self._vault.get(db, place) != expected:
                    return False
                if value is None:
                    delete_secret(db, place)
                else:
                    self._vault.save(db, place, value, None if ttl is None else time.time() + ttl)
                return True

        return await to_thread.run_sync(swap, self._place(key))

    def _place(self, key: oauth.StoreKey) -> Place:
        member = key.context.user_id if key.context else ""
        return Place(self._project, member, self._server, f"oauth {key}")


class SignIn:
    def __init__(
        self, registry: Registry, project: str, id: str, member: str, table: Server
    ) -> None:
        self._registry, self._table = registry, table
        self._place = Place(project, member, id, SIGN_IN)
        self._url = registry.configs.resolve(id, table.url or "")
        self._settings: oauth.ServerSettings | None = None
        self._app = oauth.OAuthApp(
            "Tollbar",
            store=_Tokens(registry, project, id),
            server_settings=self._configured,
            steps=_Steps(),
            http_client_factory=_clients(table, registry.settings),
            authorization_handler=self._refused,
        )
        self.auth = self._app.auth(self._url, user_id=member)

    async def start(self, session: str, base_url: str) -> str:
        """Where the person's browser goes. Only the same session can finish."""
        back = f"{base_url}/workbench/callback/{self._place.package}/{{issuer_hash}}"
        wanted = await to_thread.run_sync(self._wanted)
        with self._explained():
            started = await self.auth.start_authorization(
                session_id=session, redirect_uri=back, additional_scopes=wanted
            )
        return started.url

    async def finish(self, session: str, url: str) -> None:
        def mark() -> None:
            # A new value each time, so that a connection of an earlier sign-in is replaced.
            with self._registry.store.write() as db:
                Vault(self._registry).save(db, self._place, secrets.token_hex(16))
                delete_secret(db, self._place._replace(id=_WANTED))

        with self._explained():
            await self._app.finish_authorization(
                url, user_id=self._place.member, session_id=session
            )
        await to_thread.run_sync(mark)

    async def forget(self) -> None:
        """After a refusal. A sign-in that only lacks a scope stays, for the other tools."""

        def remove() -> None:
            if not self._wanted():
                with self._registry.store.write() as db:
                    delete_secret(db, self._place)
                    delete_tokens(db, self._place)

        await to_thread.run_sync(remove)

    async def _refused(self, auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        """The SDK wants the member to sign in, which they can only do later, on their page."""
        if challenge and challenge.insufficient_scope:
            await to_thread.run_sync(self._want, challenge.scopes)
            text = "The MCP server requires more scopes"
            raise oauth.AuthorizationRequiredError(text, reason="insufficient_scope")
        raise oauth.AuthorizationRequiredError

    def _wanted(self) -> list[str]:
        with self._registry.store.read() as db:
            found = Vault(self._registry).get(db, self._place._replace(id=_WANTED))
        return (found or "").split()

    def _want(self, scopes: Sequence[str]) -> None:
        wanted = list(dict.fromkeys([*scopes, *self._wanted()]))[:MOST_SCOPES]
        with self._registry.store.write() as db:
            Vault(self._registry).save(db, self._place._replace(id=_WANTED), " ".join(wanted))

    async def _configured(self, *_: object) -> oauth.ServerSettings:
        if self._settings is None:
            table, client = self._table, None
            if table.client_id:
                issuer = table.issuer or await self._listed_issuer()
                client = _client(self._registry.configs, self._place.package, table, issuer)
            self._settings = oauth.ServerSettings(
                client=client,
                issuer=table.issuer,
                scopes=table.scopes,
                assume_pkce_support=bool(table.assume_pkce),
            )
        return self._settings

    async def _listed_issuer(self) -> str:
        clients = _clients(self._table, self._registry.settings)
        plain = oauth.OAuthApp(
            "Tollbar", store=oauth.InMemoryOAuthStore(), http_client_factory=clients
        )
        found = await plain.auth(self._url, user_id=self._place.member).discover()
        return found.authorization_server.issuer

    @contextmanager
    def _explained(self) -> Iterator[None]:
        id = self._place.package
        try:
            yield
        except oauth.PreRegistrationRequiredError as error:
            raise Forbidden(
                f"An operator must first register this host with {error.issuer}, with the redirect "
                f"URI {error.redirect_uri}, and set client-id for {id}."
            ) from None
        except oauth.AuthorizationFailedError as error:
            raise Forbidden(f"The sign-in to {id} failed ({error.reason}): start again.") from None
        except oauth.OAuthError as error:
            if error.reason == "pkce_not_advertised":
                raise Forbidden(
                    f"The provider of {id} does not list PKCE with S256. If it supports that all "
                    f"the same, an operator can set assume-pkce = true in [servers.{id}]."
                ) from None
            log.error("Nobody can sign in to the server %s: %s", id, error)
            raise Unavailable(f"{id} takes no sign-in now. The host's log has the cause.") from None
