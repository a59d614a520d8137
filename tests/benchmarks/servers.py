"""A server in a process of its own, and what it costs."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.load import drive
from tests.helpers.processes import TOLLBAR, free_port

MIB = 1024 * 1024
START_SECONDS = 120
APPS = Path(__file__).with_name("apps.py")


def serve(*flags):
    return lambda port: [*TOLLBAR, "serve", "--port", port, *flags]


def peer(app, packages, token):
    return lambda port: [sys.executable, "-P", APPS, app, port, packages, token]


def stdio_server():
    return [sys.executable, "-P", str(APPS), "stdio"]


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def own_seconds(process):
    """Linux has a clock for each process. psutil reads hundredths, too coarse for a short turn."""
    if sys.platform != "linux":
        return sum(process.cpu_times()[:2])
    return time.clock_gettime(~process.pid << 3 | 2)


class Server:
    """Runs inside `with`, which waits for its right answer to one request of `first`, if any.

    `command` takes the port. `beside` is the id of a database's process, whose CPU counts too.
    With `alone`, that of its own children does not.
    """

    def __init__(self, command, site, db, first, beside=None, alone=False):
        self._command, self._site, self._db = command, site, db
        self._first, self._beside, self._alone = first, beside, alone

    def __enter__(self):
        self.port = free_port()
        own = ("OTEL_", "TOLLBAR_", "FASTMCP_", "PYTHON")
        env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self._log = self._site.parent / f"{self.port}.log"
        start = time.perf_counter()
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [str(part) for part in self._command(self.port)],
                cwd=self._site.parent,
                env=env | {"PYTHONPATH": str(self._site), "TOLLBAR_DB": str(self._db)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._await_port(start + START_SECONDS)
            if self._first:
                drive(self.port, self._first, 1, requests=1)
        except BaseException:
            self.__exit__()
            raise
        self.start_seconds = time.perf_counter() - start
        return self

    def __exit__(self, *exception):
        self.kill()

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _await_port(self, deadline):
        while self._process.poll() is None and time.perf_counter() < deadline:
            with suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", self.port)).close()
            time.sleep(0.005)
        raise RuntimeError(f"The server did not start:\n{self._log.read_text()}")

    def cpu_seconds(self):
        """User and system time of every thread and process, those that have ended too."""
        total = 0
        own = family(self._process.pid)[: 1 if self._alone else None]
        for process in own + (family(self._beside) if self._beside else []):
            with suppress(psutil.NoSuchProcess, OSError):
                total += own_seconds(process) + sum(process.cpu_times()[2:4])
        return total

    def children_mib(self):
        children = family(self._process.pid)[1:]
        return [child.memory_info().rss / MIB for child in children]

    def resident_mib(self):
        return sum(process.memory_info().rss for process in family(self._process.pid)) / MIB
