"""What a form sends, and what a result shows, is never changed on the way."""

import json

import pytest

from tests.helpers.packages import make_package
from tests.helpers.servers import Stub
from tests.workbench.test_catalog import run

pytestmark = pytest.mark.heavy

LARGE = 2**60 + 1
CODE = f"""
from typing import Annotated, Any, Literal
from msgspec import Meta, Struct

@tool
def defaults(
    id: Annotated[int, Meta(le=2**63 - 1)] = {LARGE},
    shard: Literal[1, {LARGE}] = {LARGE},
    separator: Annotated[str, Meta(max_length=2)] = "\\n",
    line_end: Annotated[str, Meta(max_length=2**60)] = "\\r\\n",
    words: dict[str, int] = dict(constructor=1),
) -> dict[str, Any]:
    return dict(locals())

@tool
def count(words: dict[str, int]) -> dict[str, int]:
    return words

@tool
def measure(size: float | None = 1) -> str:
    return repr(size)

class Order(Struct):
    id: Annotated[int, Meta(le=2**63 - 1)] = {LARGE}

@tool
async def confirm(ctx: Context) -> int:
    return (await ctx.ask("Which?", Order)).id
"""


@pytest.fixture
def running(start, tmp_path):
    manifest = {"id": "v", "workflows": [{"id": "flow", "steps": [{"tool": "v_confirm"}]}]}
    return start(make_package(tmp_path, manifest, CODE))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("id", LARGE),
        ("shard", LARGE),
        ("separator", "\n"),
        ("line_end", "\r\n"),
        ("words", {"constructor": 1}),
    ],
)
def test_an_untouched_default_is_sent_as_it_is(running, sign_in, name, value):
    tab = sign_in(running, at="catalog?open=tool:v_defaults")
    tab.click("Edit as JSON")
    assert json.loads(tab.field("Arguments").input_value())[name] == value


@pytest.mark.parametrize("surface", ["tool:v_confirm", "workflow:v_flow"])
def test_a_question_keeps_a_large_integer(running, sign_in, expect, surface):
    tab = sign_in(running, at=f"catalog?open={surface}")
    tab.click("Run")
    tab.confirm("Answer")
    expect(tab.field("Result")).to_contain_text(str(LARGE))


def test_a_key_that_is_there_twice_is_marked(running, sign_in, expect):
    tab = sign_in(running, at="catalog?open=tool:v_count")
    for row in (1, 2):
        tab.click("Add to words")
        tab.field(f"words {row} key").fill("a")
        tab.field(f"words {row} value").fill(str(row))
    tab.click("Run")
    expect(tab.field("words 2 key")).to_be_focused()
    tab.click("Remove words 1")
    assert json.loads(run(tab)) == {"a": 2}


def test_a_number_past_a_doubles_range_does_not_become_null(running, sign_in, expect):
    tab = sign_in(running, at="catalog?open=tool:v_measure")
    tab.may_log("status of 400")
    tab.click("Edit as JSON")
    tab.field("Arguments").fill('{"size": 1e999}')
    with tab.expect_request("**/mcp") as sent:
        tab.click("Run")
    assert '"size":1e999' in sent.value.post_data


def test_a_result_with_only_structured_content_is_shown(start, tmp_path, sign_in, expect):
    stub = Stub(tmp_path)
    stub.answer({"tools/call": {"result": {"content": [], "structuredContent": {"id": LARGE}}}})
    tab = sign_in(start(config=stub.config()), at="catalog?open=tool:s_go")
    tab.click("Run")
    expect(tab.field("Result")).to_contain_text(f'"id": {LARGE}')


def test_every_variable_of_a_servers_template_is_sent(start, tmp_path, sign_in):
    stub = Stub(tmp_path)
    templates = [{"name": "map", "uriTemplate": "geo://at/{lat,lon}{/zoom,layer}"}]
    stub.answer({"resources/templates/list": {"result": {"resourceTemplates": templates}}})
    tab = sign_in(start(config=stub.config(instance="project")), at="catalog?open=resource:s_map")
    for value, name in enumerate(("lat", "lon", "zoom", "layer")):
        tab.field(name).fill(str(value))
    with tab.expect_request("**/mcp") as sent:
        tab.click("Read")
    assert sent.value.post_data_json["params"]["uri"].endswith("geo://at/0,1/2/3")
