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

DELAYS_MS = (50, 100)
CALLS_BY_PAUSE = {2: 15, 30: 3}
WARM_UP_CALLS = 120
"""Until then SQLite's log is still growing, which makes each commit slower."""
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


def far_server(folder, delay_ms, warm_up, calls_by_pause):
    (site := folder / f"far-{delay_ms}" / "site").mkdir(parents=True)
    upstream = Server(peer("far", 0, ""), site, "", Calling(["none"], ["up_echo"]))
    with upstream, Relay(f"http://127.0.0.1:{upstream.port}", delay_ms / 1e3) as relay:
        config = f'servers.up.url = "{relay.url}/mcp/"'
        with Served(site.parent, config=config) as host, ThreadPoolExecutor() as threads:
            clients = [host.acting_as(), direct_client(relay.url)]
            wait_for(lambda: "up_echo" in mcp.tool_names(clients[0]))
            for client in clients:
                timed_calls(client, 0, warm_up)
            for pause, calls in calls_by_pause.items():
                turns = []
                for client in clients:
                    turns.append(threads.submit(timed_calls, client, pause, calls))
                    sleep(pause / 4)  # So that the two never call at the same moment.
                through, direct = (turn.result() * 1e3 for turn in turns)
                yield [
                    f"{delay_ms} ms, {pause} s",
                    *map(number, (through, direct, through / direct)),
                ]


def round_trips(folder):
    tools.install(folder / "site", 1)
    with Cluster() as cluster, Relay(cluster.url) as relay, Served(folder, relay.url) as host:
        client = host.acting_as()
        return relay.round_trips_of(lambda: mcp.call(client, "p0_t0", ECHO))


def report(folder, tiny):
    sizes = (1, {0.1: 1}) if tiny else (WARM_UP_CALLS, CALLS_BY_PAUSE)
    rows = [row for delay_ms in DELAYS_MS for row in far_server(folder, delay_ms, *sizes)]
    title = "A server's distance, and the pause"
    print(table([title, "Through the host ms", "Direct ms", "Ratio"], rows))
    print(f"A lone call takes {round_trips(folder)} round trips to PostgreSQL.\n")
