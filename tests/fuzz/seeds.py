"""A valid request for each route, method and tool. Mutations start from these."""

from tests.fuzz.target import HEAD
from tests.fuzz.wire import Request
from tests.helpers import a2a, mcp
from tests.helpers.people import query_of, signed_in
from tollbar.doors.a2a.methods import METHODS
from tollbar.doors.mcp.revisions import BATCHING, MODERN, SUPPORTED

MOMENT = "2026-01-02T03:04:05Z"
VALUE = {"list": [1, 2.0, "three"]}
SEARCH = {"pattern": "t.o", "glob": "*.txt", "literal": False, "ignore_case": True, "context": 1}
LINES = {"start_line": 1, "end_line": 2, "start_column": 1}
SKILL = "notes_keeping-notes"
SKILL_URI = "skill://notes/keeping-notes"
ARGUMENTS = {
    "files_list": {"uri": "source://docs/deep", "recursive": True, "offset": 0},
    "files_read": {"uri": "source://docs/a.txt", **LINES},
    "files_search": {"uri": "source://docs", **SEARCH},
    "files_write": {"uri": "source://docs/new/c.txt", "content": "text"},
    "files_delete": {"uri": "source://docs/gone.txt"},
    "notes_add": {"text": "A note.", "tags": ["tag"]},
    "notes_get": {"id": 1},
    "notes_list": {"tag": "tag", "limit": 5, "before": 9},
    "notes_search": {"query": "note", "limit": 5},
    "notes_edit": {"id": 1, "text": "Edited.", "tags": ["tag"]},
    "notes_delete": {"id": 2},
    "probe_echo": {"value": VALUE},
    "probe_gather": {"items": [1]},
    "probe_keep": {"value": VALUE, "key": "key"},
    "probe_guarded": None,
    "probe_linger": None,
    "probe_wait": None,
    "probe_relay": {"value": VALUE},
    "probe_typed": {
        "when": MOMENT,
        "day": "2026-01-02",
        "span": "PT1S",
        "id": "0" * 32,
        "price": "1.5",
        "ratio": 0.5,
        "size": 1,
        "data": "AA==",
        "colour": "red",
        "mode": "a",
        "names": ["n"],
        "table": {"1": 1.5},
        "tree": {"name": "a", "children": [{"name": "b"}]},
    },
    "stub_go": {"value": VALUE},
    "stub_peek": {"value": 1},
    "skills_read": {"name": SKILL, "path": "SKILL.md", "offset": 0},
    "workspace_list": {"path": "deep", "recursive": True, "glob": "*.md", "offset": 0},
    "workspace_read": {"path": "a.txt", **LINES},
    "workspace_search": {"path": ".", **SEARCH},
    "workspace_write": {"path": "new/c.txt", "content": "text"},
    "workspace_edit": {"path": "a.txt", "old_text": "one", "new_text": "one."},
    "workspace_delete": {"path": "gone.txt"},
}
"""`None` leaves out a tool that only waits."""
MCP_PARAMS = [
    ("initialize", {"protocolVersion": mcp.LEGACY, "capabilities": {}}),
    ("ping", {}),
    ("server/discover", {}),
    ("tools/call", {"name": "probe_keep", "arguments": ARGUMENTS["probe_keep"]}),
    ("prompts/get", {"name": "notes_recap", "arguments": {"arguments": "today"}}),
    *(
        ("completion/complete", {"ref": ref, "argument": {"name": "id", "value": ""}})
        for ref in (
            {"type": "ref/prompt", "name": "notes_recap"},
            {"type": "ref/resource", "uri": "notes://note/{id}"},
        )
    ),
    *(
        ("resources/read", {"uri": uri})
        for uri in ("notes://note/1", "ui://notes/board", f"{SKILL_URI}/SKILL.md")
    ),
    ("resources/directory/read", {"uri": SKILL_URI}),
    ("skills/get", {"uri": f"{SKILL_URI}/SKILL.md"}),
    ("resources/subscribe", {"uri": "notes://note/1"}),
    ("resources/unsubscribe", {"uri": "notes://note/1"}),
    ("tasks/get", {"taskId": "first"}),
    ("tasks/update", {"taskId": "first", "inputResponses": {"a": {"action": "decline"}}}),
    ("tasks/cancel", {"taskId": "first"}),
    *(
        (f"{kind}/list", {"cursor": ""})
        for kind in ("tools", "prompts", "resources", "resources/templates", "skills")
    ),
]


def request(line, body=b"", headers=None, /, **query):
    method, path = line.split()
    return Request(method, path.split("/")[1:], query, headers or {}, body)


def over_rest(path, arguments):
    return request(f"POST /v1/{path}", arguments, {"Idempotency-Key": "$TASK"})


