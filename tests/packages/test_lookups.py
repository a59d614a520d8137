import re

import pytest

from tollbar.packages.lookups import fill
from tollbar_sdk import ToolError

INPUTS = {"n": 3, "text": "${steps.0.secret}", "none": None}
RESULTS = [{"id": 7, "tags": ["a", "é"], "secret": "s", "0": "zero"}, "plain"]


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("${inputs.n}", 3),
        ("${ inputs.none }", None),
        ("${steps.0.tags}", ["a", "é"]),
        ("${steps.0.tags.1}", "é"),
        ("${steps.0.0}", "zero"),
        ("${steps.1}", "plain"),
        ("${inputs.n}${steps.0.id}", "37"),
        ("is ${steps.0.tags}, ${inputs.none}", 'is ["a","é"], null'),
        ({"deep": ["${inputs.n}", 1, True]}, {"deep": [3, 1, True]}),
        ("$${HOME} costs $5", "${HOME} costs $5"),
        ("$${", "${"),
        ("${inputs.text}", "${steps.0.secret}"),
        ("say ${inputs.text}", "say ${steps.0.secret}"),
    ],
)
def test_a_lookup_keeps_its_type_alone_and_is_spliced_once_in_text(written, filled):
    assert fill({"value": written}, INPUTS, RESULTS) == {"value": filled}


@pytest.mark.parametrize(
    "lookup",
    [
        "${inputs.other}",
        "${steps.2}",
        "${steps.-1}",
        "${steps.0.tags.2}",
        "${steps.1.0}",
        "${steps.0.__class__}",
        "${inputs.n + 1}",
    ],
)
def test_a_missing_field_is_a_tool_error_that_names_the_lookup(lookup):
    with pytest.raises(ToolError, match=re.escape(lookup)):
        fill({"value": lookup}, INPUTS, RESULTS)
