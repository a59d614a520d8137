import pytest

from tests.helpers.bank import bank
from tests.helpers.processes import wait_for
from tests.helpers.servers import Stub, tool
from tests.helpers.shop import call
from tests.workbench.test_sign_in import open_link

pytestmark = pytest.mark.heavy
PHONE = {"viewport": {"width": 375, "height": 700}}


@pytest.fixture
def running(start, tmp_path):
    running = start(bank(tmp_path))
    for role in ("member", "manager"):
        running.admin.members.add(role, role=role)
    return running


def test_a_manager_reads_every_character_and_decides_on_a_phone(running, new_tab, expect):
    agent, hidden = running.acting_as("member"), "shop\u202e<b>" + "x" * 300
    url = call(agent, "pay_send", to=hidden, amount=2**70).json()["error"]["url"]
    call(agent, "pay_send")
    member = open_link(new_tab(), running, "member")
    member.goto(url)
    expect(member.main).to_contain_text("waits for someone else who holds pay.approve")
    tab = open_link(new_tab(**PHONE), running, "manager")
    expect(tab.locator("nav a", has_text="Approvals")).to_contain_text("2")
    tab.goto(url)
    expect(tab.locator("pre")).to_have_text(["shop⟨U+202E⟩<b>" + "x" * 300, str(2**70)])
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375
    tab.click("Approve")
    expect(tab.main).to_contain_text("It runs once")
    assert call(agent, "pay_send", to=hidden, amount=2**70).status_code == 200
    tab.visit("approvals").click("Deny")
    tab.field("Reason").fill("Not today.")
    tab.confirm("Deny")
    assert "Not today." in call(agent, "pay_send").text


def test_the_catalog_puts_a_tools_questions(running, new_tab, expect):
    tab = open_link(new_tab(), running, "member").visit("catalog?open=tool:pay_greet")
    tab.click("Run")
    expect(tab.dialog).to_contain_text("Your name?")
    tab.dialog.get_by_role("textbox").fill("Ada")
    tab.confirm("Answer")
    expect(tab.main).to_contain_text("Hello, Ada.")


def test_the_link_in_a_refusal_sets_the_secret(running, new_tab, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "k" * 32)
    agent, tab = running.acting_as("member"), open_link(new_tab(), running, "member")
    tab.goto(call(agent, "pay_login").json()["error"]["url"])
    tab.field("Secret").fill("member's key")
    tab.confirm("Save")
    assert call(agent, "pay_login").status_code == 200


def test_an_admin_sees_a_servers_change_and_accepts_it(start, tmp_path, new_tab, expect):
    stub = Stub(tmp_path)
    running = start(config=stub.config())
    running.admin.members.add("admin", role="admin")
    stub.offer(tool("go"), tool("new"))
    owner = running.acting_as()
    call(owner, "s_go", do="notify")
    wait_for(lambda: owner.get("/v1/admin/servers").json()[0]["changes"])
    tab = open_link(new_tab(), running, "admin").visit("packages")
    tab.click("Review changes s")
    expect(tab.dialog).to_contain_text("1 member with the role owner would gain s_new.")
    tab.confirm("Accept")
    assert call(owner, "s_new").status_code == 200


def test_a_member_signs_in_to_a_mounted_host(start, running, tmp_path, new_tab, expect):
    table = {"url": f"{running.url}/mcp", "oauth": True}
    near = start(db=tmp_path / "near.db", config={"servers": {"far": table}})
    tab = open_link(open_link(new_tab(), running, "member"), near, "owner")
    tab.visit("access").click("Sign in to far")
    tab.get_by_role("button", name="Allow").click()
    expect(tab.locator("#toasts")).to_contain_text("Signed in to far.")
    agent = near.acting_as()
    wait_for(lambda: call(agent, "far_pay_note").status_code == 200)
    assert running.admin.receipts.list().receipts[0].user == "member"


def test_a_pasted_secret_keeps_its_lines(running, new_tab, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "k" * 32)
    key = "-----BEGIN KEY-----\nabcdefgh\n-----END KEY-----"
    tab = open_link(new_tab(permissions=["clipboard-write"]), running, "member")
    tab.visit("access/pay/token").field("Secret").focus()
    tab.evaluate("key => navigator.clipboard.writeText(key)", key + "\n")
    tab.keyboard.press("ControlOrMeta+V")
    with tab.expect_request("**/secrets/pay/token") as sent:
        tab.keyboard.press("Enter")
    assert sent.value.post_data_json == {"value": key}


def test_a_server_cannot_offer_its_own_page_for_a_secret(start, tmp_path, sign_in, expect):
    stub = Stub(tmp_path)
    data = {"class": "SecretRequired", "url": "https://example.com/"}
    stub.answer({"tools/call": {"error": {"code": -32000, "message": "No key.", "data": data}}})
    tab = sign_in(start(config=stub.config()), at="catalog?open=tool:s_go")
    tab.click("Run")
    expect(tab.get_by_role("alert")).to_have_text("No key.")
    expect(tab.field("Result").get_by_role("link")).to_have_count(0)
