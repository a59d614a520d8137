"""Tollbar beside FastMCP and the official SDK. docs/performance.md has the method."""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import tomlkit

from tests.benchmarks import stores, tools
from tests.benchmarks.load import Calling, Lists, drive
from tests.benchmarks.report import hardware, number, spread, table
from tests.benchmarks.servers import Server, floor, on_uvicorn, serve, stdio_server
from tests.support.databases import Cluster
from tests.support.mcp import LEGACY
from tests.support.processes import tollbar

CONNECTIONS = 32
GROWTH = 10

TOLLBAR, EMBEDDED, FASTMCP, SDK = "Tollbar", "Tollbar on uvicorn", "FastMCP", "Official SDK"
WORKERS, POSTGRES = "Tollbar, two workers", "Tollbar, PostgreSQL"
FULL, SPREAD = "Tollbar, full host", "Tollbar, full host, every credential and tool"
CLIENT, GATEWAY, PROXY = "Tollbar, a client's token", "Tollbar's gateway", "FastMCP's proxy"
ONE, ISOLATED = "Tollbar, one package", "Tollbar, one package, isolated"
BARE, BARE_UVICORN = "Floor: HTTP alone", "Floor: HTTP alone, on uvicorn"
WRITES = "Floor: HTTP and the two writes"
CALL, ALONE = f"`tools/call`, {CONNECTIONS} connections", "`tools/call`, one connection"
OLDER, LIST = f"`tools/call` in revision {LEGACY}", "`tools/list`, 4 connections"
START = "Start and memory"
CPU, RATE, P50, P99 = "CPU µs", "Requests/s", "p50 ms", "p99 ms"
FIRST, LISTED, MEMORY = "First answer ms", "First listing ms", "Resident MiB after load"

GOALS = [
    ("Lone call's latency: FastMCP / Tollbar", ALONE, P50, FASTMCP, TOLLBAR, ">=", 1),
    ("CPU per call: FastMCP / Tollbar", CALL, CPU, FASTMCP, TOLLBAR, ">=", 3),
    ("CPU per call: official SDK / Tollbar on uvicorn", CALL, CPU, SDK, EMBEDDED, ">=", 2),
    ("A gateway's CPU per call: FastMCP / Tollbar", CALL, CPU, PROXY, GATEWAY, ">=", 2),
    ("CPU per call: isolated / in-process", CALL, CPU, ISOLATED, ONE, "<=", 1.6),
    ("CPU per call: a client's token / a minted one", CALL, CPU, CLIENT, TOLLBAR, "<=", 1.1),
    ("CPU per call: PostgreSQL / SQLite", CALL, CPU, POSTGRES, TOLLBAR, "<=", 2),
    ("CPU per call: all of the full host / Tollbar", CALL, CPU, SPREAD, TOLLBAR, "<=", 1.15),
    ("CPU per listing: FastMCP / Tollbar", LIST, CPU, FASTMCP, TOLLBAR, ">=", 148),
    ("Start to first answer: FastMCP / Tollbar", START, FIRST, FASTMCP, TOLLBAR, ">=", 5),
    ("Memory: Tollbar / FastMCP", START, MEMORY, TOLLBAR, FASTMCP, "<=", 0.47),
    ("Start: full host / Tollbar", START, FIRST, FULL, TOLLBAR, "<=", 11),
    ("CPU per listing: full host / Tollbar", LIST, CPU, FULL, TOLLBAR, "<=", 11),
]


class Sizes(NamedTuple):
    packages: int = 20
    credentials: int = 10_000
    receipts: int = 1_000_000
    rounds: int = 25
    seconds: float = 0.4
    starts: int = 9


TINY = Sizes(packages=2, credentials=20, receipts=1_000, rounds=1, seconds=0.2, starts=1)


