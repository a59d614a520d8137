"""Tollbar beside FastMCP and the official SDK. docs/performance.md has the method."""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks import stores, tools
from tests.benchmarks.load import Calling, Lists, drive
from tests.benchmarks.report import hardware, number, spread, table
from tests.benchmarks.servers import Server, on_uvicorn, serve
from tests.support.databases import Cluster
from tests.support.mcp import LEGACY

CONNECTIONS = 32
GROWTH = 10

TOLLBAR, EMBEDDED, FASTMCP, SDK = "Tollbar", "Tollbar on uvicorn", "FastMCP", "Official SDK"
WORKERS, POSTGRES = "Tollbar, two workers", "Tollbar, PostgreSQL"
FULL, SPREAD = "Tollbar, full host", "Tollbar, full host, every credential and tool"
CALL, ALONE = f"`tools/call`, {CONNECTIONS} connections", "`tools/call`, one connection"
OLDER, LIST = f"`tools/call` in revision {LEGACY}", "`tools/list`, 4 connections"
START = "Start and memory"
CPU, RATE, P50, P99 = "CPU µs", "Requests/s", "p50 ms", "p99 ms"
FIRST, LISTED, MEMORY = "First answer ms", "First listing ms", "Resident MiB after load"

GOALS = [
    ("Call: FastMCP / Tollbar", CALL, CPU, FASTMCP, TOLLBAR, ">=", 2),
    ("Call: official SDK / Tollbar on uvicorn", CALL, CPU, SDK, EMBEDDED, ">=", 2),
    ("Listing: FastMCP / Tollbar", LIST, CPU, FASTMCP, TOLLBAR, ">=", 40),
    ("Start to first answer: FastMCP / Tollbar", START, FIRST, FASTMCP, TOLLBAR, ">=", 3),
    ("Memory: Tollbar / FastMCP", START, MEMORY, TOLLBAR, FASTMCP, "<=", 0.6),
    ("Call: full host / empty host", CALL, CPU, FULL, TOLLBAR, "<=", 1.15),
    ("Start: ten times the tools / Tollbar", START, FIRST, FULL, TOLLBAR, "<=", 11),
    ("Listing: ten times the tools / Tollbar", LIST, CPU, FULL, TOLLBAR, "<=", 11),
]


class Sizes(NamedTuple):
    packages: int = 20
    credentials: int = 10_000
    receipts: int = 1_000_000
    rounds: int = 15
    seconds: float = 0.75


TINY = Sizes(packages=1, credentials=20, receipts=1_000, rounds=1, seconds=0.3)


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
        db, seen = folder / "full.db", tools.visible(sizes.packages * GROWTH)
        self._add(FULL, serve(), large, db, stores.mint(db, sizes.credentials), seen)
        self._everything = Calling(self._tokens[FULL], seen)
        with self._servers[FULL]() as server:
            drive(server.port, self._everything, CONNECTIONS, requests=sizes.credentials)
        stores.add_receipts(db, sizes.receipts)

    def _add(self, name, command, site, db, tokens, seen, beside=None):
        self._tokens[name], self._tools[name] = tokens, seen
        self._servers[name] = partial(Server, command, site, db, self._calling(name), beside)

    def _calling(self, name, **options):
        return Calling(self._tokens[name][:1], self._seen, **options)

    def _listing(self, name):
        return Lists(self._tokens[name][:1], self._tools[name])

    def under_load(self):
        rivals = (TOLLBAR, EMBEDDED, FASTMCP, SDK)
        runs = [
            *((CALL, name, self._calling(name), CONNECTIONS) for name in (*rivals, FULL)),
            (CALL, SPREAD, self._everything, CONNECTIONS),
            *((CALL, name, self._calling(name), CONNECTIONS) for name in (WORKERS, POSTGRES)),
            *((OLDER, name, self._calling(name, revision=LEGACY), CONNECTIONS) for name in rivals),
            *((ALONE, name, self._calling(name), 1) for name in (*rivals, POSTGRES)),
            *((LIST, name, self._listing(name), 4) for name in (*rivals, FULL)),
        ]
        with ExitStack() as stack:
            servers = {name: stack.enter_context(new()) for name, new in self._servers.items()}
            running = servers | {SPREAD: servers[FULL]}
            for _, name, work, connections in runs:
                drive(running[name].port, work, connections, seconds=self._sizes.seconds / 3)
            for round in range(self._sizes.rounds):
                # Back and forth, so that a drift in the machine's speed favours no one.
                for title, name, work, connections in runs[:: -1 if round % 2 else 1]:
                    self._measure(self.figures[title][name], running[name], work, connections)
                for name in (*rivals, FULL):
                    self.figures[START][name][MEMORY].append(servers[name].resident_mib())

    def _measure(self, figures, server, work, connections):
        before = server.cpu_seconds()
        timing = drive(server.port, work, connections, seconds=self._sizes.seconds)
        figures[CPU].append((server.cpu_seconds() - before) / len(timing.latencies) * 1e6)
        figures[RATE].append(len(timing.latencies) / timing.seconds)
        figures[P50].append(timing.percentile(50) * 1e3)
        figures[P99].append(timing.percentile(99) * 1e3)

    def from_cold(self):
        for _ in range(self._sizes.rounds):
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


if __name__ == "__main__":
    main()