def over_mcp(method, params, revision=MODERN):
    message = mcp.message(method, params, revision)
    if revision != MODERN:
        message["headers"]["Mcp-Session-Id"] = f"f.{'0' * 32}"
    return request("POST /mcp/", message["json"], message["headers"])


def over_a2a(method, params, version=a2a.CURRENT):
    message = a2a.message(method, params, version)
    return request("POST /a2a/", message["json"], message["headers"])


def calls(name, arguments):
    """One call at every door that takes calls, each with a task id."""
    params = {"name": name, "arguments": arguments, "_meta": {"tollbar/taskId": "$TASK"}}
    return [
        over_rest(f"tools/{name}", arguments),
        *(over_mcp("tools/call", params, revision) for revision in mcp.GENERATIONS),
        *(
            over_a2a("SendMessage", a2a.sending(name, arguments, "$TASK", version), version)
            for version in a2a.VERSIONS
        ),
    ]


def commit(head, payload):
    objects = [{"name": "plan", "payload": payload}]
    return request("POST /v1/commit", {"observedHead": head, "objects": objects, "message": "m"})


def stock(target):
    """Fill the host, and give the requests of each door."""
    for task in ("first", "second"):
        target.owner.post(
            "/v1/tools/notes_add", json={"text": task}, headers={"Idempotency-Key": task}
        ).raise_for_status()
    return {
        "rest": list(_rest()),
        "tools": [over_rest(f"tools/{name}", each) for name, each in ARGUMENTS.items() if each],
        "admin": list(_admin(target)),
        "episodes": list(_episodes(target)),
        **{f"mcp-{revision}": list(_mcp(revision)) for revision in SUPPORTED},
        **{f"a2a-{version}": list(_a2a(version)) for version in METHODS},
        "pages": list(_pages()),
        "sign-in": list(_sign_in(target)),
    }


def _rest():
    for path in ("health", "session", "catalog", "tools", "skills", "widgets", "prompt"):
        yield request(f"GET /v1/{path}")
    for path in ("openapi.json", "widgets/notes_board", f"skills/{SKILL}"):
        yield request(f"GET /v1/{path}")
    yield request(f"GET /v1/skills/{SKILL}/SKILL.md")
    yield request("GET /v1/search", query="add a note", limit=5)
    yield request("POST /v1/sessions", {"grants": ["notes.read=*:5", "*=a:3/day"], "ttl": 60})
    yield over_rest("workflows/notes_jot", {"text": "A note."})
    yield over_rest("workflows/probe_pass-on", {"value": VALUE})
    yield request("GET /packages/notes/recent", limit=5)
    yield request("POST /packages/probe/items/1/0.5/a/b", VALUE, tags="tag")
    yield request("POST /packages/probe/form", b"a=b", {"Cookie": "a=b"}, when=MOMENT)


def _admin(target):
    admin = target.admin
    for name in ("kept", "gone"):
        admin.members.add(name, role="member")
        admin.roles.create(name, priority=50)
    credential = admin.sessions.mint(user="kept", episode="other", grants=["*=*:5"]).credential_id
    for path in ("members", "assignable-roles", "invitations", "roles", "agents", "packages"):
        yield request(f"GET /v1/admin/{path}")
    yield request("GET /v1/admin/features")
    yield request("GET /v1/admin/sessions", episode="work", user="owner", live=True, limit=5)
    yield request("GET /v1/admin/removals/kept")
    yield request("GET /v1/admin/allowances")
    yield request("POST /v1/admin/allowances", {"user": "kept", "grants": ["*=*:5/hour"]})
    yield request("POST /v1/admin/allowances/unset", {"role": "kept", "grants": []})
    yield request("PATCH /v1/admin/members/kept", {"role": "viewer"})
    yield request("PATCH /v1/admin/member-features/kept", {"grant": ["notes.write"], "ttl": 60})
    yield request("POST /v1/admin/agents", {"role": "viewer", "name": "b$TASK"})
    yield request("POST /v1/admin/invitations", {"user": "u$TASK", "role": "member"})
    yield request("POST /v1/admin/roles", {"name": "r$TASK", "priority": 40})
    change = {"grant": ["notes.read"], "revoke": ["notes.write"], "priority": 41}
    yield request("PATCH /v1/admin/roles/kept", change)
    yield request("POST /v1/admin/agents", {"teamMember": "notes_scribe", "name": "a$TASK"})
    change = {"enabled": True, "scope": "project", "override": "notes.read"}
    yield request("PATCH /v1/admin/packages/spare", change)
    for name in ("kept", "gone"):
        agent = {"teamMember": "notes_scribe", "name": name}
        target.owner.post("/v1/admin/agents", json=agent).raise_for_status()
    for whom in ({"user": "kept"}, {"agent": "kept"}, {"credential": credential}):
        yield request("GET /v1/admin/explain", surface="tool:notes_add", **whom)
    target.send(request("POST /v1/admin/invitations", {"user": "guest", "role": "viewer"}))
    for path in ("members/gone", "roles/gone", "agents/gone", "invitations/guest"):
        yield request(f"DELETE /v1/admin/{path}")
    yield request(f"DELETE /v1/admin/sessions/{credential}")
    yield request("GET /v1/admin/audit", limit=2, cursor=_next(target, "admin/audit"))


