import pytest

import tollbar_notes
from tollbar.errors import NotFound, ToolError


@pytest.fixture
def host(tollbar_host):
    return tollbar_host(tollbar_notes)


def test_a_viewer_reads_what_a_member_wrote_but_cannot_write(host):
    note = host.acting_as("member").call("notes_add", text="Ship on Friday.", tags=["#Plan"])
    viewer = host.acting_as("viewer")
    assert viewer.call("notes_search", query="friday #plan") == [note]
    assert viewer.visible("tools") == ["notes_get", "notes_list", "notes_search"]
    with pytest.raises(NotFound):
        viewer.call("notes_delete", id=note["id"])


def test_the_workflow_the_route_and_the_resource_share_the_notes(host):
    member = host.acting_as("member")
    [note] = member.run("notes_jot", text="Milk")["steps"]
    assert member.request("GET", "/packages/notes/recent").json() == [note]
    [content] = member.mcp("resources/read", uri=f"notes://note/{note['id']}")["contents"]
    assert content["text"] == "Milk"


def test_a_blank_note_is_refused(host):
    with pytest.raises(ToolError, match="blank"):
        host.acting_as("member").call("notes_add", text=" ")
