import asyncio
import weakref

import pytest

from tollbar.doors.memory_budget import MemoryBudget
from tollbar.errors import Unavailable

pytestmark = pytest.mark.anyio


async def asking(memory_budget, weight, size=1, seconds=60, owner=None):
    """A request for a share, which has got as far as it can."""
    task = asyncio.create_task(memory_budget.take(owner or str(weight), size, weight, seconds))
    await settle()
    return task


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


async def test_a_body_waits_until_there_is_room_for_it():
    memory_budget = MemoryBudget(100)
    first, second, third = [await asking(memory_budget, weight) for weight in (70, 30, 40)]
    second.result().release()
    await settle()
    assert not third.done()
    first.result().release()
    await third


async def test_a_body_heavier_than_the_limit_runs_and_leaves_room_for_light_ones():
    memory_budget = MemoryBudget(100)
    huge, light, more = [await asking(memory_budget, weight) for weight in (10_000, 25, 1)]
    assert (huge.done(), light.done(), more.done()) == (True, True, False)
    huge.result().release()
    await more


async def test_one_session_leaves_room_for_another():
    memory_budget = MemoryBudget(100)
    many = [await asking(memory_budget, 25, owner="greedy") for _ in range(6)]
    assert [each.done() for each in many] == [True] * 3 + [False] * 3
    assert (await asking(memory_budget, 25, owner="other")).done()


async def test_a_share_is_given_back_by_its_last_holder():
    memory_budget = MemoryBudget(100)
    share = await (await asking(memory_budget, 70))
    share.hold()
    waiting = await asking(memory_budget, 70)
    share.release()
    await settle()
    assert not waiting.done()
    share.release()
    await waiting


async def test_a_body_is_refused_by_the_limits_name_at_its_deadline():
    memory_budget = MemoryBudget(100)
    await asking(memory_budget, 70)
    with pytest.raises(Unavailable, match=r"decoded-bytes \(100\)"):
        await (await asking(memory_budget, 70, seconds=0))


async def test_those_waiting_fill_at_most_half_the_limit_and_one_that_leaves_makes_room():
    memory_budget = MemoryBudget(100)
    running = await asking(memory_budget, 70)
    leaving, refused = [await asking(memory_budget, 70, size) for size in (50, 1)]
    assert isinstance(refused.exception(), Unavailable)
    leaving.cancel()
    await settle()
    # One may always wait, whatever its size.
    waiting = await asking(memory_budget, 70, size=500)
    assert not waiting.done()
    running.result().release()
    await waiting


async def test_what_a_finished_body_left_in_a_cycle_is_freed_before_the_next_runs(no_collector):
    class Arguments:
        pass

    memory_budget, arguments = MemoryBudget(100), Arguments()
    running, waiting = [await asking(memory_budget, 70) for _ in range(2)]
    arguments.cycle, left = arguments, weakref.ref(arguments)
    del arguments
    running.result().release()
    await waiting
    assert left() is None
