"""These use the notes example, which must be installed."""

import pytest
from starlette.testclient import TestClient

from tollbar_portal import create_app
from tollbar_portal.accounts import Accounts


@pytest.fixture
def portal(tmp_path):
    accounts = Accounts()
    accounts.add("ada@example.com", "secret", is_editor=True)
    accounts.add("sam@example.com", "secret", is_editor=False)
    app = create_app(tmp_path / "portal.db", accounts, daily_budget=2)
    with TestClient(app, base_url="http://localhost") as client:
        yield client


def log_in(portal, name):
    reply = portal.post("/login", json={"name": f"{name}@example.com", "password": "secret"})
    return {"Authorization": f"Bearer {reply.json()['token']}"}


def add_note(portal, headers):
    return portal.post("/agents/v1/tools/notes_add", json={"text": "Milk"}, headers=headers)


def test_the_portals_token_works_over_http_and_mcp(portal):
    ada = log_in(portal, "ada")
    assert add_note(portal, ada).json()["result"]["author"] == "ada@example.com"
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "notes_list"}}
    mcp = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    result = portal.post("/agents/mcp", json=call, headers=ada | mcp).json()["result"]
    assert [note["text"] for note in result["structuredContent"]["result"]] == ["Milk"]


def test_an_account_that_is_no_editor_has_no_tool_that_writes(portal):
    assert add_note(portal, log_in(portal, "sam")).status_code == 404


def test_logging_in_again_does_not_renew_the_budget(portal):
    replies = [add_note(portal, log_in(portal, "ada")) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 403]


def test_logging_out_holds_from_the_next_request(portal):
    ada = log_in(portal, "ada")
    assert portal.get("/agents/v1/session", headers=ada).status_code == 200
    portal.post("/logout", headers=ada)
    assert portal.get("/agents/v1/session", headers=ada).status_code == 401


def test_only_the_person_sets_their_key_and_approves_their_mail(portal):
    agent, mail = log_in(portal, "ada"), {"to": "<b>", "text": "Hello"}
    own_page = {"Sec-Fetch-Site": "same-origin"}
    ada, sam = ({"auth": (f"{name}@example.com", "secret")} for name in ("ada", "sam"))

    def send():
        return portal.post("/agents/v1/tools/mail_send", json=mail, headers=agent).json()

    page = send()["error"]["url"]
    portal.post(page, data={"value": "her own key"}, headers=own_page, **ada).raise_for_status()
    page, yes = send()["error"]["url"], {"yes": "1"}
    assert "&lt;b&gt;" in portal.get(page, **ada).text
    assert portal.post(page, data=yes, headers=agent | own_page).status_code == 401
    assert portal.post(page, data=yes, headers=own_page, **sam).status_code == 404
    assert portal.post(page, data=yes, **ada).status_code == 403
    assert "approved" in portal.post(page, data=yes, headers=own_page, **ada).text
    assert send()["result"] == "Sent to <b>."


@pytest.mark.parametrize("name", ["ada@example.com", "nobody"])
def test_a_wrong_password_gets_no_token(portal, name):
    assert portal.post("/login", json={"name": name, "password": "guess"}).status_code == 401
