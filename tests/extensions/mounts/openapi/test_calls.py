"""Against a real FastAPI app."""

import asyncio
import json
import subprocess
import tomllib
from urllib.parse import urlencode

import httpx2
import pytest
import yaml
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.extensions.mounts.oauth_server import OAuthServer
from tests.extensions.mounts.openapi.api import ENCODINGS, Api, app
from tests.helpers import mcp
from tests.helpers.people import query_of, signed_in
from tests.helpers.processes import TOLLBAR, wait_for
from tests.helpers.servers import accept
from tests.helpers.shop import call, error_of, spend_of


def agent_of(running, role="member", **options):
    agent = running.acting_as(role, **options)
    wait_for(lambda: "api_user" in mcp.tool_names(agent), 20)
    return agent


def result(agent, tool, /, **arguments):
    return call(agent, f"api_{tool}", **arguments).raise_for_status().json()["result"]


@pytest.fixture
def agent(start, api):
    return agent_of(start(config=api.config()))


@pytest.fixture
def tollbar(tmp_path):
    def run(*words, status=0):
        done = subprocess.run([*TOLLBAR, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_add_puts_an_api_behind_the_gate_and_a_viewer_only_reads(tollbar, api, start, tmp_path):
    (config := tmp_path / "tollbar.toml").touch()
    document = app.openapi() | {"servers": [{"url": "http://127.0.0.1:21599/v1"}]}
    (tmp_path / "openapi.yaml").write_text(yaml.safe_dump(document))
    (tmp_path / "old.json").write_text('{"swagger": "2.0"}')
    add = ("server", "add", "api", "--url", api.url, "--role", "member", "--role", "viewer")
    assert "swagger2openapi" in tollbar(*add, "--openapi", "old.json", status=1)
    assert "api_save" in tollbar(*add, "--openapi", "openapi.yaml", "--exclude", "admin")
    table = tomllib.loads(config.read_text())["servers"]["api"]
    assert (table["openapi"], table["exclude"]) == ("openapi.yaml", ["admin"])
    running = start(config=config)
    member, viewer = agent_of(running), agent_of(running, "viewer")
    writing = set(mcp.tool_names(member)) - set(mcp.tool_names(viewer))
    assert {n for n in writing if n.startswith("api_")} == {"api_save", "api_form", "api_upload"}
    assert result(viewer, "user", name="ann") == {"name": "ann"}
    assert call(member, "api_everyone").status_code == 404


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_takes_every_tool_and_result(agent, mode):
    async def use():
        async with httpx2.AsyncClient(
            headers={"Authorization": agent.headers["Authorization"]}
        ) as http:
            transport = streamable_http_client(str(agent.base_url.join("/mcp")), http_client=http)
            async with Client(transport, mode=mode) as client:
                calls = {"invoices": {"ids": [1]}, "everyone": {}, "wrong": {}}
                listed = (await client.list_tools()).tools
                return listed, [await client.call_tool(f"api_{n}", a) for n, a in calls.items()]

    listed, (typed, untyped, wrong) = asyncio.run(use())
    assert "List some invoices." in next(t for t in listed if t.name == "api_invoices").description
    assert "x-request" not in json.dumps(mcp.rpc(agent, "tools/list"))
    invoices = [{"id": 1, "note": None, "lines": []}]
    assert typed.structured_content in (invoices, {"result": invoices})
    assert (untyped.is_error, json.loads(untyped.content[0].text)) == (False, ["ann", "bob"])
    assert json.loads(wrong.content[0].text) == {"id": None}


def test_parameters_and_every_kind_of_body_arrive(agent):
    odd = "a b&c=d?e#f%é+"
    assert [(i["id"], i["note"]) for i in result(agent, "invoices", ids=[1, 2], note=odd)] == [
        (1, odd),
        (2, odd),
    ]
    fields = {"note": None, "lines": [{"text": "a", "lines": [{"text": "b"}]}]}
    saved = result(agent, "save", id=odd, body_id=7, **fields)
    assert saved == {"path": odd, "body": {"id": 7, **fields}}
    assert result(agent, "form", name=odd, tags=["x", "y"]) == {"name": odd, "tags": ["x", "y"]}
    files = [{"name": "a.txt", "text": "é"}, {"name": "b", "base64": "AP8="}]
    assert result(agent, "upload", title=odd, files=files) == {
        odd: [["a.txt", "text/plain", "c3a9"], ["b", "application/octet-stream", "00ff"]]
    }


def test_an_argument_that_would_be_more_than_a_value_is_refused_at_no_cost(agent, api):
    api.requests.clear()
    names = ("..", "", "../invoices", "%2e%2e", "all", "all\n")
    calls = [("user", {"name": name}) for name in names]
    calls += [("who", {"x-note": "a\r\nX-Key: k"}), ("who", {"x-key": "k"}), ("who", {"typo": 1})]
    for tool, arguments in calls:
        assert error_of(call(agent, f"api_{tool}", **arguments))[1] == "InvalidArguments"
    assert (api.requests, spend_of(agent)) == ([], [0])


def test_replies_come_back_by_their_kind(agent):
    def reply(kind, data=b"", **more):
        return mcp.call(agent, "api_reply", {"kind": kind, "hex": data.hex(), **more})

    assert reply("application/x+json", b'{"a":1}')["structuredContent"] == {"a": 1}
    for kind, data, text in (
        ("text/csv; charset=latin-1", b"\xe9", "é"),
        ("application/json", b"{cut", "{cut"),
        ("application/json", b"null", "null"),
        ("text/event-stream", b"data: 1", "data: 1"),
        ("", b"", "HTTP 200 OK"),
    ):
        assert reply(kind, data)["content"] == [{"type": "text", "text": text}]
    assert reply("image/png", b"\x89")["content"][0]["data"] == "iQ=="
    assert reply("application/pdf", b"\x89")["content"][0]["resource"]["blob"] == "iQ=="
    failed = reply("text/plain", b"No. ", status=500, times=50_000)
    [text] = (block["text"] for block in failed["content"])
    assert (failed["isError"], "HTTP 500" in text, "No. " in text) == (True, True, True)
    assert len(text) < 5000


@pytest.mark.parametrize("kind", ["text/plain", "text/event-stream"])
@pytest.mark.parametrize("encoding", [None, "gzip", "br", "zstd"])
def test_a_reply_far_over_the_limit_is_given_up(start, api, kind, encoding):
    agent = agent_of(start(config=api.config() | {"limits": {"result-bytes": 10_000}}))
    api.encoding = encoding
    refusal = call(agent, "api_reply", kind=kind, hex="61", times=50_000)
    assert "far over result-bytes" in refusal.json()["error"]["message"]


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(agent, api, status):
    message = call(agent, "api_moved", status=status).json()["error"]["message"]
    assert (f"HTTP {status}" in message, api.requests[-1].url.path) == (True, "/moved")


def test_what_the_api_refused_or_never_got_costs_nothing(start, api):
    running = start(config=api.config())
    agent, owner = agent_of(running), signed_in(running, "owner").workbench()
    busy = call(agent, "api_busy")
    assert (busy.status_code, busy.headers["Retry-After"]) == (429, "7")
    assert "Slow down." in busy.json()["error"]["message"]
    api.stop()
    assert (error_of(call(agent, "api_everyone"))[1], spend_of(agent)) == ("Unavailable", [0])
    wait_for(lambda: "down" in owner.get("/v1/admin/servers").json()[0].values())
    again = Api(api.port)
    try:
        wait_for(lambda: call(agent, "api_everyone").is_success)
    finally:
        again.stop()


def test_headers_are_the_operators_and_no_cookie_is_kept(start, api, monkeypatch):
    monkeypatch.setenv("KEY", "open-sesame")
    headers = {"X-Key": {"env": "KEY"}, "X-User": {"caller": "user"}}
    fixed = {"who": {"arguments": {"theme": "dark"}}}
    running = start(config=api.config(headers=headers, tools=fixed))
    for user in ("ann", "ann", "bob"):
        seen = result(agent_of(running, user=user), "who", **{"x-note": "open-sesame"})
        assert seen == {"user": user, "note": "[secret]", "theme": "dark", "session": None}
    assert {request.headers["X-Key"] for request in api.requests} == {"open-sesame"}


def test_each_member_calls_with_their_own_secret_and_under_the_rules(start, api, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "k" * 32)
    running = start(config=api.config(headers={"X-Key": {"member-secret": "key"}}))
    agents = {}
    for user in ("ann", "bob"):
        agents[user] = running.acting_as("member", user=user)
        running.admin.secrets.set("api", "key", f"key-of-{user}", user=user)
        wait_for(lambda: "api_user" in mcp.tool_names(agents["ann"]), 20)
    accept(running)
    running.admin.rules.add("root", tools=["api_user"], when="args.name == 'root'", requires="root")
    for user, agent in agents.items():
        assert result(agent, "user", name=user) == {"name": user}
        assert call(agent, "api_user", name="root").status_code == 403
    sent = {r.url.path: r.headers["X-Key"] for r in api.requests if "users" in r.url.path}
    assert sent == {"/users/ann": "key-of-ann", "/users/bob": "key-of-bob"}


def test_a_document_elsewhere_is_fetched_without_credentials(start, api):
    other = Api()
    try:
        table = api.config(openapi=f"{other.url}/openapi.json", headers={"X-Key": "k"})
        assert result(agent_of(start(config=table)), "everyone") == ["ann", "bob"]
    finally:
        other.stop()
    assert [(r.url.path, "X-Key" in r.headers) for r in other.requests] == [
        ("/openapi.json", False)
    ]


def test_a_service_accounts_token_goes_with_each_call(start, api, monkeypatch):
    monkeypatch.setenv("WORD", "open-sesame")
    with OAuthServer() as provider:
        account = {"client-id": "host", "client-secret": {"env": "WORD"}, "issuer": provider.url}
        config = api.config(oauth="client-credentials", **account)
        result(agent_of(start(config=config)), "everyone")
        provider.shutdown()
    assert api.requests[-1].headers["Authorization"].removeprefix("Bearer ") in provider.grants


def test_each_member_signs_in_and_calls_with_their_own_token(start, api, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "k" * 32)
    with OAuthServer() as provider:
        account = {"oauth": True, "client-id": "host", "issuer": provider.url, "scopes": ["read"]}
        running = start(config=api.config(**account))
        person = signed_in(running, user="ann").workbench()
        asked = query_of(person.post("/v1/access/servers/api/start").json()["next"])
        answer = urlencode({"code": provider.grant("read"), "state": asked["state"]})
        body = {"url": f"{asked['redirect_uri']}?{answer}"}
        person.post("/v1/access/servers/api/finish", json=body).raise_for_status()
        assert result(agent_of(running, user="ann"), "everyone") == ["ann", "bob"]
        provider.shutdown()
    assert api.requests[-1].headers["Authorization"].removeprefix("Bearer ") in provider.grants


def test_a_tool_that_now_leads_elsewhere_waits_for_acceptance(tollbar, start, api, db, tmp_path):
    def write(path):
        paths = {path: {"get": {"operationId": "user"}}}
        (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))

    write("/users/ann")
    (config := tmp_path / "tollbar.toml").write_text(
        f'[servers.api]\nurl = "{api.url}"\nopenapi = "api.json"\n'
    )
    agent = agent_of(start(config=config), "owner")
    assert result(agent, "user") == {"name": "ann"}
    write("/users/all")
    assert '"path": "/users/all"' in tollbar("server", "diff", "api", "--db", db)
    assert call(agent, "api_user").status_code == 404
    tollbar("server", "accept", "api", "--db", db)
    assert result(agent, "user") == ["ann", "bob"]


def test_add_names_what_is_left_out_once(tollbar, api, tmp_path):
    paths = {"/a": {"get": {}, "trace": {}}}
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    tollbar("init")
    said = tollbar("server", "add", "api", "--url", api.url, "--openapi", "api.json")
    assert said.count("TRACE /a cannot be served") == 1


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_api_that_always_compresses_is_understood(start, api, encoding):
    api.encoding = encoding
    agent = agent_of(start(config=api.config()))
    assert result(agent, "everyone") == ["ann", "bob"]
    events = mcp.call(agent, "api_reply", {"kind": "text/event-stream", "hex": b"data: 1".hex()})
    assert events["content"] == [{"type": "text", "text": "data: 1"}]


def test_an_operators_content_type_is_only_for_json(start, api):
    agent = agent_of(start(config=api.config(headers={"Content-Type": "application/x+json"})))
    files = [{"name": "a.txt", "text": "a"}]
    assert result(agent, "upload", title="t", files=files) == {"t": [["a.txt", "text/plain", "61"]]}
    assert result(agent, "form", name="n", tags=["x"]) == {"name": "n", "tags": ["x"]}
    result(agent, "save", id="1", body_id=1)
    assert api.requests[-1].headers["Content-Type"] == "application/x+json"
