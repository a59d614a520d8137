import re

import pytest

from tests.admin.office import admin_as, at, docs, mint, office, roles_of
from tests.helpers import endpoints
from tollbar_sdk import Forbidden

__all__ = ["docs", "office"]

ENDPOINTS = [each for each in endpoints.ENDPOINTS if each.path.startswith("/v1/admin/")]
OPENED_BY = {
    "project.members": {
        "GET removals/x",
        "GET members",
        "GET assignable-roles",
        "PATCH members/x",
        "DELETE members/x",
        "POST links",
        "GET invitations",
        "POST invitations",
        "DELETE invitations/x",
        "GET agents",
        "DELETE agents/x",
        "GET sessions",
        "DELETE sessions/x",
    },
    "project.roles": {
        "GET members",
        "GET roles",
        "POST roles",
        "PATCH roles/x",
        "DELETE roles/x",
        "GET packages",
        "GET features",
        "GET explain",
        "GET allowances",
        "POST allowances",
        "POST allowances/unset",
        "PATCH member-features/x",
        "GET rules",
        "POST rules",
        "POST dry-runs",
        "DELETE rules/x",
    },
    "project.packages": {
        "GET packages",
        "PATCH packages/x",
        "GET features",
        "GET servers",
        "POST servers/x/check",
        "POST servers/x/accept",
    },
    "project.agents": {"GET agents", "POST agents", "DELETE agents/x"},
    "project.audit": {"GET audit", "GET export/audit"},
    "files.write": set(),
}


def open_routes(client):
    missing = client.get("/v1/admin/nothing")
    routes = [(each.method, re.sub(r"{.*}", "x", each.path)) for each in ENDPOINTS]
    answers = {route: client.request(*route) for route in routes}
    return {
        f"{method} {path.removeprefix('/v1/admin/')}"
        for (method, path), answer in answers.items()
        if answer.status_code != 405 and (answer.status_code, answer.text) != (404, missing.text)
    }


@pytest.mark.parametrize("feature", OPENED_BY)
def test_a_feature_opens_its_own_routes_and_the_rest_are_absent(office, feature):
    office.admin.roles.create("one", priority=50)
    office.admin.roles.edit("one", grant=[feature])
    assert open_routes(office.acting_as("one")) == OPENED_BY[feature]
    assert open_routes(office.acting_as("owner", f"{feature}=*:0")) == OPENED_BY[feature]


def test_administration_takes_a_grant_whose_scope_is_everything(office):
    assert open_routes(office.acting_as("owner", "*=docs:unlimited")) == set()


def test_the_functions_check_the_feature_without_the_doors_help(office):
    admin = admin_as(office, office.token("viewer"))
    for attempt in (
        admin.members.list,
        admin.members.assignable_roles,
        lambda: admin.members.set_role("x", "guest"),
        lambda: admin.members.remove("x"),
        admin.invitations.list,
        lambda: admin.invitations.create("x", role="guest"),
        lambda: admin.invitations.remove("x"),
        admin.roles.list,
        lambda: admin.roles.create("x", priority=99),
        lambda: admin.roles.edit("viewer"),
        lambda: admin.roles.delete("x"),
        admin.agents.list,
        lambda: admin.agents.provision("docs_temp", name="x"),
        lambda: admin.agents.remove("x"),
        admin.sessions.list,
        lambda: admin.sessions.revoke("x"),
        admin.packages.list,
        lambda: admin.packages.disable("docs"),
        admin.features.list,
        lambda: admin.explain("docs_read", user="viewer"),
        admin.audit.list,
    ):
        with pytest.raises(Forbidden, match="takes the feature project"):
            attempt()


def test_administration_is_not_charged(office):
    owner = office.acting_as("owner", "*=*:0")
    assert owner.post(at("roles"), json={"name": "lead", "priority": 5}).status_code == 200
    assert owner.get("/v1/session").json()["grants"][0]["spend"] == 0


@pytest.mark.parametrize("name", ["a/b", "/", "a/../b", "%2F", "?#&=", "Zoë <b>@x.example", "x/"])
def test_a_name_can_hold_any_printable_character(office, name):
    owner = office.acting_as("owner")
    owner.post(at("roles"), json={"name": name, "priority": 50})
    assert owner.patch(at("roles", name), json={"priority": 60}).json()["name"] == name
    owner.post(at("invitations"), json={"user": name, "role": name})
    assert owner.delete(at("invitations", name)).status_code == 204
    office.admin.members.add(name, role="viewer")
    assert owner.patch(at("members", name), json={"role": name}).json()["priority"] == 60
    owner.post(at("agents"), json={"teamMember": "docs_clerk", "name": name})
    question = {"surface": "docs_read", "agent": name}
    assert owner.get(at("explain"), params=question).json()["agent"] == name
    for noun in ("agents", "members", "roles"):
        assert owner.delete(at(noun, name)).status_code == 204


def test_a_name_with_a_control_character_is_nobodys(office):
    office.token("viewer")
    owner = office.acting_as("owner")
    for noun in ("members", "invitations", "roles", "agents"):
        for name in ("viewer\n", "viewer\0"):
            assert owner.delete(at(noun, name)).status_code in (400, 404)
    assert owner.patch(at("packages", "docs\0"), json={}).status_code in (400, 404)
    assert "viewer" in roles_of(office.admin)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("roles/viewer", {"grants": ["docs.write"]}),
        ("roles/viewer", {"grant": "docs.write"}),
        ("roles/viewer", {"revoke": ["nul\0"]}),
        ("members/owner", {}),
        ("packages/docs", {"enabled": "no"}),
        ("packages/docs", {"scope": None}),
        ("packages/docs", {"override": "*"}),
    ],
)
def test_a_body_that_could_be_misread_is_refused(office, path, body):
    assert office.acting_as("owner").patch(at(path), json=body).status_code == 400


def test_a_package_scoped_to_someone_else_changes_no_admin_answer(start, docs, tmp_path):
    def answers(running):
        owner = running.acting_as("owner")
        asked = [owner.get(at(noun)) for noun in ("packages", "features", "roles")]
        asked += [owner.patch(at("packages", id), json={"enabled": True}) for id in ("docs", "doc")]
        asked += [owner.patch(at("packages", "files"), json={"override": "docs.read"})]
        asked += [owner.patch(at("roles", "viewer"), json={})]
        for surface in ("docs", "docs_read", "tool:docs_reed"):
            asked += [owner.get(at("explain"), params={"surface": surface, "user": "member"})]
        return [(each.status_code, each.text) for each in asked]

    hiding, without = start(docs), start(db=str(tmp_path / "without.db"))
    for running in (hiding, without):
        running.admin.members.add("member", role="member")
        mint(running, user="member")
    hiding.admin.packages.scope("docs", "user:member")
    assert answers(hiding) == answers(without)


def test_the_openapi_document_has_only_the_callers_admin_routes(office):
    def paths(role):
        document = office.acting_as(role).get("/v1/openapi.json").json()
        return {path for path in document["paths"] if path.startswith("/v1/admin/")}

    assert paths("owner") >= {each.template for each in ENDPOINTS}
    assert paths("member") == {"/v1/admin/agents", "/v1/admin/agents/{name}"}
    assert paths("viewer") == set()
