"""Tollbar beside FastMCP and the official SDK."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from statistics import fmean
from typing import NamedTuple

import tomlkit

from tests.benchmarks import stores, tools
from tests.benchmarks.goals import (
    ALONE,
    CALL,
    CLIENT,
    CONNECTIONS,
    CPU,
    EMBEDDED,
    FASTMCP,
    FIRST,
    FULL,
    GATEWAY,
    HYPERCORN,
    ISOLATED,
    LIST,
    LISTED,
    MEMORY,
    OLDER,
    ONE,
    OWN,
    P50,
    P99,
    POSTGRES,
    PROXY,
    RATE,
    RATIOS,
    RULED,
    SDK,
    SPREAD,
    START,
    TOLLBAR,
    UVICORN,
    WORKERS,
)
from tests.benchmarks.load import Calling, Lists, drive, measure
from tests.benchmarks.report import number, ratio_of, table
from tests.benchmarks.servers import Server, peer, serve, stdio_server
from tests.helpers.databases import Cluster
from tests.helpers.mcp import LEGACY
from tests.helpers.processes import tollbar

GROWTH = 10


class Sizes(NamedTuple):
    packages: int = 20
    credentials: int = 10_000
    receipts: int = 1_000_000
    rounds: int = 32
    seconds: float = 0.2
    starts: int = 10
    spacing: int = 4
    """A row that is in no ratio has a turn in one of so many rounds."""
    warm: bool = True


TINY = Sizes(
    packages=2, credentials=20, receipts=1_000, rounds=1, seconds=0.1, starts=1, warm=False
)


class Bench:
    def __init__(self, folder, cluster, sizes):
        self._sizes = sizes
        self.figures = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        """By work, server and unit: one value a turn."""
        self.pairs = defaultdict(list)
        """By ratio: its two values, from turns that followed each other."""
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
                EMBEDDED: peer("tollbar", sizes.packages, ""),
                WORKERS: serve("--workers", 2),
            }.get(name, serve())
            beside = cluster.pid if name == POSTGRES else None
            self._add(name, command, small, db, stores.mint(db, 1), self._seen, beside)
        for name, app in {FASTMCP: "fastmcp", SDK: "sdk"}.items():
            tokens = self._tokens[TOLLBAR]
            self._add(name, peer(app, sizes.packages, *tokens), small, "", tokens, self._seen)
        for name, app in {HYPERCORN: "hypercorn", UVICORN: "uvicorn"}.items():
            self._add(name, peer(app, 0, ""), small, "", ["none"], self._seen)
        self._add_gateways(folder, small)
        self._add_restricted(folder, small)
        (config := folder / "isolated.toml").write_text('isolated = ["p0"]')
        db, seen = folder / "isolated.db", tools.visible(1)
        self._add(ISOLATED, serve("--config", config), small, db, stores.mint(db, 1), seen)
        self._client_db = db = folder / "client.db"
        self._add(CLIENT, serve(), small, db, stores.mint(db, 1), self._seen)
        db, seen = folder / "full.db", tools.visible(sizes.packages * GROWTH)
        self._add(FULL, serve(), large, db, stores.mint(db, sizes.credentials), seen)
        with self._servers[FULL]() as server:
            drive(server.port, self._everything(), CONNECTIONS, requests=sizes.credentials)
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
        self._add(PROXY, peer("proxy", 0, *tokens), site, "", tokens, ["up_echo"], alone=True)

    def _add_restricted(self, folder, site):
        (config := folder / "ruled.toml").write_text('record-arguments = ["*"]')
        tokens = stores.mint(db := folder / "ruled.db", 1)
        stores.add_rules(db, site)
        self._add(RULED, serve("--config", config), site, db, tokens, self._seen)
        tokens = stores.mint(db := folder / "own.db", 1)
        stores.grant_own_features(db)
        self._add(OWN, serve(), site, db, tokens, self._seen)

    def _add(self, name, command, site, db, tokens, seen, beside=None, alone=False):
        self._tokens[name], self._tools[name] = tokens, seen
        first = self._calling(name)
        self._servers[name] = partial(Server, command, site, db, first, beside, alone)

    def _calling(self, name, **options):
        return Calling(self._tokens[name][:1], self._tools[name][: len(self._seen)], **options)

    def _everything(self):
        return Calling(self._tokens[FULL], self._tools[FULL])

    def _listing(self, name):
        return Lists(self._tokens[name][:1], self._seen if name == ISOLATED else self._tools[name])

    def _loads(self):
        """By work and row: the requests, and over how many connections."""
        rivals = (TOLLBAR, EMBEDDED, FASTMCP, SDK)
        kinds = (CLIENT, RULED, OWN, WORKERS, POSTGRES, ISOLATED, FULL, GATEWAY, PROXY)
        calls = {name: self._calling(name) for name in (*rivals, *kinds, HYPERCORN, UVICORN)}
        calls[ONE] = Calling(self._tokens[TOLLBAR], self._tools[ISOLATED])
        calls[SPREAD] = self._everything()
        return {
            **{(CALL, name): (work, CONNECTIONS) for name, work in calls.items()},
            **{
                (OLDER, name): (self._calling(name, revision=LEGACY), CONNECTIONS)
                for name in rivals
            },
            **{(ALONE, name): (calls[name], 1) for name in (*rivals, ISOLATED, POSTGRES)},
            **{(LIST, name): (self._listing(name), 4) for name in (*rivals, FULL)},
        }

    def under_load(self):
        with ExitStack() as stack:
            servers = {name: stack.enter_context(new()) for name, new in self._servers.items()}
            self._tokens[CLIENT] = [stores.sign_in(self._client_db, servers[CLIENT].port)]
            running, loads = servers | {SPREAD: servers[FULL], ONE: servers[TOLLBAR]}, self._loads()
            for (title, name), (work, connections) in loads.items():
                if self._sizes.warm and title == CALL:
                    # Every server does more for the first call of a tool, or with a credential.
                    drive(running[name].port, work, connections, requests=work.cycle + 500)

            def turn(title, name):
                server, (work, connections) = running[name], loads[title, name]
                timing = measure(server, work, connections, self._sizes.seconds)
                return {
                    CPU: timing.cpu_seconds / len(timing.latencies) * 1e6,
                    RATE: len(timing.latencies) / timing.seconds,
                    P50: timing.percentile(50) * 1e3,
                    P99: timing.percentile(99) * 1e3,
                }

            self._take_turns(turn, loads, self._sizes.rounds)
            started = (TOLLBAR, EMBEDDED, FASTMCP, SDK, FULL, ISOLATED)
            resident = {(START, name): {MEMORY: servers[name].resident_mib()} for name in started}
            self.children_mib = servers[ISOLATED].children_mib()
        return resident

    def from_cold(self, resident):
        def turn(title, name):
            with self._servers[name]() as server:
                listed = drive(server.port, self._listing(name), 1, requests=1)
            figures = {FIRST: server.start_seconds * 1e3, LISTED: listed.seconds * 1e3}
            return figures | resident[title, name]

        self._take_turns(turn, resident, self._sizes.starts)

    def _take_turns(self, turn, rows, rounds):
        """A core's speed can halve within a second, so a ratio's two turns are back to back."""
        pairs = dict.fromkeys(
            (r.work, r.above, r.below) for r in RATIOS if (r.work, r.above) in rows
        )
        paired = {(title, name) for title, *names in pairs for name in names}
        for round in range(rounds):
            others = [row for row in rows if row not in paired and not round % self._sizes.spacing]
            for title, *names in (*pairs, *others):
                found = {name: turn(title, name) for name in names[:: -1 if round % 2 else 1]}
                for name, figures in found.items():
                    for unit, value in figures.items():
                        self.figures[title][name][unit].append(value)
                for each in RATIOS:
                    if [each.work, each.above, each.below] == [title, *names]:
                        self.pairs[each].append([found[name][each.unit] for name in names])


def verdicts(pairs):
    for each in RATIOS:
        value, low, high = ratio_of(pairs[each])
        yield [
            f"{each.title}: {each.above} / {each.below}",
            f"{number(value)} ({number(low)} to {number(high)})",
            f"{each.sign} {each.goal}",
            "met" if each.is_met(value) else "missed",
        ]


def show(bench):
    print(table(["Ratio", "Measured", "Goal", ""], verdicts(bench.pairs)))
    for work, servers in bench.figures.items():
        rows = [[name, *(number(fmean(v)) for v in f.values())] for name, f in servers.items()]
        print(table([work, *servers[TOLLBAR]], rows))


def report(folder, tiny):
    with Cluster() as cluster:
        bench = Bench(folder, cluster, TINY if tiny else Sizes())
        bench.from_cold(bench.under_load())
    show(bench)
    own, reaper = sorted(bench.children_mib, reverse=True)
    print(f"An isolated package's process has {own:.1f} MiB, and the reaper {reaper:.1f}.\n")
