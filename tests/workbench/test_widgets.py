"""Widgets: the bridge, and the sandbox around them."""

import json
import subprocess

import pytest

import tollbar_notes
from tests.helpers.packages import make_package
from tests.helpers.processes import wait_for

pytestmark = pytest.mark.heavy

EXT_APPS = "@modelcontextprotocol/ext-apps@2.2.0"
BLOCKED = "Content Security Policy|sandbox|Unsafe attempt|Failed to fetch"
PROBE = """<h1>Probe</h1><a href="#end">Down</a><p id="end">End</p><script>
const heard = [];
let last = 0;
addEventListener("message", ({ data }) => heard.push(data));
const rpc = (method, params) => new Promise((resolve) => {
  const id = ++last;
  addEventListener("message", ({ data }) => data.id === id && resolve(data));
  parent.postMessage({ jsonrpc: "2.0", id, method, params }, "*");
});
const attempt = async (act) => {
  try { return await act(); } catch (error) { return error.name; }
};
</script>"""
CODE = """
@tool(widget="w")
def greet(ctx: Context, name: str = "nobody") -> dict:
    return {"greeting": f"Hello, {name}", "user": ctx.session.user}

@resource("probe://motto")
def motto() -> str:
    return "Look closely"

@resource("notes://{+anything}")
def overlap(anything: str) -> str:
    return "The probe's own"
"""
OFFICIAL = """
const show = (id, text) => (document.getElementById(id).textContent = text);
const app = new App({ name: "official", version: "1.0.0" });
app.ontoolinput = ({ arguments: { name } }) => show("input", name);
app.ontoolresult = ({ structuredContent }) => show("result", structuredContent.greeting);
app.onhostcontextchanged = ({ theme }) => theme && show("theme", theme);
app.onteardown = async () => {
  await app.callServerTool({ name: "probe_greet", arguments: { name: "goodbye" } });
  return {};
};
await app.connect();
show("theme", app.getHostContext().theme);
const called = await app.callServerTool({ name: "probe_greet", arguments: { name: "widget" } });
show("call", `${called.structuredContent.greeting} as ${called.structuredContent.user}`);
show("read", (await app.readServerResource({ uri: "probe://motto" })).contents[0].text);
show("list", (await app.listServerResources()).resources.map(({ uri }) => uri).join(" "));
"""


def probe_package(folder, html):
    manifest = {"id": "probe", "widgets": [{"id": "w", "title": "Probe", "file": "w.html"}]}
    return make_package(folder, manifest, CODE, {"w.html": html})


@pytest.fixture
def probed(start, tmp_path):
    """A host that notes every path asked of it, with a package whose id extends the probe's."""
    asked = []

    def noting(app):
        async def noted(scope, receive, send):
            asked.append(scope.get("path", ""))
            await app(scope, receive, send)

        return noted

    kin = make_package(tmp_path, "probe-two", "@tool\ndef greet() -> int:\n    return 2")
    running = start(tollbar_notes, probe_package(tmp_path, PROBE), kin, wrap=noting)
    running.asked = asked
    return running


@pytest.fixture
def tab(probed, sign_in):
    tab = sign_in(probed, "member", at="workspace?widget=probe_w")
    tab.inside = lambda code: tab.widget.locator("h1").evaluate(f"async () => {code}")
    tab.rpc = lambda method, **params: tab.inside(f"rpc({method!r}, {json.dumps(params)})")
    return tab


def test_the_notes_widget_adds_a_note_as_the_person(running, sign_in, expect):
    tab = sign_in(running, "member")
    tab.nav.get_by_role("link", name="Notes").click()
    tab.widget.get_by_label("New note").fill("Milk")
    tab.widget.get_by_role("button", name="Add note").click()
    expect(tab.widget.locator("#notes li")).to_contain_text("Milk")
    [note] = running.acting_as("viewer").post("/v1/tools/notes_list", json={}).json()["result"]
    assert (note["text"], note["author"]) == ("Milk", "member")


def test_a_widget_cannot_read_the_token(tab):
    assert tab.inside("origin") == "null"
    for place in ("sessionStorage", "top.sessionStorage", "top.location.href", "parent.document"):
        assert tab.inside(f"attempt(() => {place})") == "SecurityError"
    assert "result" in tab.rpc("ui/initialize")
    assert "result" in tab.rpc("tools/call", name="probe_greet")
    assert tab.token not in tab.inside("JSON.stringify([heard, document.referrer, name])")


def test_a_widget_reaches_only_its_own_packages_tools(tab, probed):
    assert [each["name"] for each in tab.rpc("tools/list")["result"]["tools"]] == ["probe_greet"]
    assert tab.rpc("tools/call", name="probe_greet")["result"]["isError"] is False
    missing = tab.rpc("tools/call", name="probe_none")["error"]
    for name in ("notes_add", "probe-two_greet", "nothing_at_all"):
        refusal = tab.rpc("tools/call", name=name, arguments={"text": "Milk"})["error"]
        assert refusal["code"] == missing["code"]
    assert tab.rpc("tools/call", name=["probe_greet"])["error"]["code"] == missing["code"]
    for method in ("prompts/list", "skills/list", "constructor"):
        assert tab.rpc(method)["error"]["code"] == -32601
    assert [each.surface for each in probed.admin.receipts.list().receipts] == ["probe_greet"]


