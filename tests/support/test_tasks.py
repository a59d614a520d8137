import asyncio

import pytest

from tollbar.support.tasks import TaskSet

pytestmark = pytest.mark.anyio


async def test_a_failure_is_logged_and_ends_no_other_task(caplog):
    tasks, done = TaskSet(), []

    async def fail():
        raise ValueError("the cause")

    async def work(left):
        await asyncio.sleep(0)
        done.append(left)
        if left:
            tasks.start(work, left - 1)

    tasks.start(fail)
    tasks.start(work, 2)
    await tasks.all_ended()
    assert (done, "the cause" in caplog.text) == ([2, 1, 0], True)


async def test_leaving_cancels_what_is_running_and_what_has_not_begun():
    seen = []

    async def work(name):
        try:
            await asyncio.Event().wait()
        finally:
            seen.append(name)

    with TaskSet() as tasks:
        tasks.start(work, "running")
        await asyncio.sleep(0)
        tasks.start(work, "not begun")
    await tasks.all_ended()
    assert seen == ["running"]
