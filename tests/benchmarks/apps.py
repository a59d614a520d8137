"""The servers besides `tollbar serve`: `python apps.py NAME PORT PACKAGES TOKEN`.

`python apps.py stdio` is the server behind the gateways.

The peers check a token in memory, hide the odd tools, and record nothing.
"""

import asyncio
import gc
import json
import os
import socket
import sys
from importlib import import_module
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec
import uvicorn
import uvloop


def functions(packages):
    """Each tool's name, its function, and the scope that it needs."""
    for package in range(packages):
        for name, function in vars(import_module(f"plain.p{package}")).items():
            if name.startswith("t"):
                yield f"p{package}_{name}", function, "write" if int(name[1:]) % 2 else "read"


def fastmcp(packages, token):
    from fastmcp import FastMCP
    from fastmcp.server.auth import require_scopes
    from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

    auth = StaticTokenVerifier({token: {"client_id": "viewer", "scopes": ["read"]}})
    # No schema here has a reference, and looking for them slows each listing.
    server = FastMCP("peer", auth=auth, dereference_schemas=False)
    for name, function, scope in functions(packages):
        server.tool(function, name=name, auth=require_scopes(scope))
    return server.http_app(json_response=True, stateless_http=True)


async def proxy(token, serve):
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy
    from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

    auth = StaticTokenVerifier({token: {"client_id": "viewer", "scopes": ["read"]}})
    # A client that is connected already is kept for every request.
    async with Client(StdioTransport(sys.executable, ["-P", __file__, "stdio"])) as client:
        server = create_proxy(client, auth=auth, dereference_schemas=False)
        await serve(server.http_app(json_response=True, stateless_http=True))


def upstream():
    from mcp.server import MCPServer

    server = MCPServer("upstream", log_level="WARNING")

    @server.tool()
    async def up_echo(text: str, times: int = 1) -> str:
        """Repeat a text."""
        return text * times

    return server


def far(packages, token):
    app = upstream().streamable_http_app(json_response=True, stateless_http=True)

    async def at_any_path(scope, receive, send):
        await app(scope | {"path": "/mcp"}, receive, send)

    return at_any_path


def sdk(packages, token):
    from mcp.server import MCPServer
    from mcp.server._otel import OpenTelemetryMiddleware
    from mcp.server.auth.middleware.auth_context import get_access_token
    from mcp.server.auth.provider import AccessToken
    from mcp.server.auth.settings import AuthSettings
    from mcp.server.mcpserver.exceptions import ToolError

    known = {token: AccessToken(token=token, client_id="viewer", scopes=["read"])}
    needs, described = {}, []

    class Verifier:
        async def verify_token(self, token):
            return known.get(token)

    class Server(MCPServer):
        """The SDK has no access rule for a tool, so this is the cheapest that would do."""

        async def list_tools(self):
            described[:] = described or await super().list_tools()
            scopes = get_access_token().scopes
            return [tool for tool in described if needs[tool.name] in scopes]

        async def call_tool(self, name, arguments, context=None):
            if needs.get(name) not in get_access_token().scopes:
                raise ToolError(f"Unknown tool: {name}")
            return await super().call_tool(name, arguments, context)

    auth = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
    server = Server("peer", token_verifier=Verifier(), auth=auth, log_level="WARNING")
    chain = server._lowlevel_server.middleware
    chain[:] = [each for each in chain if not isinstance(each, OpenTelemetryMiddleware)]
    for name, function, scope in functions(packages):
        server.add_tool(function, name=name)
        needs[name] = scope
    return server.streamable_http_app(json_response=True, stateless_http=True)


def api(packages, token):
    """Answers any operation with its `text`, at the least cost, as it shares the cores."""

    async def app(scope, receive, send):
        if scope["type"] == "http":
            text = dict(parse_qsl(scope["query_string"].decode())).get("text")
            body = json.dumps({"result": text}).encode()
            headers = {b"content-type": b"application/json", b"content-length": b"%d" % len(body)}
            await send({"type": "http.response.start", "status": 200, "headers": headers.items()})
            await send({"type": "http.response.body", "body": body})

    return app


async def echo(scope, receive, send):
    """Answers a call with no check and no record, so that its cost is its server's."""
    if scope["type"] == "http":
        call = msgspec.json.decode((await receive())["body"])
        text = call["params"]["arguments"]["text"]
        result = {"content": [{"text": text}], "structuredContent": {"result": text}}
        body = msgspec.json.encode({"id": call["id"], "result": result})
        headers = {b"content-type": b"application/json", b"content-length": b"%d" % len(body)}
        await send({"type": "http.response.start", "status": 200, "headers": headers.items()})
        await send({"type": "http.response.body", "body": body})


async def echo_on_hypercorn(port):
    """As `tollbar serve` runs hypercorn."""
    from tollbar.serve.server import HttpServer
    from tollbar.settings import Limits

    async with HttpServer(echo, Limits()) as server:
        await server.accept(socket.create_server(("127.0.0.1", port)))
        gc.freeze()
        await asyncio.Event().wait()


def bridge(port, token):
    """For the API on that port, whose document is in the working folder."""
    import httpx2
    from fastmcp import FastMCP
    from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

    auth = StaticTokenVerifier({token: {"client_id": "viewer", "scopes": ["read"]}})
    client = httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False)
    document = json.loads(Path("openapi.json").read_text())
    server = FastMCP.from_openapi(document, client, auth=auth, dereference_schemas=False)
    return server.http_app(json_response=True, stateless_http=True)


def tollbar(packages, token):
    from tollbar import Host

    return Host(os.environ["TOLLBAR_DB"]).app


class Frozen(uvicorn.Server):
    async def startup(self, sockets=None):
        await super().startup(sockets)
        gc.freeze()


def main(name, port, packages, token):
    os.environ.update(
        FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_TELEMETRY_MODE="off", FASTMCP_LOG_LEVEL="WARNING"
    )
    quiet = {"access_log": False, "log_level": "warning", "server_header": False}
    fast = {"loop": "uvloop", "http": "httptools", "ws": "none", "proxy_headers": False}

    def server(app):
        # Idle connections last as long as behind nginx.
        place = {"host": "127.0.0.1", "port": int(port), "timeout_keep_alive": 75}
        return Frozen(uvicorn.Config(app, **place, **quiet, **fast))

    if name == "proxy":
        return uvloop.run(proxy(token, lambda app: server(app).serve()))
    if name == "hypercorn":
        return uvloop.run(echo_on_hypercorn(int(port)))
    if name == "uvicorn":
        return server(echo).run()
    makers = {each.__name__: each for each in (api, bridge, far, fastmcp, sdk, tollbar)}
    return server(makers[name](int(packages), token)).run()


if __name__ == "__main__":
    upstream().run() if sys.argv[1] == "stdio" else main(*sys.argv[1:])
