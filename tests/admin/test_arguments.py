import csv
import io
import json

import pytest

from tests.helpers.bank import bank
from tests.helpers.billing import billing
from tests.helpers.packages import make_package
from tests.helpers.people import signed_in
from tests.helpers.shop import call
from tollbar.admin.history import receipts as listing

RECORDING = {"record-arguments": ["billing_re*", "pay_login", "vault_*"]}
VAULT = """
import pydantic

@tool
def unlock(door: str, key: pydantic.SecretStr, spare: pydantic.SecretStr | None = None) -> None: ...

@tool
def put(things: dict) -> None: ...

class Login(pydantic.BaseModel):
    name: str
    key: pydantic.SecretStr | None = None
    others: list["Login"] = []

@tool
def enrol(
    login: Login,
    keys: dict[str, pydantic.SecretStr],
    pair: tuple[str, pydantic.SecretStr],
) -> None: ...
"""


@pytest.fixture
def running(start, tmp_path, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "ab" * 32)
    vault = make_package(tmp_path, "vault", VAULT)
    return start(*billing(tmp_path), bank(tmp_path), vault, config=RECORDING)


def newest(client):
    receipt = client.get("/v1/receipts").json()["receipts"][0]
    return receipt["argumentsState"], json.loads(receipt["arguments"] or "null")


def test_only_the_named_tools_keep_their_arguments_with_their_defaults(running):
    member = running.acting_as("member")
    call(member, "billing_refund", note="late")
    assert newest(member) == ("whole", {"amount": 500, "note": "late"})
    call(member, "web_fetch", seconds=0)
    assert newest(member) == ("none", None)


def test_a_call_that_a_rule_refused_keeps_its_arguments_by_default(start, tmp_path):
    running = start(*billing(tmp_path))
    running.admin.rules.add(
        "large", tools=["billing_refund"], when="args.amount > 100", requires="billing.large"
    )
    member = running.acting_as("member")
    assert call(member, "billing_refund", amount=101).status_code == 403
    assert newest(member) == ("whole", {"amount": 101, "note": ""})
    assert call(member, "billing_refund", amount=5).status_code == 200
    assert newest(member) == ("none", None)


def test_an_auditor_sees_that_they_exist_and_needs_a_feature_to_read_them(running):
    call(running.acting_as("member"), "billing_refund", note="confidential")
    auditor = running.acting_as("admin", episode="audit")
    assert newest(auditor) == ("withheld", None)
    id = running.admin.receipts.list().receipts[0].invocation_id
    for path in (f"/v1/receipts/{id}", "/v1/export/receipts", "/v1/export/receipts?format=csv"):
        text = auditor.get(path).text
        assert "withheld" in text and "confidential" not in text
    assert newest(running.acting_as("owner"))[1]["note"] == "confidential"
    assert not [r.name for r in running.admin.roles.list() if "project.arguments" in r.features]
    grant = auditor.patch("/v1/admin/roles/viewer", json={"grant": ["project.arguments"]})
    assert grant.status_code == 403
    running.admin.members.grant("admin", ["project.arguments"])
    assert newest(auditor)[1]["note"] == "confidential"


def test_a_private_packages_arguments_stay_withheld(running):
    member = running.acting_as("member")
    running.admin.packages.change("billing", scope="user:member")
    call(member, "billing_refund", note="mine")
    assert newest(running.acting_as("owner")) == ("withheld", None)
    assert newest(member)[1]["note"] == "mine"


def test_a_person_sees_their_clients_arguments(running):
    browser = signed_in(running)
    call(browser.connect().api, "billing_refund", amount=7)
    assert newest(browser.workbench())[1]["amount"] == 7


def test_a_members_secret_and_a_password_are_struck(running):
    member = running.acting_as("member")
    running.admin.secrets.set("pay", "token", "tok-0123456789", user="member")
    call(member, "pay_login", say="it is tok-0123456789!")
    assert newest(member)[1]["say"] == "it is [secret]!"
    call(member, "vault_unlock", door="front", key="hunter2", spare="hunter3")
    assert newest(member)[1] == {"door": "front", "key": "[secret]", "spare": "[secret]"}


def test_a_password_is_struck_at_any_depth(running):
    member = running.acting_as("member")

    def arguments(key):
        others = [
            {"name": "bob", "key": key, "others": []},
            {"name": "cy", "key": None, "others": []},
        ]
        login = {"name": "ann", "key": key, "others": others}
        return {"login": login, "keys": {"front": key}, "pair": ["back", key]}

    call(member, "vault_enrol", **arguments("hunter2")).raise_for_status()
    assert newest(member) == ("whole", arguments("[secret]"))


@pytest.mark.parametrize("letter", ["x", "\0", '"', "\U0001f600"])
def test_large_ones_are_cut_and_marked_while_small_ones_stay_whole(running, letter):
    member = running.acting_as("member")
    call(member, "billing_refund", note=letter * 100_000, amount=12)
    state, values = newest(member)
    assert (state, values["amount"], set(values["note"])) == ("cut", 12, {letter, "\u2026"})
    size = len(running.admin.receipts.list().receipts[0].arguments.encode())
    assert 14 * 1024 < size <= 16 * 1024


@pytest.mark.parametrize(("size", "state"), [(100, "whole"), (100_000, "cut")])
def test_a_rule_that_could_have_asked_for_approval_changes_nothing_kept(running, size, state):
    running.admin.rules.add("late", tools=["billing_refund"], after=["vault_*"], approval="a.b")
    member = running.acting_as("member")
    assert call(member, "billing_refund", note="x" * size).status_code == 200
    assert newest(member)[0] == state


def test_a_large_object_is_cut_to_the_start_of_its_json(running):
    member = running.acting_as("member")
    call(member, "vault_put", things={str(n): n for n in range(10_000)})
    assert newest(member)[1]["things"].startswith('{"0":0,"1":1')


def test_old_ones_are_cleared_and_their_receipts_stay(later, running):
    member = running.acting_as("member", ttl=100 * 86_400)
    call(member, "billing_refund", amount=1)
    later(89 * 86_400)
    call(member, "billing_refund", amount=2)
    running.host._clear_arguments()
    assert [r.arguments_state for r in running.admin.receipts.list().receipts] == ["whole"] * 2
    later(2 * 86_400)
    running.host._clear_arguments()
    new, old = running.admin.receipts.list().receipts
    assert (new.arguments_state, old.arguments_state, old.arguments) == ("whole", "cleared", None)


def test_an_export_has_them_as_text_in_pages_of_bounded_size(running, monkeypatch):
    member = running.acting_as("member")
    notes = ["=cmd|' /C calc'!A0", "a\nb\x1b[2J", "<script>"]
    for note in notes:
        call(member, "billing_refund", note=note)
    monkeypatch.setattr(listing, "PAGE_CHARACTERS", 10)
    assert len(running.admin.receipts.list().receipts) == 1
    rows = csv.DictReader(io.StringIO(member.get("/v1/export/receipts?format=csv").text))
    assert [json.loads(row["arguments"])["note"] for row in rows] == notes[::-1]
