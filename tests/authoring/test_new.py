import json
import re
import sys
import zipfile

import pytest
from jsonschema import Draft202012Validator

from tests.cli.commands import detached, environment
from tests.docs.pages import ONLY_OUR_PLUGIN
from tests.install.conftest import CHECKOUT, UV, run
from tollbar.authoring.scaffold import TEMPLATE


@pytest.mark.parametrize("name", ["no", "a-name-of-thirty-two-characters1"])
def test_a_new_package_passes_its_own_tests_and_the_check(bare, name):
    bare.ok("new", name)
    env = environment(**ONLY_OUR_PLUGIN)
    done = detached(["-m", "pytest", name], program=[sys.executable], env=env)
    assert (done.status, "5 passed" in done.out) == (0, True), done
    [package] = bare.json("check", name)["packages"]
    assert (package["id"], package["faults"]) == (name, [])
    assert [each["kind"] for each in package["surfaces"]] == ["tool", "skill", "widget", "dock"]


def test_its_wheel_installs_with_no_index_and_is_discovered(bare, hello, build, tmp_path):
    wheel, site = build("hello"), tmp_path / "site"
    install = ["pip", "install", "--no-index", "--python", sys.executable, "--target", site]
    run(*UV, *install, wheel, cwd=tmp_path)
    bare.ok("init")
    listed = detached(["package", "list", "--json"], env=environment(PYTHONPATH=site))
    [package] = [each for each in json.loads(listed.out) if each["id"] == "hello"]
    assert (package["state"], package["faults"]) == ("active", [])
    assert bare.json("check", wheel) == bare.json("check hello")


def test_nothing_sends_an_installer_to_an_index_for_the_host(bare, tmp_path):
    printed = bare.ok("new hello") + (tmp_path / "hello" / "README.md").read_text()
    assert re.findall(r"pip install ([^#]*?) +#", printed) == ["-e ./hello", "-e ."]
    for project in (tmp_path / "hello/pyproject.toml", *CHECKOUT.glob("examples/*/pyproject.toml")):
        text = project.read_text()
        assert "tollbar" not in re.search(r"(?ms)^dependencies = \[.*?]", text)[0]


def test_the_manifest_names_a_schema_on_disk_that_catches_a_misspelt_key(bare, hello):
    manifest = json.loads((hello / "tollbar.json").read_text())
    schema = json.loads((hello / manifest["$schema"]).read_text())
    assert schema == json.loads(bare.ok("schema"))
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    validator.validate(manifest)
    assert not validator.is_valid(manifest | {"requires": {"accesFeature": "hello.use"}})


def test_the_template_ships_in_the_hosts_wheel(build):
    files = {each.relative_to(TEMPLATE).as_posix() for each in TEMPLATE.rglob("*.*")}
    with zipfile.ZipFile(build(CHECKOUT)) as wheel:
        shipped = {name.removeprefix("tollbar/authoring/template/") for name in wheel.namelist()}
    assert files and files <= shipped


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("My_Tools", "such as 'my-tools'"),
        ("tools-", "such as 'tools'"),
        ("../up", "cannot be a package's name"),
        ("", "cannot be a package's name"),
        *((name, "The host itself uses") for name in ("files", "sdk", "platform")),
    ],
)
def test_a_name_that_could_not_work_is_refused(bare, tmp_path, name, words):
    assert words in bare("new", name).sentence()
    assert not list(tmp_path.iterdir())


def test_an_empty_folder_is_used_and_any_other_is_left_alone(bare, tmp_path):
    (tmp_path / "hello").mkdir()
    bare.ok("new hello")
    (tmp_path / "hello" / "README.md").write_text("Mine.")
    assert "already exists" in bare("new hello").sentence()
    assert (tmp_path / "hello" / "README.md").read_text() == "Mine."


def test_a_name_with_the_distributions_prefix_is_refused_with_the_right_one(bare):
    assert "`tollbar new tickets`" in bare("new tollbar-tickets").sentence()
