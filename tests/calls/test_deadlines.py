import asyncio
from contextvars import ContextVar
from functools import partial

from tollbar.calls.deadlines import Deadlines


def test_alarms_ring_by_their_time_in_their_own_context_unless_cleared():
    async def run():
        deadlines, owner, rung = Deadlines(), ContextVar("owner"), []
        now, last = asyncio.get_running_loop().time(), asyncio.Event()
        rings = {}
        for name, seconds in {"distant": 3600, "first": 0, "cleared": 0, "second": 0.02}.items():
            owner.set(name)
            rings[name] = partial(lambda: rung.append(owner.get()))
            deadlines.set(rings[name], now + seconds)
        deadlines.clear(rings["cleared"])
        deadlines.set(last.set, now + 0.04)
        await asyncio.wait_for(last.wait(), 30)
        return rung

    assert asyncio.run(run()) == ["first", "second"]
