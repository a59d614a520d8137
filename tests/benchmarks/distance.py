"""A mounted server and a database that are far away, and an agent that pauses between calls."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter, sleep

import httpx

from tests.benchmarks import tools
from tests.benchmarks.load import Calling
from tests.benchmarks.report import number, table
from tests.benchmarks.servers import Server, peer
from tests.helpers import mcp
from tests.helpers.databases import Cluster
from tests.helpers.processes import Served, wait_for
from tests.helpers.relay import Relay

DELAY_SECONDS = 0.05
CALLS_BY_PAUSE = {2: 9, 30: 3}
ECHO = {"text": "far"}


def timed_calls(client, pause, calls):
    """The median of calls that each follow a pause."""
    times = []
    for _ in range(calls):
        sleep(pause)
        start = perf_counter()
        result = mcp.call(client, "up_echo", ECHO)
        times.append(perf_counter() - start)
        assert result["structuredContent"] == {"result": "far"}, result
    return median(times)


def direct_client(url):
    """It never closes an idle connection, which is the best that a client can do."""
    return httpx.Client(base_url=url, trust_env=False, limits=httpx.Limits(keepalive_expiry=None))


def far_server(folder, calls_by_pause):
    (site := folder / "far" / "site").mkdir(parents=True)
    upstream = Server(peer("far", 0, ""), site, "", Calling(["none"], ["up_echo"]))
    with upstream, Relay(f"http://127.0.0.1:{upstream.port}", DELAY_SECONDS) as relay:
        config = f'servers.up.url = "{relay.url}/mcp/"'
        with Served(site.parent, config=config) as host, ThreadPoolExecutor() as threads:
            clients = [host.acting_as(), direct_client(relay.url)]
            wait_for(lambda: "up_echo" in mcp.tool_names(clients[0]))
            for client in clients:
                timed_calls(client, 0, 3)
            for pause, calls in calls_by_pause.items():
                turns = []
                for client in clients:
                    turns.append(threads.submit(timed_calls, client, pause, calls))
                    sleep(pause / 4)  # So that the two never call at the same moment.
                through, direct = (turn.result() * 1e3 for turn in turns)
                yield [f"{pause} s", number(through), number(direct), number(through / direct)]


def round_trips(folder):
    tools.install(folder / "site", 1)
    with Cluster() as cluster, Relay(cluster.url) as relay, Served(folder, relay.url) as host:
        client = host.acting_as()
        return relay.round_trips_of(lambda: mcp.call(client, "p0_t0", ECHO))


def report(folder, tiny):
    rows = far_server(folder, {0.1: 1} if tiny else CALLS_BY_PAUSE)
    title = f"A server {DELAY_SECONDS * 1e3:.0f} ms away, after a pause of"
    print(table([title, "Through the host ms", "Direct ms", "Ratio"], rows))
    print(f"A lone call takes {round_trips(folder)} round trips to PostgreSQL.\n")
