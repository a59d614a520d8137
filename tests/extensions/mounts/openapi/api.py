"""A FastAPI app on uvicorn, which notes the requests that it gets."""

import gzip
import socket
import sys
import threading
from typing import Annotated

import brotli
import uvicorn
from fastapi import Cookie, Depends, FastAPI, Form, Header, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel

from tests.helpers.processes import wait_for

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ENCODINGS = {
    "gzip": gzip.compress,
    "br": brotli.compress,
    "zstd": zstd.compress,
    "gzip, br": lambda body: brotli.compress(gzip.compress(body)),
    # Some servers name their character set here.
    "UTF-8": bytes,
}
Key = Annotated[str | None, Depends(APIKeyHeader(name="X-Key", auto_error=False))]
Maybe = Annotated[str | None, Header()]


class Line(BaseModel):
    text: str
    lines: list["Line"] = []


class Invoice(BaseModel):
    id: int
    note: str | None = "none"
    lines: list[Line] = []


app = FastAPI(title="Billing", generate_unique_id_function=lambda route: route.name)


@app.get("/invoices", tags=["invoices"])
def invoices(ids: Annotated[list[int], Query()], note: str | None = None) -> list[Invoice]:
    """List some invoices."""
    return [Invoice(id=each, note=note) for each in ids]


@app.put("/invoices/{id}", tags=["invoices"])
def save(id: str, invoice: Invoice):
    return {"path": id, "body": invoice.model_dump(exclude_unset=True)}


@app.get("/users/all", tags=["admin"])
def everyone():
    return ["ann", "bob"]


@app.get("/users/{name}")
def user(name: str):
    return {"name": name}


@app.get("/who")
def who(
    response: Response,
    key: Key,
    x_key: Maybe = None,
    x_user: Maybe = None,
    x_note: Maybe = None,
    authorization: Maybe = None,
    theme: Annotated[str | None, Cookie()] = None,
    session: Annotated[str | None, Cookie()] = None,
):
    response.set_cookie("session", x_user or "nobody")
    return {"user": x_user, "note": x_note, "theme": theme, "session": session}


@app.post("/form")
def form(name: Annotated[str, Form()], tags: Annotated[list[str], Form()]):
    return {"name": name, "tags": tags}


@app.post("/upload")
async def upload(title: Annotated[str, Form()], files: list[UploadFile]):
    return {title: [[f.filename, f.content_type, (await f.read()).hex()] for f in files]}


@app.get("/reply")
def reply(kind: str = "", hex: str = "", status: int = 200, times: int = 1):
    return Response(bytes.fromhex(hex) * times, status, media_type=kind or None)


@app.get("/wrong")
def wrong() -> Invoice:
    return JSONResponse({"id": None})


@app.get("/moved")
def moved(status: int):
    return RedirectResponse("/users/all", status)


@app.get("/busy")
def busy():
    return PlainTextResponse("Slow down.", 429, {"Retry-After": "7"})


def _compressing(send, encoding):
    async def compressed(message):
        if "headers" in message:
            headers = [each for each in message["headers"] if each[0] != b"content-length"]
            await send(message | {"headers": [*headers, (b"content-encoding", encoding.encode())]})
        else:
            await send(message | {"body": ENCODINGS[encoding](message["body"])})

    return compressed


class Api:
    def __init__(self, port=0):
        self.encoding = None
        """Whatever the request accepts."""
        self.requests: list[Request] = []
        """All but the host's probes."""
        listener = socket.create_server(("127.0.0.1", port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(self._app, interface="asgi3", lifespan="off", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        wait_for(lambda: self._server.started)

    async def _app(self, scope, receive, send):
        if scope["method"] != "HEAD":
            self.requests.append(Request(scope))
        await app(scope, receive, _compressing(send, self.encoding) if self.encoding else send)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def config(self, **more):
        grants = {"member": ["api.read", "api.write"], "viewer": ["api.read"]}
        table = {"url": self.url, "openapi": f"{self.url}/openapi.json"}
        return {"servers": {"api": table | {"default-role-grants": grants} | more}}
