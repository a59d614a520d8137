import pytest

from tests.admin.office import add_folder_package, admin_as, at, mint, tools_of
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar_sdk import Forbidden

READS = ["members", "invitations", "roles", "agents", "sessions", "packages", "features", "audit"]


@pytest.fixture
def other(office):
    office.admin.projects.create("other", owner="olga")
    return office.admin.within("other")


def test_nothing_done_in_one_project_shows_in_another(office, other, tmp_path):
    owner, viewer = office.acting_as("owner"), office.acting_as("viewer")

    def everything():
        return [owner.get(at(noun)).text for noun in READS], viewer.get("/v1/catalog").text

    before = everything()
    olga = office.acting_as("owner", user="olga", project="other")
    other.members.add("viewer", role="admin")
    add_folder_package(other, tmp_path, "diary")
    answers = [
        olga.post(at("invitations"), json={"user": "ivy", "role": "admin"}),
        olga.post(at("roles"), json={"name": "lead", "priority": 5}),
        olga.patch(at("roles", "viewer"), json={"grant": ["*"]}),
        olga.post(at("agents"), json={"teamMember": "docs_clerk", "name": "bot"}),
        olga.patch(at("packages", "docs"), json={"override": "project.audit", "enabled": False}),
        olga.delete(at("members", "viewer")),
    ]
    assert all(each.is_success for each in answers)
    assert everything() == before
    assert tools_of(olga) == set()


def test_an_owner_reaches_nothing_of_another_project_by_name_or_id(office, other):
    theirs = other.sessions.mint(user="olga", episode="theirs", grants=["*=*:1"])
    owner = office.acting_as("owner")
    assert owner.delete(at("sessions", theirs.credential_id)).json() == {"revoked": 0}
    question = {"surface": "docs_read", "credential": theirs.credential_id}
    assert owner.get(at("explain"), params=question).status_code == 404
    assert owner.patch(at("packages", "docs"), json={"scope": "user:olga"}).status_code == 404
    assert office.admin.sessions.revoke(episode="theirs") == 0
    assert office.client(theirs.token).get("/v1/session").json()["projectId"] == "other"
    with pytest.raises(Conflict, match="another project"):
        mint(office, user="owner", episode="theirs")


def test_only_the_system_sees_across_projects_adds_members_or_mints(office):
    owner = admin_as(office, office.token("owner"))
    for attempt in (
        lambda: owner.within("other"),
        owner.projects.list,
        lambda: owner.projects.create("mine", owner="owner"),
        lambda: owner.members.add("friend", role="viewer"),
        lambda: owner.sessions.mint(user="owner", episode="work", grants=["*=*:1"]),
    ):
        with pytest.raises(Forbidden, match="operator"):
            attempt()


def test_a_project_needs_a_fresh_and_plain_id(office, other):
    with pytest.raises(Conflict):
        office.admin.projects.create("other", owner="usurper")
    with pytest.raises(InvalidRequest):
        office.admin.projects.create("", owner="someone")
    with pytest.raises(NotFound, match="no project"):
        office.admin.within("missing").packages.list()
    assert [(each.id, each.members) for each in office.admin.projects.list()] == [
        ("default", 1),
        ("other", 1),
    ]