def _episodes(target):
    head = target.send(commit(None, VALUE)).json()["head"]
    ref = target.owner.get(f"/v1/worlds/{head}").json()["objects"]["plan"]
    period = {"since": MOMENT, "until": "2126-01-02T03:04:05Z"}
    who = {"episode": "work", "user": "owner", "surface": "notes_add", "status": "completed"}
    yield request("GET /v1/receipts", limit=5, cursor=_next(target, "receipts"), **who, **period)
    yield request("GET /v1/receipts", agent="kept", door="rest")
    yield request("GET /v1/receipts/a2a:work:first")
    yield request("GET /v1/usage", by="tool,day", **period)
    yield request("GET /v1/usage/unused", **period)
    yield request("GET /v1/export/receipts", format="csv", **period)
    yield request("GET /v1/admin/export/audit", format="jsonl", **period)
    yield request("GET /v1/episodes", search="o", limit=5, cursor=_next(target, "episodes"))
    yield request("GET /v1/episodes/work")
    yield request("GET /v1/episodes/work/spend", buckets=7, **period)
    yield request("GET /v1/episodes/work/spend", since=MOMENT)
    yield request("GET /v1/episodes/work/spend", until=period["until"])
    yield request("GET /v1/episodes/work/verify", head=head)
    yield commit(HEAD, VALUE)
    yield request("GET /v1/head", episode="work")
    yield request("GET /v1/log", episode="work", start=0, limit=5, reverse=True)
    yield request("GET /v1/log/0", episode="work")
    yield request(f"GET /v1/worlds/{head}", episode="work", after="a")
    yield request(f"GET /v1/objects/{ref}", episode="work")


def _next(target, path):
    return target.owner.get(f"/v1/{path}", params={"limit": 1}).json()["next"]


def _mcp(revision):
    older = ("initialize", "ping", "resources/subscribe", "resources/unsubscribe")
    absent = older if revision == MODERN else ("server/discover", "tasks/")
    trace = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "a=b"}
    meta = {"tollbar/taskId": "$TASK", "progressToken": 1, **trace}
    for method, params in MCP_PARAMS:
        if method == "tools/call":
            yield over_mcp(method, {**params, "_meta": meta}, revision)
        if not method.startswith(absent):
            yield over_mcp(method, params, revision)
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    yield request("POST /mcp", notice, {"MCP-Protocol-Version": revision})
    inner = {"name": "probe_echo", "arguments": {"value": VALUE}}
    for name, arguments in (("search", {"query": "note", "limit": 2}), ("call", inner)):
        plain = over_mcp("tools/call", {"name": f"tools_{name}", "arguments": arguments}, revision)
        yield request(
            "POST /mcp", plain.body, plain.headers, tools="search", packages="probe,notes"
        )
    if revision == BATCHING:
        yield request("POST /mcp", [over_mcp(*MCP_PARAMS[3], revision).body, notice])


def _a2a(version):
    send = a2a.sending("probe_keep", ARGUMENTS["probe_keep"], "$TASK", version, contextId="c")
    for at_once in (False, True):
        options = {"historyLength": 1, "returnImmediately": at_once, "blocking": not at_once}
        yield over_a2a("SendMessage", send | {"configuration": options}, version)
    listing = {"contextId": "work", "status": "TASK_STATE_COMPLETED", "pageSize": 2}
    listing |= {"pageToken": "", "statusTimestampAfter": MOMENT, "includeArtifacts": True}
    for method in METHODS[version]:
        if method in ("SendStreamingMessage", "message/stream"):
            yield over_a2a(method, send, version)
        elif method not in ("SendMessage", "message/send"):
            params = listing if method == "ListTasks" else {"id": "first", "historyLength": 1}
            yield over_a2a(method, params, version)


