import json
import subprocess
import sys
from itertools import count

import pytest

from tests.helpers import mcp
from tests.helpers.packages import make_package
from tests.helpers.shop import call, error_of
from tollbar.errors import Forbidden, SetupError
from tollbar_plugins.redact import pacing, redactor
from tollbar_plugins.redact.kinds import KINDS
from tollbar_plugins.redact.redactor import Redactor

CRM = """
import msgspec

class Person(msgspec.Struct):
    email: str
    salary: int

@tool
def person() -> Person: return Person("ann@example.com", 90000)
"""
WHOLE = {"email": "ann@example.com", "salary": 90000}
RULE = {"tools": ["crm_*"], "kinds": ["email"], "fields": ["salary"], "unless": "crm.personal"}
FILTER = Redactor(KINDS, [r"EMP-\d{6}"], ["salary"]).filter
# Put together here, so that no scanner takes this file for a leak.
AWS, GITHUB = "AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + "a1" * 18


@pytest.fixture
def with_tables(start, tmp_path):
    packages = make_package(tmp_path, "crm", CRM), make_package(tmp_path, "hr", CRM)
    return lambda **config: start(*packages, config=config)


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to <jö.o'neil+x@mail.bücher.de>.", "Write to <[email]>."),
        ("?to=ann%40example.com&a=1", "?to=[email]&a=1"),
        ("4111 1111 1111 1111 12/30", "[card] 12/30"),
        ("2030 4111-1111-1111-1111, 378282246310005", "2030 [card], [card]"),
        ("3782 822463 10005 and card_4111111111111111", "[card] and card_[card]"),
        ("to DE89 3704 0044 0532 0130 00 BY FRIDAY", "to [iban] BY FRIDAY"),
        ("GB82WEST12345698765432 or nl91abna0417164300", "[iban] or [iban]"),
        ("SSN 536-90-4399.", "SSN [us-ssn]."),
        (f"id={AWS} {GITHUB}", "id=[key] [key]"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- b", "a [key] b"),
        ("cut: -----BEGIN PRIVATE KEY-----\nMIIE", "cut: [key]"),
        ("EMP-123456 left", "[redacted] left"),
        ("Salary: 90,000 EUR\nRole: cook", "Salary: [redacted]\nRole: cook"),
        ("[{'salary': {'a': '}'}, 'b': 1}]", "[{'salary': [redacted], 'b': 1}]"),
        ('Found: {"salary": [1, 2], "n": 3}', 'Found: {"salary": "[redacted]", "n": 3}'),
        (r'Got {"to": "x\nann\u0040example.com"}', r'Got {"to": "x\n[email]"}'),
        ('{"salary": 1}\n{"salary": 2}', '{"salary": "[redacted]"}\n{"salary": "[redacted]"}'),
        ('{"a": "ann@example.com", "a": 1}', '{"a": "[email]", "a": 1}'),
    ],
)
def test_what_is_sought_is_found(text, redacted):
    assert FILTER.text(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "GB82WEST12345698765433",
        "000-12-3456, 536904399",
        "0.4111111111111111 at 1700000000004",
        "commit a4111111111111111f",
        "react@18.2.0 risk-assessment-of-the-new-plan",
        "The salary review and base_salary_band: B",
        '{ "kept" :  "as it was\\n" }',
    ],
)
def test_what_only_looks_alike_stays(text):
    assert FILTER.text(text) == text


def test_json_in_text_stays_json_at_any_depth():
    inner = json.dumps({"SALARY": {"base": 5}, "card": 4111111111111111, "to": "é@example.com"})
    outer = json.loads(FILTER.text(json.dumps([inner], indent=1)))
    assert json.loads(outer[0]) == {"SALARY": "[redacted]", "card": "[card]", "to": "[email]"}


def test_keys_that_become_the_same_mark_keep_their_values():
    by_address = {f"{name}@example.com": name for name in "abc"}
    assert FILTER.apply(by_address) == {"[email]": "a", "[email] 2": "b", "[email] 3": "c"}


def test_a_pattern_that_would_backtrack_for_ever_ends():
    text = "a" * 100_000 + "!"
    assert Redactor((), ["(a+)+$", "!"], ()).filter.text(text) == text.replace("!", "[redacted]")


def test_a_text_that_is_read_again_for_each_match_is_withheld(monkeypatch):
    monkeypatch.setattr(redactor, "SECONDS_PER_BYTE", 1e-8)
    with pytest.raises(Forbidden, match="too long"):
        Redactor((), ["a.*z|a"], ()).filter.text("a" * 1_000_000)


@pytest.mark.anyio
async def test_a_rule_holds_for_its_tools_unless_the_caller_has_the_feature(with_tables):
    running = with_tables(packages={"redact": {"rules": [RULE]}})

    async def seen(name):
        async with mcp.connect(running.url, running.token("member")) as client:
            return (await client.call_tool(name)).structured_content

    assert await seen("crm_person") == {"email": "[email]", "salary": "[redacted]"}
    assert await seen("hr_person") == WHOLE
    running.admin.roles.edit("member", grant=["crm.personal"])
    assert await seen("crm_person") == WHOLE


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"rule": [RULE]}, "did you mean 'rules'"),
        ({"rules": [{"kind": ["email"], "fields": ["a"]}]}, "did you mean 'kinds'"),
        ({"rules": [{"kinds": ["emial"]}]}, "emial"),
        ({"rules": [{"tools": ["crm_*"]}]}, "a rule needs"),
        ({"rules": [{"patterns": ["(?<=a)b"]}]}, "no lookaround"),
    ],
)
def test_a_slip_in_the_table_refuses_every_call(with_tables, caplog, table, cause):
    client = with_tables(packages={"redact": table}).acting_as()
    assert error_of(call(client, "crm_person")) == (503, "Unavailable")
    assert cause in caplog.text


@pytest.mark.parametrize(
    "config",
    [
        {"packages": {"redcat": {"rules": [RULE]}}},
        {"projects": {"defualt": {"packages": {"redact": {"rules": [RULE]}}}}},
    ],
)
def test_a_misspelt_table_stops_the_host(with_tables, config):
    with pytest.raises(SetupError, match="filtered"):
        with_tables(**config)


def test_removing_the_table_ends_the_redaction(with_tables):
    with_tables(packages={"redact": {"rules": [RULE]}}).stop()
    assert call(with_tables().acting_as("member"), "crm_person").json()["result"] == WHOLE


def test_without_a_table_nothing_of_it_is_imported(tmp_path):
    code = """
import sys, tollbar
assert tollbar.Host("tollbar.db").admin.packages.list()
print([name for name in sys.modules if "redact" in name or name in ("re2", "stdnum")])
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.strip() == "[]"


@pytest.mark.parametrize(
    "large",
    ["ann@example.com " * 500, "salary=5\n" * 500, 'x "a\\n" ' * 500, ["nothing here"] * 500],
    ids=["matches", "fields", "escapes", "strings"],
)
def test_a_long_search_pauses_for_other_calls_and_a_short_one_does_not(monkeypatch, large):
    pauses, clock = [], count(step=pacing.TURN_SECONDS / 50)
    monkeypatch.setattr(pacing, "_turn", pacing._Turn())
    monkeypatch.setattr(pacing, "perf_counter", lambda: 1 + next(clock))
    monkeypatch.setattr(pacing, "sleep", pauses.append)
    FILTER.apply(WHOLE)
    assert not pauses
    FILTER.apply(large)
    assert 8 <= len(pauses) <= 40
