"""Schemas as servers really write them."""

import pytest

from tests.helpers import mcp
from tests.helpers.servers import tool
from tests.helpers.shop import call
from tollbar.extensions.mounts.arguments import InputSchema
from tollbar.extensions.mounts.dialects import standard
from tollbar.support.json_schema import Checker

DRAFT = "http://json-schema.org/draft-0{}/schema#".format
TEXT = {"type": "string"}


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("declared", [None, DRAFT(4), DRAFT(7), "https://example.invalid/own"])
@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.1, 0),
        ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"type": "STRING"}, "a", 1),
        ({"type": "int"}, 1, "a"),
        ({"type": "object", "properties": []}, {}, []),
        (TEXT | {"nullable": True}, None, 1),
        (TEXT | {"nullable": False}, "a", None),
        (TEXT | {"enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [{"$ref": "#/definitions/text"}], "nullable": True}, None, 1),
        ({"items": [TEXT], "additionalItems": False}, ["a"], ["a", "b"]),
        (taking(b=TEXT | {"required": True}), {"b": "a"}, {}),
        (taking(b={"type": "any"}, c=False) | {"required": None}, {"b": 1}, {"c": 1}),
        (taking(nullable=TEXT, required=TEXT), {"nullable": "a"}, {"nullable": None}),
    ],
)
def test_each_dialect_is_read_and_checked(declared, written, good, bad):
    schema = taking(a=written) | {"$schema": declared, "definitions": {"text": TEXT}}
    checker = Checker(standard(schema, pytest.fail), formats=False)
    assert [checker.fits({"a": each}) for each in (good, bad)] == [True, False]


@pytest.mark.parametrize(
    ("written", "left", "place"),
    [
        (TEXT | {"pattern": "(?P<a"}, TEXT, "a/pattern"),
        (TEXT | {"maxLength": "9"}, TEXT, "a/maxLength"),
        ({"type": "file", "title": "A"}, {"title": "A"}, "a/type"),
        ({"$ref": "#/components/schemas/A", "title": "A"}, {"title": "A"}, "a/$ref"),
        ({"anyOf": [TEXT, {"$ref": "#/$defs/A"}]}, {"anyOf": [TEXT, {}]}, "a/anyOf/1/$ref"),
        ({"oneOf": [TEXT, {"$ref": "#/$defs/A"}]}, {}, "a/oneOf"),
        (TEXT | {"not": {"pattern": "("}}, TEXT, "a/not"),
        (taking(**{"not": TEXT | {"enum": 1}}), taking(**{"not": TEXT}), "a/properties/not/enum"),
        ({"required": ["b", 1]}, {}, "a/required"),
        ("string", {}, "a"),
    ],
)
def test_a_keyword_that_cannot_be_read_is_named_and_the_rest_still_holds(written, left, place):
    dropped = []
    schema = standard(taking(a=written, b=TEXT), dropped.append)
    assert (schema, dropped) == (taking(a=left, b=TEXT), [f"properties/{place}"])


def test_the_server_is_sent_required_defaults_and_policies_see_all_that_fit():
    item = taking(n={"default": 1}, tag={"default": "t"}) | {"required": ["n"]}
    items = {"type": "array", "items": {"$ref": "#/$defs/item"}}
    written = taking(
        items={"anyOf": [items, {"type": "null"}]},
        force={"type": "boolean", "default": False},
        wrong=TEXT | {"default": None},
    )
    schema = InputSchema(written | {"$defs": {"item": item}})
    sent = schema.checked({"items": [{}, {"n": 2}]})
    assert sent == {"items": [{"n": 1}, {"n": 2}]}
    items = [{"n": 1, "tag": "t"}, {"n": 2, "tag": "t"}]
    assert schema.with_defaults(sent) == {"items": items, "force": False}


def test_calls_that_work_directly_reach_the_server(start, stub):
    schema = taking(
        scale={"enum": ["css", "device"], "default": "css"},
        note=TEXT | {"nullable": True},
        zoom={"type": "number", "minimum": 0, "exclusiveMinimum": True},
    )
    stub.offer(tool("go", inputSchema=schema | {"required": ["scale"]}))
    owner = start(config=stub.config()).acting_as()
    sent = call(owner, "s_go", note=None).json()["result"]["arguments"]
    assert (sent, call(owner, "s_go", zoom=0).status_code) == ({"note": None, "scale": "css"}, 400)


@pytest.mark.anyio
async def test_the_official_client_takes_a_result_in_an_openapi_schema(start, stub):
    stub.offer(tool("go", outputSchema={"properties": {"a": TEXT | {"nullable": True}}}))
    running = start(config=stub.config())
    async with mcp.connect(running.url, running.token()) as client:
        result = {"content": [], "structuredContent": {"a": None}}
        got = await client.call_tool("s_go", {"result": result})
    assert (got.is_error, got.structured_content) == (False, {"a": None})
