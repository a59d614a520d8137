"""Figures as Markdown."""

import os
import platform
import sqlite3
from importlib.metadata import version
from pathlib import Path
from statistics import median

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


def spread(values):
    """The median, then the interval that holds the true one with a chance of 95%."""
    ranked = sorted(values)
    outside = max(0, int((len(ranked) - 1.96 * len(ranked) ** 0.5) / 2) - 1)
    return f"{number(median(ranked))} ({number(ranked[outside])} to {number(ranked[-1 - outside])})"


def table(headings, rows):
    lines = [headings, ["---", *["--:"] * len(headings[1:])], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
