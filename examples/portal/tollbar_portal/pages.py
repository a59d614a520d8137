"""The portal's own pages, on which a person approves a call and sets a secret.

They ask for the account's password. They never take the token, because the agent holds that.
"""

import json
from base64 import b64decode
from contextlib import suppress
from html import escape
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from tollbar import Host, TollbarError
from tollbar_portal.accounts import Accounts


def person_routes(host: Host, accounts: Accounts) -> list[Route]:
    def approval(user: str, form: dict[str, str], id: str) -> str:
        # `host.admin` acts as the system, so who may decide is for this page to check.
        if (asked := host.admin.approvals.get(id)).user != user:
            raise HTTPException(404)
        if form:
            approvals = host.admin.approvals
            asked = (approvals.approve if "yes" in form else approvals.deny)(id, by=user)
        if asked.status != "pending":
            return f"This call is {asked.status}."
        call = escape(f"{asked.tool} {json.dumps(asked.arguments, indent=2)}")
        buttons = "<button name=yes value=1>Approve</button> <button name=no value=1>Deny</button>"
        return f"<pre>{call}</pre><form method=post>{buttons}</form>"

    def secret(user: str, form: dict[str, str], package: str, id: str) -> str:
        if form:
            host.admin.secrets.set(package, id, form.get("value", ""), user=user)
            return "Saved."
        field = (
            f"<label>Your {escape(package)} {escape(id)} <input name=value type=password></label>"
        )
        return f"<form method=post>{field} <button>Save</button></form>"

    def person(request: Request) -> str:
        with suppress(ValueError):
            given = request.headers.get("authorization", "").removeprefix("Basic ")
            name, _, password = b64decode(given).decode().partition(":")
            if accounts.check(name, password):
                return name
        raise HTTPException(401, headers={"WWW-Authenticate": "Basic"})

    async def answer(request: Request) -> HTMLResponse:
        user = await run_in_threadpool(person, request)
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        # A browser also sends the password along with a form from another site.
        if form and request.headers.get("sec-fetch-site") != "same-origin":
            raise HTTPException(403)
        page = secret if "package" in request.path_params else approval
        try:
            html = await run_in_threadpool(page, user, form, **request.path_params)
        except TollbarError as error:
            raise HTTPException(error.status, str(error)) from None
        return HTMLResponse(f"<!doctype html>{html}", headers={"X-Frame-Options": "DENY"})

    paths = "/approvals/{id}", "/secrets/{package}/{id}"
    return [Route(path, answer, methods=["GET", "POST"]) for path in paths]
