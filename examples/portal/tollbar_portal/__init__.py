"""A product that keeps its own login, with a Tollbar host mounted at /agents."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route

import tollbar_notes
from tollbar import Host, Identity
from tollbar_portal import mail
from tollbar_portal.accounts import Accounts
from tollbar_portal.pages import person_routes


class Credentials(msgspec.Struct):
    name: str
    password: str


def create_app(
    db: Path, accounts: Accounts, *, daily_budget: int = 200, url: str = "http://localhost"
) -> Starlette:
    async def authenticate(token: str) -> Identity | None:
        if (login := accounts.find(token)) is None:
            return None
        return Identity(
            user=login.account.name,
            role="member" if login.account.is_editor else "viewer",
            # Spend is summed by episode, so logging in again does not renew the budget.
            episode=f"account-{login.account.id}",
            grants=[f"*=*:{daily_budget}/day"],
            expires_at=login.expires_at,
        )

    pages = {
        "approval-url": url + "/approvals/{id}",
        "secret-url": url + "/secrets/{package}/{id}",
    }
    host = Host(db, config=pages, packages=[mail, tollbar_notes], authenticate=authenticate)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        # Starlette does not run the lifespan of a mounted app.
        async with host:
            yield

    async def log_in(request: Request) -> Response:
        try:
            given = msgspec.json.decode(await request.body(), type=Credentials)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return JSONResponse({"error": 'Send {"name": ..., "password": ...}.'}, 400)
        if token := await run_in_threadpool(accounts.log_in, given.name, given.password):
            return JSONResponse({"token": token})
        return JSONResponse({"error": "The name or the password is wrong."}, 401)

    async def log_out(request: Request) -> Response:
        accounts.log_out(request.headers.get("authorization", "").rpartition(" ")[2])
        return Response(status_code=204)

    routes = [
        Route("/login", log_in, methods=["POST"]),
        Route("/logout", log_out, methods=["POST"]),
        *person_routes(host, accounts),
        Mount("/agents", host.app),
    ]
    return Starlette(routes=routes, lifespan=lifespan)
