"""Running a call: its questions, a lost reply, a revoke and a stop."""

import pytest

from tests.helpers.bank import CODE, MANIFEST
from tests.helpers.packages import make_package
from tests.helpers.processes import wait_for

pytestmark = pytest.mark.heavy

MORE = """
from typing import Annotated
from msgspec import Meta

@tool(requires=["pay.use"])
async def code(ctx: Context) -> str:
    return f"Got {await ctx.ask('The code?', Annotated[str, Meta(max_length=3)])}."
"""
HELLO = {"id": "hello", "steps": [{"tool": "pay_note"}, {"tool": "pay_greet"}]}


@pytest.fixture
def package(tmp_path):
    workflows = [*MANIFEST["workflows"], HELLO]
    return make_package(tmp_path, MANIFEST | {"workflows": workflows}, CODE + MORE)


@pytest.fixture
def running(start, package):
    return start(package)


def revoke_all(running):
    for each in running.admin.sessions.list():
        running.admin.sessions.revoke(each.credential_id)


def sign_in_again(tab, running):
    tab.field("Link or token").fill(running.token("member"))
    tab.keyboard.press("Enter")
    tab.get_by_role("dialog", name="Sign in again").wait_for(state="detached")


def test_a_wrong_answer_is_marked_and_the_question_stays_open(running, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_code")
    tab.may_log("status of 400")
    tab.click("Run")
    tab.field("value").fill("12345")
    tab.keyboard.press("Enter")
    expect(tab.dialog.locator(".complaint")).to_have_text("Use at most 3 characters")
    tab.field("value").fill("123")
    tab.confirm("Answer")
    expect(tab.field("Result")).to_contain_text("Got 123.")


@pytest.mark.parametrize("surface", ["tool:pay_greet", "workflow:pay_hello"])
def test_a_question_that_times_out_closes(start, package, sign_in, expect, surface):
    running = start(package, config={"limits": {"wait-seconds": 1}})
    tab = sign_in(running, "member", at=f"catalog?open={surface}")
    tab.may_log("Failed to load")
    tab.click("Run")
    expect(tab.field("Result")).to_contain_text("Nobody answered")
    expect(tab.locator("dialog")).to_have_count(0)


def test_a_workflow_puts_its_steps_question(running, package, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=workflow:pay_hello")
    tab.click("Run")
    tab.field("value").fill("Ada")
    tab.confirm("Answer")
    expect(tab.field("Result")).to_contain_text("Hello, Ada.")
    assert package.ran == ["note"]


def test_a_workflow_goes_on_after_an_approval_and_a_reload(running, package, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=workflow:pay_run")
    tab.may_log("status of 403")
    tab.click("Run")
    tab.get_by_role("link", name="Open the approval").wait_for()
    running.admin.approvals.approve(running.admin.approvals.list()[0].id)
    tab.reload()
    tab.click("Run")
    expect(tab.field("Result")).to_contain_text("Sent 1.")
    assert package.ran == ["note", "send"]


def test_run_after_a_lost_reply_gives_the_first_result(running, package, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_note")
    tab.may_log("ERR_FAILED")
    tab.route("**/mcp", lambda route: (route.fetch(), route.abort()), times=1)
    for shown, runs in (("it will not run twice", 1), ("completed", 1), ("completed", 2)):
        tab.click("Run")
        tab.settle()
        expect(tab.field("Result")).to_contain_text(shown)
        assert len(package.ran) == runs


def test_a_revoke_during_a_question_keeps_the_answer_and_frees_run(running, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_greet")
    tab.may_log("status of 401")
    tab.click("Run")
    tab.field("value").fill("Ada")
    revoke_all(running)
    expect(tab.field("Result")).to_contain_text("revoked")
    tab.come_back()
    sign_in_again(tab, running)
    tab.click("Run")
    expect(tab.field("value")).to_have_value("Ada")
    tab.confirm("Answer")
    expect(tab.field("Result")).to_contain_text("Hello, Ada.")


def test_a_revoke_and_then_the_sidebar_keep_the_form(running, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_send")
    tab.may_log("status of 401")
    tab.field("to").fill("Ada")
    revoke_all(running)
    tab.nav.get_by_role("link", name="Usage").click()
    tab.get_by_role("button", name="Back to the page").click()
    expect(tab.field("to")).to_have_value("Ada")
    tab.nav.get_by_role("link", name="Usage").click()
    sign_in_again(tab, running)
    tab.get_by_role("heading", name="Usage", exact=True).wait_for()
    tab.go_back()
    expect(tab.field("to")).to_have_value("Ada")


def test_a_stopped_call_no_longer_reads_running(running, package, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_slow")
    tab.click("Run")
    wait_for(lambda: package.ran == ["slow"])
    tab.visit("episodes?id=work").click("pay_slow")
    tab.get_by_role("button", name="Stop this call").click()
    expect(tab.dialog).to_contain_text("Cancelled")
    expect(tab.rows("Receipts")).not_to_contain_text("running")


def test_a_failure_in_a_drawer_is_in_sight(running, package, sign_in, expect):
    tab = sign_in(running, "member", at="catalog?open=tool:pay_slow")
    tab.may_log("ERR_FAILED")
    tab.click("Run")
    wait_for(lambda: package.ran == ["slow"])
    tab.visit("episodes?id=work").click("pay_slow")
    tab.route("**/v1/cancel", lambda route: route.abort(), times=1)
    stop, toast = tab.get_by_role("button", name="Stop this call"), tab.locator(".toast")
    stop.click()
    expect(toast).to_contain_text("did not answer")
    place = toast.bounding_box()
    shown = tab.screenshot(clip=place, animations="disabled")
    toast.evaluate("toast => toast.remove()")
    assert tab.screenshot(clip=place, animations="disabled") != shown
    stop.click()
