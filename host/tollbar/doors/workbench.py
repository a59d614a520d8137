"""The workbench door: static files that hold no data, so they are open to all."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from tollbar.doors.http import json_response
from tollbar.doors.services import Services
from tollbar.errors import NotFound

STATIC = Path(__file__).parents[1] / "workbench"
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; media-src data:; frame-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
SANDBOX_POLICY = (
    "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; font-src data:; media-src data: blob:; "
    "frame-src 'none'; form-action 'none'; frame-ancestors 'self'"
)
"""A widget inherits it as this page's `srcdoc` frame, and `frame-src` stops it navigating away."""


class File(NamedTuple):
    body: bytes
    media_type: str
    headers: Mapping[str, str]


class Workbench:
    @cached_property
    def _files(self) -> Mapping[str, File]:
        """By what follows `/workbench`. A request's path never reaches the file system."""
        files = {
            f"/{path.relative_to(STATIC).as_posix()}": _file(path, path.read_bytes())
            for path in STATIC.rglob("*")
            if path.suffix in MEDIA_TYPES and path.name != "auth.html"
        }
        # Links are relative, so the page needs no redirect and no knowledge of its prefix.
        page = files["/"] = files.pop("/index.html")
        files[""] = _file(STATIC / "index.html", page.body.replace(b'="./', b'="./workbench/'))
        return files

    async def page(self, request: Request) -> Response:
        return _reply(request, self._files[""])

    async def file(self, request: Request) -> Response:
        if file := self._files.get(f"/{request.path_params['path']}"):
            return _reply(request, file)
        raise NotFound("The workbench has no such file: open /workbench.")


def _file(path: Path, body: bytes) -> File:
    policy = SANDBOX_POLICY if path.name == "sandbox.html" else PAGE_POLICY
    headers = {
        "Cache-Control": "no-cache",
        "Content-Security-Policy": policy,
        "ETag": f'"{hashlib.sha256(policy.encode() + body).hexdigest()[:32]}"',
        "Referrer-Policy": "same-origin",
    }
    return File(body, MEDIA_TYPES[path.suffix], headers)


def _reply(request: Request, file: File) -> Response:
    if file.headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=file.headers)
    return Response(file.body, headers=file.headers, media_type=file.media_type)


def sign_in_page(status: int) -> Response:
    """The one page behind a link, a consent and the provider's answer. It lies in `/auth/`."""
    body = (STATIC / "auth.html").read_bytes()
    headers = {
        "Content-Security-Policy": PAGE_POLICY,
        "X-Frame-Options": "DENY",
        "Referrer-Policy": "same-origin",
    }
    return Response(body, status, headers, "text/html")


def routes(services: Services) -> list[BaseRoute]:
    workbench = Workbench()

    async def way_in(request: Request) -> Response:
        return json_response({"way": services.settings.way_in})

    async def from_server(request: Request) -> Response:
        """A mounted server's answer to a sign-in. Only the page knows whose session this is."""
        base, names = services.address.base_url(request.scope), request.path_params
        server, issuer = (quote(names[name], safe="") for name in ("server", "issuer"))
        here = f"{base}/workbench/callback/{server}/{issuer}?{request.url.query}"
        page = f"{base}/workbench#/access/{server}?{urlencode({'callback': here})}"
        return Response(status_code=303, headers={"Location": page})

    return [
        Route("/workbench", workbench.page),
        Route("/workbench/sign-in.json", way_in),
        Route("/workbench/callback/{server}/{issuer}", from_server),
        Route("/workbench/{path:path}", workbench.file),
    ]
