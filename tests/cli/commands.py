"""Runs the command line in a process of its own, with or without a terminal."""

import os
import pty
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

TOLLBAR = [sys.executable, "-m", "tollbar"]
PROMPT, CTRL_C = b"[y/N] ", b"\x03"
# A session leader gains a controlling terminal by ioctl, which Popen cannot safely do itself.
ADOPT_TERMINAL = (
    "import fcntl, os, sys, termios;"
    "fcntl.ioctl(int(sys.argv[1]), termios.TIOCSCTTY, 0);"
    "os.execv(sys.argv[2], sys.argv[2:])"
)


class Done(NamedTuple):
    status: int
    out: str
    err: str
    screen: str = ""

    def sentence(self, status=1):
        """The one line of an error, which must be all that was printed."""
        assert (self.status, self.out, self.err.count("\n")) == (status, "", 1), self
        assert self.err.startswith("Error: ") and self.err.endswith(".\n"), self
        assert ". " not in self.err, self
        return self.err


def environment(**variables):
    ours = ("TOLLBAR_", "OTEL_", "PYTHONPATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | {name: str(value) for name, value in variables.items()}


def detached(arguments, *, program=TOLLBAR, input="", **options):
    """With no controlling terminal."""
    done = subprocess.run(
        [*map(str, (*program, *arguments))],
        input=input,
        text=True,
        timeout=120,
        start_new_session=True,
        **{"env": environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
    return Done(done.returncode, done.stdout or "", done.stderr or "")


def in_terminal(arguments, answer="y", *, program=TOLLBAR, input="", meanwhile=None, **options):
    """With a pseudo-terminal as the controlling terminal, and pipes as the standard streams.

    At the prompt it calls `meanwhile`, then types the answer: a line, or bytes as they are.
    """
    master, terminal = pty.openpty()
    adopt = [sys.executable, "-ISc", ADOPT_TERMINAL, terminal]
    process = subprocess.Popen(
        [*map(str, (*adopt, *program, *arguments))],
        stdin=subprocess.PIPE,
        text=True,
        pass_fds=[terminal],
        start_new_session=True,
        **{"env": environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
    try:
        if input:
            process.stdin.write(input)
            process.stdin.flush()
        screen, deadline = b"", time.monotonic() + 120
        while not screen.endswith(PROMPT) and process.poll() is None:
            assert time.monotonic() < deadline, screen
            if select.select([master], [], [], 0.05)[0]:
                screen += os.read(master, 65536)
        if screen.endswith(PROMPT):
            if meanwhile:
                meanwhile()
            # Python misses a Ctrl-C that comes just before it begins to read.
            while (
                answer == CTRL_C and "State:\tR" in Path(f"/proc/{process.pid}/status").read_text()
            ):
                time.sleep(0.001)
            os.write(master, answer if isinstance(answer, bytes) else f"{answer}\n".encode())
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
        os.close(master)
        os.close(terminal)
    return Done(process.returncode, out or "", err or "", screen.decode().replace("\r\n", "\n"))
