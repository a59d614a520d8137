from functools import partial
from itertools import count

import pytest

from tests.extensions.mounts.oauth_server import OAuthServer
from tests.extensions.mounts.test_oauth import agent_of, config, sign_in
from tests.helpers import a2a, mcp
from tests.helpers.bank import bank
from tests.helpers.ledgers import call, shop
from tests.helpers.packages import make_package
from tests.helpers.people import signed_in
from tests.helpers.processes import wait_for
from tests.helpers.relay import Relay
from tests.helpers.servers import Stub
from tollbar import Identity

pytestmark = pytest.mark.heavy

MORE = """
@tool(secrets=["token"])
async def private(ctx: Context) -> int:
    return len(ctx.secrets["token"])

@tool
async def keep(ctx: Context) -> None:
    await ctx.storage.set("kept", 1)
"""


@pytest.fixture
def relay(postgres, monkeypatch):
    monkeypatch.setenv("TOLLBAR_ENCRYPTION_KEY", "k" * 32)
    with Relay(postgres) as relay:
        yield relay


@pytest.fixture
def start_far(relay, start):
    """`start` is set up last, so that its hosts stop before the relay does."""
    return partial(start, db=relay.url)


def trips(relay, client, tool):
    return relay.round_trips_of(lambda: client.post(f"/v1/tools/{tool}").raise_for_status())


def test_a_lone_call_takes_four_round_trips(relay, start_far, tmp_path):
    """One to read the caller, two for the charge and one for the outcome."""
    running, ids = start_far(shop(tmp_path)), count()
    minted, capped = running.acting_as(), signed_in(running).workbench()
    calls = {
        "over MCP": lambda: mcp.call(minted, "shop_look"),
        "over A2A": lambda: a2a.send(minted, "shop_look", {}, str(next(ids))),
        "with a task id": lambda: call(minted, "look", str(next(ids))).raise_for_status(),
        "within an allowance": lambda: call(capped, "look").raise_for_status(),
        "that fails": lambda: call(minted, "fail"),
    }
    counted = {name: relay.round_trips_of(each) for name, each in calls.items()}
    assert counted == dict.fromkeys(calls, 4)


def test_a_products_own_login_adds_none(relay, start_far, tmp_path):
    identity = Identity(user="ada", role="member", episode="theirs", grants=["*=*:999"])
    running = start_far(shop(tmp_path), authenticate=lambda token: identity)
    assert trips(relay, running.client("theirs"), "shop_look") == 4


def test_rules_and_recorded_arguments_add_none(relay, start_far, tmp_path):
    settings = {"record-arguments": ["*"], "servers": {"s": Stub(tmp_path).table()}}
    running = start_far(shop(tmp_path), config=settings)
    rules, client = running.admin.rules, running.acting_as()
    wait_for(lambda: "s_go" in mcp.tool_names(client))
    rules.add("held", tools=["*"], after=["shop_fail"], approval="a.b")
    rules.add("asked", tools=["*"], when='user == "nobody"', approval="a.b")
    assert [trips(relay, client, tool) for tool in ("shop_look", "s_go")] == [4, 4]


def test_a_tool_that_could_be_waiting_for_an_approval_takes_five(relay, start_far, tmp_path):
    client = start_far(
        shop(tmp_path, "@tool\nasync def idle(ctx: Context): ..."), bank(tmp_path)
    ).acting_as()
    assert [trips(relay, client, tool) for tool in ("shop_look", "shop_idle")] == [4, 5]


def test_a_secret_adds_one_and_a_stored_value_two(relay, start_far, tmp_path):
    manifest = {"id": "own", "secrets": [{"id": "token"}]}
    running = start_far(make_package(tmp_path, manifest, MORE))
    client = running.acting_as()
    running.admin.secrets.set("own", "token", "tok-0123456789", user="owner")
    assert [trips(relay, client, tool) for tool in ("own_private", "own_keep")] == [5, 6]


def test_a_server_that_a_member_signs_in_to_takes_six(relay, start_far):
    with OAuthServer() as far:
        running = start_far(config=config(far))
        sign_in(running, far)
        counted = trips(relay, agent_of(running), "s_read")
        far.shutdown()
    assert counted == 6
