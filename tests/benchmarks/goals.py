"""The benchmark's rows, and the ratios between them that it is judged by."""

from typing import NamedTuple

from tests.helpers.mcp import LEGACY

CONNECTIONS = 32

TOLLBAR, EMBEDDED, FASTMCP, SDK = "Tollbar", "Tollbar on uvicorn", "FastMCP", "Official SDK"
WORKERS, POSTGRES = "Tollbar, two workers", "Tollbar, PostgreSQL"
FULL, SPREAD = "Tollbar, full host", "Tollbar, full host, every credential and tool"
CLIENT, GATEWAY, PROXY = "Tollbar, a client's token", "Tollbar's gateway", "FastMCP's proxy"
ONE, ISOLATED = "Tollbar, one package", "Tollbar, one package, isolated"
RULED, OWN = "Tollbar, 20 rules and recorded arguments", "Tollbar, a member's own features"
HYPERCORN, UVICORN = "An app that only echoes, on hypercorn", "The same on uvicorn"
CALL, ALONE = f"`tools/call`, {CONNECTIONS} connections", "`tools/call`, one connection"
OLDER, LIST = f"`tools/call` in revision {LEGACY}", "`tools/list`, 4 connections"
START = "Start and memory"
CPU, RATE, P50, P99 = "CPU µs", "Requests/s", "p50 ms", "p99 ms"
FIRST, LISTED, MEMORY = "First answer ms", "First listing ms", "Resident MiB after load"


class Ratio(NamedTuple):
    title: str
    work: str
    unit: str
    above: str
    below: str
    sign: str
    goal: float

    def is_met(self, value):
        return value >= self.goal if self.sign == ">=" else value <= self.goal


RATIOS = [
    Ratio("Lone call's latency", ALONE, P50, FASTMCP, TOLLBAR, ">=", 1),
    Ratio("CPU per call", CALL, CPU, FASTMCP, TOLLBAR, ">=", 3),
    Ratio("CPU per call", CALL, CPU, FASTMCP, HYPERCORN, ">=", 3),
    Ratio("CPU per call", CALL, CPU, FASTMCP, EMBEDDED, ">=", 3),
    Ratio("CPU per call", CALL, CPU, SDK, EMBEDDED, ">=", 2),
    Ratio("CPU per call", CALL, CPU, PROXY, GATEWAY, ">=", 2),
    Ratio("CPU per call", CALL, CPU, ISOLATED, ONE, "<=", 1.6),
    Ratio("CPU per call", CALL, CPU, CLIENT, TOLLBAR, "<=", 1.1),
    Ratio("CPU per call", CALL, CPU, RULED, TOLLBAR, "<=", 1.25),
    Ratio("CPU per call", CALL, CPU, OWN, TOLLBAR, "<=", 1.05),
    Ratio("CPU per call", CALL, CPU, POSTGRES, TOLLBAR, "<=", 2),
    Ratio("CPU per call", CALL, CPU, SPREAD, TOLLBAR, "<=", 1.15),
    Ratio("CPU per listing", LIST, CPU, FASTMCP, TOLLBAR, ">=", 90),
    Ratio("CPU per listing", LIST, CPU, FASTMCP, EMBEDDED, ">=", 90),
    Ratio("Start to first answer", START, FIRST, FASTMCP, TOLLBAR, ">=", 4.6),
    Ratio("Memory", START, MEMORY, TOLLBAR, FASTMCP, "<=", 0.52),
    Ratio("Start to first answer", START, FIRST, FULL, TOLLBAR, "<=", 11),
    Ratio("CPU per listing", LIST, CPU, FULL, TOLLBAR, "<=", 11),
]
