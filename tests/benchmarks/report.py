"""Figures as Markdown."""

import os
import platform
import random
import sqlite3
from importlib.metadata import version
from pathlib import Path
from statistics import quantiles

LIBRARIES = ("fastmcp", "mcp", "hypercorn", "uvicorn", "uvloop", "httptools")


def hardware():
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return (
        f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}, "
        + ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
        + "\n"
    )


def number(value):
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def ratio_of(pairs):
    """The first values' sum over the second's, and its 95% interval, by the bootstrap.

    A median would leave out what is rare, such as a checkpoint or a collection.
    """
    choose = random.Random(0).choices
    samples = [pairs, *(choose(pairs, k=len(pairs)) for _ in range(2000))]
    whole, *drawn = (sum(a for a, _ in each) / sum(b for _, b in each) for each in samples)
    low, *_, high = quantiles(drawn, n=40)
    return whole, low, high


def table(headings, rows):
    lines = [headings, ["---", *["--:"] * len(headings[1:])], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