def test_a_widget_reads_only_its_own_packages_resources(tab, probed):
    probed.acting_as("member").post("/v1/tools/notes_add", json={"text": "Milk"})
    listed = tab.rpc("resources/list")["result"]["resources"]
    assert {each["uri"] for each in listed} == {"probe://motto", "ui://probe/w"}
    [template] = tab.rpc("resources/templates/list")["result"]["resourceTemplates"]
    assert template["name"] == "probe_overlap"
    [own] = tab.rpc("resources/read", uri="notes://other")["result"]["contents"]
    assert own["text"] == "The probe's own"
    for uri in ("notes://note/1", "ui://notes/board", "skill://notes/keeping-notes/SKILL.md"):
        assert tab.rpc("resources/read", uri=uri)["error"]["code"] == -32002


def test_the_bridge_answers_only_its_own_frame(tab, probed):
    call = {"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": {"name": "probe_greet"}}
    tab.evaluate("call => postMessage(call, '*')", call)
    tab.inside(f"top.postMessage({json.dumps(call)}, '*')")
    assert "result" in tab.rpc("tools/call", name="probe_greet")
    assert len(probed.admin.receipts.list().receipts) == 1


def test_a_widget_has_no_network_and_is_stopped_if_it_navigates(tab, probed, expect):
    tab.may_log(BLOCKED)
    away = f"{probed.url}/away"
    assert tab.inside(f"attempt(() => fetch('{away}', {{mode: 'no-cors'}}))") == "TypeError"
    tab.inside(f"new Promise((onerror) => Object.assign(new Image(), {{onerror, src: '{away}'}}))")
    assert tab.inside(f"open('{away}')") is None
    for frame in ("top", "parent"):
        assert tab.inside(f"attempt(() => {frame}.location.replace('{away}'))") == "SecurityError"
    tab.widget.get_by_role("link", name="Down").click()
    assert "result" in tab.rpc("ping")
    tab.inside(f"void setTimeout(() => location.assign('{away}'))")
    expect(tab.get_by_role("alert")).to_contain_text("tried to leave its page")
    assert "/away" not in probed.asked
    tab.click("Try again")
    assert "result" in tab.rpc("ping")


def test_a_widget_opens_a_link_only_once_the_person_agrees(tab, probed, expect):
    for url in ("javascript:1", f"{probed.url}/workbench#token={'0' * 64}"):
        assert tab.rpc("ui/open-link", url=url)["result"] == {"isError": True}
    url = f"{probed.url.replace('127.0.0.1', 'localhost')}/v1/health"
    tab.inside(f"void rpc('ui/open-link', {{url: '{url}'}})")
    expect(tab.dialog).to_contain_text(url)
    assert "/v1/health" not in probed.asked
    with tab.context.expect_page() as opened:
        tab.confirm("Open link")
    expect(opened.value).to_have_url(url)
    assert opened.value.evaluate("opener") is None


def test_a_widget_opened_as_a_page_of_its_own_cannot_act_on_the_hosts_origin(tab, probed):
    tab.may_log(BLOCKED)
    tab.set_extra_http_headers({"Authorization": f"Bearer {tab.token}"})
    tab.goto(f"{probed.url}/v1/widgets/probe_w")
    probed.asked.clear()
    assert tab.evaluate("origin") == "null"
    assert tab.evaluate("attempt(() => sessionStorage.length)") == "SecurityError"
    assert tab.evaluate("attempt(() => fetch('/v1/session'))") == "TypeError"
    assert "/v1/session" not in probed.asked


@pytest.fixture
def official_widget(tmp_path):
    """The official client's own bundle, inlined, and a widget written with it."""
    quiet = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund", "--silent"]
    subprocess.run(["npm", "install", "--prefix", tmp_path, *quiet, EXT_APPS], check=True)
    package = tmp_path / "node_modules" / EXT_APPS.rpartition("@")[0]
    code, _, exports = (package / "dist/src/app-with-deps.js").read_text().rpartition("export{")
    names = dict(reversed(each.split(" as ")) for each in exports.partition("}")[0].split(","))
    fields = "".join(
        f"<p id={id}></p>" for id in ["input", "result", "theme", "call", "read", "list"]
    )
    return f"{fields}<script type=module>{code}\n{{const App = {names['App']};{OFFICIAL}}}</script>"


def test_a_widget_written_with_the_official_client_works(
    start, tmp_path, official_widget, sign_in, expect
):
    running = start(tollbar_notes, probe_package(tmp_path, official_widget))
    tab = sign_in(running, "member", at="catalog?open=tool:probe_greet")
    tab.field("name").fill("form")
    tab.click("Run")
    shown = ["form", "Hello, form", "light", "Hello, widget as member", "Look closely"]
    expect(tab.widget.locator("p")).to_have_text([*shown, "probe://motto ui://probe/w"])
    tab.wait_for_function("() => document.querySelector('iframe').style.height")
    tab.emulate_media(color_scheme="dark")
    expect(tab.widget.locator("#theme")).to_have_text("dark")
    with tab.expect_request(lambda request: "goodbye" in (request.post_data or "")):
        tab.nav.get_by_role("link", name="Workspace").click()


def test_a_result_that_came_while_its_entry_was_closed_keeps_its_widget(probed, sign_in, expect):
    tab, held = sign_in(probed, "member", at="catalog?open=tool:probe_greet"), []
    tab.clock.install()
    tab.route("**/mcp", lambda route: held.append(route), times=1)
    tab.click("Run")
    wait_for(lambda: tab.title() and held)
    result = tab.field("Result").element_handle()
    tab.visit("catalog?open=tool:notes_list")
    held[0].continue_()
    wait_for(lambda: "completed" in result.text_content())
    tab.go_back()
    expect(tab.widget.locator("h1")).to_have_text("Probe")
    tab.settle()
    tab.clock.fast_forward(20_000)
    expect(tab.widget.locator("h1")).to_have_text("Probe")
