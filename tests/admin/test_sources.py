import pytest
from msgspec.structs import replace

from tests.admin.office import add_folder_package, at
from tollbar import Host
from tollbar.admin import Admin
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar.gate.caller import at_full_role
from tollbar.store.projects import Rule
from tollbar_sdk import Forbidden


@pytest.fixture
def admin(db, tmp_path):
    admin = Host(db, packages=[]).admin
    admin.sources.add("docs", tmp_path)
    yield admin
    admin._context.registry.store.close()


def test_a_source_is_added_restricted_and_removed_with_an_audit_trail(admin, tmp_path):
    for _ in range(2):
        admin.sources.restrict("docs", "hr/", requires=["b", "a"])
    admin.sources.restrict("docs", "*.md", requires=["c"], access=["write"])
    (source,) = admin.sources.list()
    assert (source.name, source.path, source.scope) == ("docs", str(tmp_path), "project")
    rules = Rule("hr/", ("read", "write"), ("a", "b")), Rule("*.md", ("write",), ("c",))
    assert source.rules == rules
    assert admin.sources.unrestrict("docs", "hr/").rules == rules[1:]
    admin.sources.remove("docs")
    assert admin.sources.list() == []
    assert admin.sources.add("docs", tmp_path).rules == ()
    actions = {entry.action for entry in admin.audit.list().entries if entry.subject == "docs"}
    assert actions == {"source.add", "source.restrict", "source.unrestrict", "source.remove"}


def test_a_relative_path_is_kept_whole(admin, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    assert admin.sources.add("here", ".").path == str(tmp_path / "sub")
    assert admin.sources.add("above", "..").path == str(tmp_path)


def test_a_pattern_written_as_a_uri_or_a_path_on_disk_starts_at_the_source(admin, tmp_path):
    for pattern in ("source://docs/hr", f"{tmp_path}/hr"):
        assert [
            r.pattern for r in admin.sources.restrict("docs", pattern, requires=["a"]).rules
        ] == ["/hr"]
        assert admin.sources.unrestrict("docs", pattern).rules == ()


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"name": "docs"}, Conflict, "already a source"),
        ({"name": "My/Docs"}, InvalidRequest, "cannot name a source"),
        ({"path": "no/such/folder"}, InvalidRequest, "is not a folder"),
        ({"path": __file__}, InvalidRequest, "is not a folder"),
        ({"path": ""}, InvalidRequest, "is not a path"),
        ({"path": "a\0"}, InvalidRequest, "is not a path"),
        ({"scope": "user:ghost"}, NotFound, "not a member"),
        ({"scope": "everyone"}, InvalidRequest, "is not a scope"),
    ],
)
def test_a_bad_source_is_refused(admin, tmp_path, arguments, error, words):
    with pytest.raises(error, match=words):
        admin.sources.add(**{"name": "new", "path": tmp_path} | arguments)
    assert len(admin.sources.list()) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        *({"pattern": each} for each in ("", "/", "../a", "!a", "hr\\*", "hr ", "source://x/a")),
        *({"requires": each} for each in ([], "hr.read", ["*"], ["a b"])),
        *({"access": each} for each in ([], ["delete"])),
    ],
)
def test_a_rule_that_would_restrict_nothing_is_refused(admin, arguments):
    with pytest.raises(InvalidRequest):
        admin.sources.restrict("docs", **{"pattern": "hr", "requires": ["a"]} | arguments)
    assert admin.sources.list()[0].rules == ()


def test_an_unknown_source_or_rule_is_not_found(admin):
    admin.projects.create("other", owner="owner")
    with pytest.raises(NotFound, match="no source 'docs'"):
        admin.within("other").sources.remove("docs")
    with pytest.raises(NotFound, match="no rule for 'hr'"):
        admin.sources.unrestrict("docs", "hr")


def test_not_even_an_owner_manages_sources(admin, tmp_path):
    index = admin._context.index()
    owner = at_full_role(index.project.members["owner"], index)
    sources = Admin(replace(admin._context, caller=owner)).sources
    for attempt in (
        sources.list,
        lambda: sources.add("new", tmp_path),
        lambda: sources.restrict("docs", "a", requires=["a"]),
        lambda: sources.unrestrict("docs", "a"),
        lambda: sources.remove("docs"),
    ):
        with pytest.raises(Forbidden, match="Only the operator"):
            attempt()


@pytest.mark.parametrize("first_met", [True, False])
def test_a_private_package_never_displaces_a_shared_one_of_its_id(office, tmp_path, first_met):
    ann, owner = office.acting_as("member", user="ann"), office.acting_as("owner")
    add_folder_package(office.admin, tmp_path, "kit", "user:ann")
    if first_met:
        assert ann.get("/v1/skills/kit_tips").status_code == 200
    add_folder_package(office.admin, tmp_path, "kit")

    def answers():
        return [owner.get(path).text for path in ("/v1/catalog", at("packages"))]

    beside_it = answers()
    assert [each.get("/v1/skills/kit_tips").status_code for each in (ann, owner)] == [200, 200]
    states = {each.scope: each.state for each in office.admin.packages.list() if each.id == "kit"}
    assert states == {"project": "active", "user:ann": "quarantined"}
    office.admin.sources.remove("kit-ann")
    assert answers() == beside_it
