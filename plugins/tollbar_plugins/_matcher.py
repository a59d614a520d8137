"""Matches one regular expression against files, as a process of its own.

Python holds its interpreter lock for the whole of a match, so a slow expression in a thread would
stop the host. Here the kernel ends the process when one file takes too long.

It reads a JSON line `[pattern, ignore case, seconds]` and answers a line with the pattern's fault
or `null`. Then each file comes as a line with its size, and its bytes; the answer is a line with
the index and column of each line that matches.
"""

import json
import re
import signal
import sys


def _answer(value: object) -> None:
    print(json.dumps(value), flush=True)


def main() -> None:
    source = sys.stdin.buffer
    pattern, ignore_case, seconds = json.loads(source.readline())
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        _answer(str(error))
        return
    _answer(None)
    while size := source.readline():
        signal.setitimer(signal.ITIMER_PROF, seconds)
        text = source.read(int(size)).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        lines = text.removesuffix("\n").split("\n") if text else []
        _answer([(at, found.start()) for at, found in enumerate(map(search, lines)) if found])


if __name__ == "__main__":
    main()
