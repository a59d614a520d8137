import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import tollbar_github
from tollbar.errors import BudgetExhausted, InternalError, NotFound, SetupError, ToolError

SECRET = "not-a-real-token"
SUMMARY = {"number": 7, "title": "It crashes", "state": "open", "html_url": "https://example.com/7"}


class Api(BaseHTTPRequestHandler):
    """Answers from `server.replies`, and notes each request and the connection that it came on."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, body))
        self.server.connections.add(self.client_address)
        status, reply = self.server.replies.get(self.path.partition("?")[0], (404, {}))
        if self.headers["Authorization"] != f"Bearer {SECRET}":
            status, reply = 401, {}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.requests, server.connections = [], set()
        server.replies = {
            "/repos/o/r/issues": (200, [SUMMARY | {"body": "Long.", "locked": False}]),
            "/repos/o/r/issues/7": (200, SUMMARY | {"body": "Long."}),
            "/repos/o/r/issues/7/comments": (201, {"html_url": "https://example.com/7#1"}),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def config(api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url = f"http://127.0.0.1:{api.server_port}"
    return {"repository": "o/r", "token": {"env": "GITHUB_TOKEN"}, "url": url}


@pytest.fixture
def host(tollbar_host, config):
    return tollbar_host(tollbar_github, config=config)


def test_callers_share_one_connection_and_get_only_the_useful_fields(host, api):
    assert host.acting_as("viewer").call("github_issues", state="all") == [SUMMARY]
    assert host.acting_as("member").call("github_issue", number=7)["body"] == "Long."
    assert api.requests[0] == ("GET", "/repos/o/r/issues?state=all&page=1", b"")
    assert len(api.connections) == 1


def test_only_a_manager_comments_and_only_within_the_budget(host, api):
    with pytest.raises(NotFound):
        host.acting_as("member").call("github_comment", number=7, text="Mine.")
    manager = host.acting_as("manager", "github.comment=*:5")
    manager.call("github_comment", number=7, text="Fixed.")
    with pytest.raises(BudgetExhausted):
        manager.call("github_comment", number=7, text="Again.")
    assert [json.loads(body) for _, _, body in api.requests] == [{"body": "Fixed."}]


@pytest.mark.parametrize(
    ("status", "error", "words"),
    [
        (404, ToolError, "has no o/r/issues/7"),
        (429, ToolError, "rate limit"),
        (401, ToolError, "ask the operator"),
        (500, InternalError, "The host's log has the cause"),
    ],
)
def test_a_failure_says_what_the_caller_can_do(host, api, status, error, words):
    api.replies["/repos/o/r/issues/7"] = status, {}
    with pytest.raises(error, match=words):
        host.acting_as("member").call("github_issue", number=7)


def test_the_token_does_not_reach_a_caller_even_if_the_api_repeats_it(host, api):
    api.replies["/repos/o/r/issues/7"] = 200, SUMMARY | {"body": f"Use {SECRET}."}
    assert host.acting_as("member").call("github_issue", number=7)["body"] == "Use [secret]."


def test_without_its_token_the_package_does_not_load(tollbar_host, config, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(SetupError, match="GITHUB_TOKEN is not set"):
        tollbar_host(tollbar_github, config=config)


def test_a_comment_that_times_out_is_not_to_be_repeated_blindly(tollbar_host, config):
    def stall(request):
        raise httpx.ReadTimeout("", request=request)

    client = httpx.AsyncClient(base_url=config["url"], transport=httpx.MockTransport(stall))
    host = tollbar_host(tollbar_github, config=config, state=client)
    with pytest.raises(ToolError, match="may have acted"):
        host.acting_as("manager").call("github_comment", number=7, text="Fixed.")


def test_a_member_with_their_own_token_does_not_use_the_operators(host):
    own = host.acting_as("member", user="own", secrets={"token": "another-token"})
    with pytest.raises(ToolError, match="the user's token"):
        own.call("github_issues")
    assert host.acting_as("member").call("github_issues") == [SUMMARY]
