"""The board in Chromium, under the least that an MCP Apps host offers, on a real server."""

import pytest

import tollbar_notes

pytestmark = pytest.mark.heavy

HOST = """async ([html, theme]) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0";
  addEventListener("message", async ({ data }) => {
    if (data.id === undefined) return;
    const reply = data.method === "ui/initialize"
      ? { jsonrpc: "2.0", id: data.id, result: { hostContext: { theme } } }
      : await relay(data);
    frame.contentWindow.postMessage(reply, "*");
  });
  frame.srcdoc = html;
  document.body.append(frame);
}"""


@pytest.fixture
def running(start):
    return start(tollbar_notes)


@pytest.fixture
def open_board(browser, running):
    def open_board(role, theme="light", lists_tools=True):
        client = running.acting_as(role)
        client.headers["Accept"] = "application/json, text/event-stream"
        client.headers["MCP-Protocol-Version"] = "2025-11-25"

        def relay(message):
            if message["method"] == "tools/list" and not lists_tools:
                message["method"] = "unknown"
            return client.post("/mcp", json=message).json()

        read = {"method": "resources/read", "params": {"uri": "ui://notes/board"}}
        html = relay({"jsonrpc": "2.0", "id": 0, **read})["result"]["contents"][0]["text"]
        page = context.new_page()
        page.expose_function("relay", relay)
        page.evaluate(HOST, [html, theme])
        return page.frame_locator("iframe")

    context = browser.new_context()
    context.set_default_timeout(15_000)
    yield open_board
    context.close()


def add(board, text):
    board.get_by_label("New note").fill(text)
    board.get_by_role("button", name="Add note").click()


def test_a_member_adds_and_finds_a_note_whose_markup_stays_text(open_board):
    board = open_board("member")
    board.get_by_text("No notes yet.").wait_for()
    add(board, "<b>Milk</b>")
    assert board.locator("li p[dir]").inner_text() == "<b>Milk</b>"
    board.get_by_label("Search notes").fill("eggs")
    board.get_by_label("Search notes").press("Enter")
    board.get_by_text("No note matches.").wait_for()
    assert board.locator("li").count() == 0


def test_a_viewer_reads_in_the_hosts_theme_and_has_no_form(open_board, running):
    running.acting_as("member").post("/v1/tools/notes_add", json={"text": "Milk"})
    board = open_board("viewer", theme="dark")
    assert board.locator("li p[dir]").inner_text() == "Milk"
    assert board.locator("form").is_hidden()
    assert board.locator("html").evaluate("e => getComputedStyle(e).colorScheme") == "dark"


def test_a_refusal_is_put_in_words_and_keeps_the_draft(open_board):
    board = open_board("viewer", lists_tools=False)
    add(board, "Milk")
    assert board.get_by_role("alert").inner_text() == "You may not change notes."
    assert board.get_by_label("New note").input_value() == "Milk"


def test_a_note_is_edited_and_deleted(open_board, running):
    member = running.acting_as("member")
    board = open_board("member")
    add(board, "Milk")
    board.get_by_role("button", name="Edit").click()
    board.get_by_label("Note 1").fill("Oat milk")
    board.get_by_role("button", name="Save").click()
    board.get_by_text("edited").wait_for()
    assert "Oat milk" in member.post("/v1/tools/notes_list", json={}).text
    board.get_by_role("button", name="Delete", exact=True).click()
    board.get_by_role("button", name="Delete for everyone").click()
    board.get_by_text("No notes yet.").wait_for()
    assert "milk" not in member.post("/v1/tools/notes_list", json={}).text
