"""Lets other calls run while a large result is searched.

RE2 lets go of the interpreter at each search, too briefly for another thread to take it. Python
counts that as a turn offered, and so never makes this thread give way.
"""

import threading
from time import perf_counter, sleep

TURN_SECONDS = 0.0005
PAUSE_SECONDS = 0.00001


class _Turn(threading.local):
    latest = ends = 0.0


_turn = _Turn()


def give_way() -> None:
    """Call it before each search. It pauses once this thread has been searching for a turn."""
    now = perf_counter()
    if now - _turn.latest > TURN_SECONDS:
        # It was idle, or in one long search. Either way the others have had their chance.
        _turn.ends = now + TURN_SECONDS
    elif now > _turn.ends:
        sleep(PAUSE_SECONDS)
        now = perf_counter()
        _turn.ends = now + TURN_SECONDS
    _turn.latest = now