def _sign_in(target):
    browser = signed_in(target, "owner")
    app, other, workbench = browser.connect(), browser.connect(), browser.workbench()
    # The cookie is named after the port.
    keys = {"Tollbar-Browser": browser.secret, "Host": target.url.removeprefix("http://")}
    keys["Cookie"] = "=".join(next(iter(browser.http.cookies.items())))
    attended = {"Authorization": workbench.headers["Authorization"]}
    for name in ("oauth-protected-resource/mcp", "oauth-authorization-server"):
        yield request(f"GET /.well-known/{name}")
    yield request("GET /.well-known/openid-configuration")
    yield request("POST /auth/register", {"client_name": "App", "redirect_uris": [app.redirect]})
    yield request("GET /auth/authorize", **query_of(f"?{app.query()}"))
    link = target.admin.members.link("owner").partition("#")[2]
    yield request("POST /auth/peek", {"link": link}, keys)
    yield request("POST /auth/session", {"project": "default"}, keys)
    for name in ("describe", "allow"):
        yield request(f"POST /auth/{name}", {"query": app.query(), "without": ["notes"]}, keys)
    form = f"grant_type=refresh_token&client_id={app.id}&refresh_token="
    yield request("POST /auth/token", (form + app.tokens["refresh_token"]).encode())
    yield request("POST /auth/revoke", f"token={app.tokens['access_token']}".encode())
    yield request("GET /v1/access", b"", attended, user="owner")
    terms = {"name": "Script", "ttl": 60, "grants": ["notes.read=*:5/hour"]}
    yield request("POST /v1/access/tokens", terms, attended)
    yield request("POST /v1/access/links", b"", attended)
    yield request("POST /v1/admin/links", {"user": "kept"}, attended)
    yield from _rules(target, attended)
    yield from _waiting(target, attended)
    id = other.api.get("/v1/session").json()["credentialId"]
    yield request(f"DELETE /v1/access/sessions/{id}", b"", attended)


def _rules(target, attended):
    when = "args.id > 10 && !within(tool, '/srv')"
    rule = {"tools": ["notes_delete"], "when": when, "after": ["notes_*"], "forSeconds": 60}
    rule |= {"approval": "notes.approve", "selfApproval": False, "message": "Ask first."}
    for name in ("kept", "gone"):
        target.send(request("POST /v1/admin/rules", {"name": name, **rule}, attended))
    yield request("POST /v1/admin/rules", {"name": "r$TASK", **rule}, attended)
    yield request("GET /v1/admin/rules")
    tried = {"name": "tried", **rule, "since": "2020-01-01T00:00:00Z", "limit": 5}
    yield request("POST /v1/admin/dry-runs", tried)
    question = {"surface": "notes_delete", "user": "kept", "arguments": '{"id": 11}'}
    yield request("GET /v1/admin/explain", **question)
    yield request("DELETE /v1/admin/rules/gone", b"", attended)


def _waiting(target, attended):
    first, second = (
        target.owner.post("/v1/tools/probe_guarded", json={"value": n}).json()["error"][
            "approvalId"
        ]
        for n in (VALUE, 2)
    )
    yield request("GET /v1/approvals", b"", attended)
    yield request(f"GET /v1/approvals/{first}", b"", attended)
    yield request(f"POST /v1/approvals/{first}/approve", b"", attended)
    yield request(f"POST /v1/approvals/{first}/withdraw", b"", attended)
    yield request(f"POST /v1/approvals/{second}/deny", {"reason": "No."}, attended)
    yield request(f"GET /v1/approvals/{second}", wait=1)
    yield request("GET /v1/approvals", b"", attended, decided="true", limit=5, before=second)
    at_once = {"configuration": {"returnImmediately": True}}
    a2a.rpc(target.owner, "SendMessage", a2a.sending("probe_wait", {}, "waiting") | at_once)
    yield request("GET /v1/tasks/first")
    yield request("POST /v1/questions/closed", {"action": "decline"})
    yield request("POST /v1/cancel", {"invocationId": "a2a:work:waiting"})
    yield request("GET /v1/access/secrets", b"", attended)
    yield request("POST /v1/access/secrets/probe/key", {"value": "long enough"}, attended)
    yield request("DELETE /v1/access/secrets/probe/key", b"", attended)
    yield request("GET /workbench/callback/stub/0", code="a", state="b")
    yield request("POST /v1/access/servers/stub/start", b"", attended)
    yield request("POST /v1/access/servers/stub/finish", {"url": "http://localhost/?a=b"}, attended)
    yield request("GET /v1/admin/servers")
    yield request("POST /v1/admin/servers/stub/check", b"")
    digest = target.owner.get("/v1/admin/servers").json()[0]["digest"]
    yield request("POST /v1/admin/servers/stub/accept", {"digest": digest}, attended)


def _pages():
    for path in ("", "/", "/app.js", "/widgets/sandbox.html", "/sign-in.json"):
        yield request(f"GET /workbench{path}", b"", {"If-None-Match": '"0"'})
    for name in ("agent", "agent-card"):
        yield request(f"GET /.well-known/{name}.json", b"", {"A2A-Version": "1.0"})
    yield request(
        "POST /a2a", a2a.message("GetTask", {"id": "first"})["json"], **{"A2A-Version": 1.0}
    )
