from concurrent.futures import ThreadPoolExecutor

import pytest

import tollbar_notes


@pytest.fixture
def running(start):
    return start(tollbar_notes)


@pytest.fixture
def member(running):
    return running.acting_as("member")


def call(client, tool, **arguments):
    response = client.post(f"/v1/tools/notes_{tool}", json=arguments)
    assert response.status_code == 200, response.text
    return response.json()["result"]


def ids(notes):
    return [note["id"] for note in notes]


def test_a_note_is_added_edited_and_deleted(member):
    note = call(member, "add", text=" Ship on Friday. ", tags=["#Plan", "plan"])
    assert (note["text"], note["tags"], note["author"]) == ("Ship on Friday.", ["plan"], "member")
    assert call(member, "get", id=note["id"]) == note
    edited = call(member, "edit", id=note["id"], text="Ship on Monday.")
    assert (edited["text"], edited["tags"]) == ("Ship on Monday.", ["plan"])
    assert call(member, "delete", id=note["id"]) == edited
    for tool, more in (("get", {}), ("edit", {"text": "Back?"}), ("delete", {})):
        response = member.post(f"/v1/tools/notes_{tool}", json={"id": note["id"], **more})
        assert (response.status_code, "no note 1" in response.text) == (422, True)


def test_notes_are_listed_and_found_newest_first(member):
    for n in range(1, 12):
        call(member, "add", text=f"Straße {n}", tags=["odd"] if n % 2 else [])
    assert ids(call(member, "list", limit=3)) == [11, 10, 9]
    assert ids(call(member, "list", tag="Odd", before=9, limit=2)) == [7, 5]
    assert ids(call(member, "search", query="STRASSE 1 #odd")) == [11, 1]
    assert ids(member.get("/packages/notes/recent?limit=2").json()) == [11, 10]


def test_notes_added_at_once_are_all_kept(member):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: call(member, "add", text=str(n)), range(16)))
    assert ids(call(member, "list")) == list(range(16, 0, -1))


def test_a_viewer_reads_what_a_workflow_wrote_but_cannot_write(running, member):
    assert member.post("/v1/workflows/notes_jot", json={"text": "Hello."}).status_code == 200
    viewer = running.acting_as("viewer")
    assert call(viewer, "get", id=1)["text"] == "Hello."
    assert viewer.post("/v1/tools/notes_add", json={"text": "Mine."}).status_code == 404


def test_every_kind_of_surface_loads(running):
    catalog = running.acting_as("owner").get("/v1/catalog").json()
    kinds = ("routes", "resources", "skills", "widgets", "dock", "commands", "workflows", "team")
    names = [each["name"] for kind in kinds for each in catalog[kind]]
    assert [name.removeprefix("notes_") for name in names if name.startswith("notes_")] == [
        *("recent", "note", "keeping-notes", "board", "open", "recap", "jot", "scribe")
    ]