class Bench:
    def __init__(self, folder, cluster, sizes):
        self._sizes = sizes
        self.figures = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        """By work, server and unit: one value a round."""
        self._servers, self._tokens, self._tools = {}, {}, {}
        small = tools.install(folder / "small", sizes.packages)
        large = tools.install(folder / "large", sizes.packages * GROWTH)
        self._seen = tools.visible(sizes.packages)
        for name, db in {
            TOLLBAR: folder / "serve.db",
            EMBEDDED: folder / "embedded.db",
            WORKERS: folder / "workers.db",
            POSTGRES: cluster.url,
        }.items():
            command = {
                EMBEDDED: on_uvicorn("tollbar", sizes.packages, ""),
                WORKERS: serve("--workers", 2),
            }.get(name, serve())
            beside = cluster.pid if name == POSTGRES else None
            self._add(name, command, small, db, stores.mint(db, 1), self._seen, beside)
        for name, app in {FASTMCP: "fastmcp", SDK: "sdk"}.items():
            tokens = self._tokens[TOLLBAR]
            self._add(name, on_uvicorn(app, sizes.packages, *tokens), small, "", tokens, self._seen)
        for name, command in {
            BARE: floor("hypercorn", "bare"),
            BARE_UVICORN: floor("uvicorn", "bare"),
            WRITES: floor("hypercorn", "recording"),
        }.items():
            self._add(name, command, small, "", self._tokens[TOLLBAR], self._seen)
        self._add_gateways(folder, small)
        (config := folder / "isolated.toml").write_text('isolated = ["p0"]')
        db, seen = folder / "isolated.db", tools.visible(1)
        self._add(ISOLATED, serve("--config", config), small, db, stores.mint(db, 1), seen)
        self._client_db = db = folder / "client.db"
        self._add(CLIENT, serve(), small, db, stores.mint(db, 1), self._seen)
        db, seen = folder / "full.db", tools.visible(sizes.packages * GROWTH)
        self._add(FULL, serve(), large, db, stores.mint(db, sizes.credentials), seen)
        self._everything = Calling(self._tokens[FULL], seen)
        with self._servers[FULL]() as server:
            drive(server.port, self._everything, CONNECTIONS, requests=sizes.credentials)
        stores.add_receipts(db, sizes.receipts)

    def _add_gateways(self, folder, site):
        table = {
            "command": stdio_server(),
            "read-tools": ["*"],
            "default-role-grants": {"viewer": ["up.read"]},
        }
        (config := folder / "gateway.toml").write_text(tomlkit.dumps({"servers": {"up": table}}))
        tokens = stores.mint(db := folder / "gateway.db", 1)
        # Met beforehand, since the host does not wait long for a server that it has never met.
        tollbar(folder, "server", "diff", "up", "--db", db, "--config", config).check_returncode()
        self._add(GATEWAY, serve("--config", config), site, db, tokens, ["up_echo"], alone=True)
        self._add(PROXY, on_uvicorn("proxy", 0, *tokens), site, "", tokens, ["up_echo"], alone=True)

    def _add(self, name, command, site, db, tokens, seen, beside=None, alone=False):
        self._tokens[name], self._tools[name] = tokens, seen
        self._servers[name] = partial(Server, command, site, db, self._calling(name), beside, alone)

    def _calling(self, name, **options):
        return Calling(self._tokens[name][:1], self._tools[name][: len(self._seen)], **options)

    def _listing(self, name):
        return Lists(self._tokens[name][:1], self._seen if name == ISOLATED else self._tools[name])

    def _runs(self):
        """The two rows of each ratio are neighbours where they can be, as the machine drifts."""
        rivals = (FASTMCP, TOLLBAR, EMBEDDED, SDK)
        order = (POSTGRES, FASTMCP, TOLLBAR, CLIENT, FULL, WORKERS, EMBEDDED, SDK, GATEWAY, PROXY)
        calls = [(CALL, name, self._calling(name), CONNECTIONS) for name in (*order, ISOLATED)]
        calls.insert(4, (CALL, SPREAD, self._everything, CONNECTIONS))
        lone = (WRITES, *rivals, ISOLATED, POSTGRES)
        one = Calling(self._tokens[TOLLBAR], self._tools[ISOLATED])
        return [
            *calls,
            (CALL, ONE, one, CONNECTIONS),
            *((CALL, name, self._calling(name), CONNECTIONS) for name in (BARE, BARE_UVICORN)),
            *((OLDER, name, self._calling(name, revision=LEGACY), CONNECTIONS) for name in rivals),
            *((ALONE, name, self._calling(name), 1) for name in lone),
            *((LIST, name, self._listing(name), 4) for name in (*rivals, FULL)),
        ]

    def under_load(self):
        with ExitStack() as stack:
            servers = {name: stack.enter_context(new()) for name, new in self._servers.items()}
            self._tokens[CLIENT] = [stores.sign_in(self._client_db, servers[CLIENT].port)]
            running, runs = servers | {SPREAD: servers[FULL], ONE: servers[TOLLBAR]}, self._runs()
            for _, name, work, connections in runs:
                drive(running[name].port, work, connections, seconds=self._sizes.seconds)
            for round in range(self._sizes.rounds):
                # Back and forth, so that a drift in the machine's speed favours no one.
                for title, name, work, connections in runs[:: -1 if round % 2 else 1]:
                    self._measure(self.figures[title][name], running[name], work, connections)
            for name in (TOLLBAR, EMBEDDED, FASTMCP, SDK, FULL, ISOLATED):
                self.figures[START][name][MEMORY] = [
                    servers[name].resident_mib()
                ] * self._sizes.starts
            self.children_mib = servers[ISOLATED].children_mib()

    def _measure(self, figures, server, work, connections):
        before = server.cpu_seconds()
        timing = drive(server.port, work, connections, seconds=self._sizes.seconds)
        figures[CPU].append((server.cpu_seconds() - before) / len(timing.latencies) * 1e6)
        figures[RATE].append(len(timing.latencies) / timing.seconds)
        figures[P50].append(timing.percentile(50) * 1e3)
        figures[P99].append(timing.percentile(99) * 1e3)

    def from_cold(self):
        for _ in range(self._sizes.starts):
            for name, figures in self.figures[START].items():
                with self._servers[name]() as server:
                    figures[FIRST].append(server.start_seconds * 1e3)
                    listed = drive(server.port, self._listing(name), 1, requests=1)
                    figures[LISTED].append(listed.seconds * 1e3)


def goals(figures):
    for title, work, unit, above, below, sign, goal in GOALS:
        pairs = zip(figures[work][above][unit], figures[work][below][unit], strict=True)
        ratios = [first / second for first, second in pairs]
        met = median(ratios) >= goal if sign == ">=" else median(ratios) <= goal
        yield [title, spread(ratios), f"{sign} {goal}", "met" if met else "missed"]


def show(figures):
    print(table(["Ratio", "Measured", "Goal", ""], goals(figures)))
    for work, servers in figures.items():
        rows = [
            [
                name,
                *(number(median(v)) if unit in (P50, P99) else spread(v) for unit, v in f.items()),
            ]
            for name, f in servers.items()
        ]
        print(table([work, *servers[TOLLBAR]], rows))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it works")
    sizes = TINY if parser.parse_args().tiny else Sizes()
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory(prefix="tollbar-bench-") as folder, Cluster() as cluster:
        bench = Bench(Path(folder), cluster, sizes)
        bench.under_load()
        bench.from_cold()
    show(bench.figures)
    own, reaper = sorted(bench.children_mib, reverse=True)
    print(f"An isolated package's process has {own:.1f} MiB, and the reaper {reaper:.1f}.")


if __name__ == "__main__":
    main()
