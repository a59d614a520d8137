"""Requests that are a little wrong, at every door. `Target.send` judges each reply and the log."""

import re
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from tests.fuzz.mutations import misframed, mutated, sweep
from tests.fuzz.wire import last_words
from tests.properties.generators import EFFORT, effort

STATUS = re.compile(rb"(?s:HTTP/1.1 100 .*?\r\n\r\n)?(?:HTTP/1.1 (\d+) |$)")
"""There is none if the server just hangs up."""


def send(target, request):
    """One with a task id goes twice, since a replay reads back what the first one stored."""
    return target.send(request, times=1 + (b"$TASK" in bytes(request))).status


def check_mix(target, statuses):
    """Were all served or all refused, the mutations would be testing little."""
    print(f"{target.sent} requests; statuses: {dict(sorted(statuses.items()))}")
    assert min(statuses[200], statuses[400]) > statuses.total() // 20


@pytest.mark.parametrize("examples", [60, pytest.param(400, marks=pytest.mark.heavy)])
def test_no_mutated_request_causes_a_fault(target, seeds, examples):
    statuses = Counter()
    for door, requests in seeds.items():

        @seed(f"{door} {examples}")
        @effort(examples)
        @given(mutated(requests))
        def mutate(request):
            statuses[send(target, request)] += 1

        mutate()
    check_mix(target, statuses)


@pytest.mark.parametrize("examples", [100, pytest.param(1500, marks=pytest.mark.heavy)])
def test_no_broken_or_cut_off_http_causes_a_fault(target, seeds, examples):
    requests = [target.signed(request) for door in seeds.values() for request in door]
    statuses = Counter()

    @effort(examples)
    @given(st.sampled_from(requests).flatmap(misframed))
    def break_off(data):
        status = STATUS.match(last_words(target.url, data))[1]
        statuses[status] += 1
        assert int(status or 0) < 500
        target.check_log()

    break_off()
    print(f"Statuses: {dict(statuses)}")
    assert statuses[b"400"]


@pytest.mark.heavy
def test_no_odd_value_causes_a_fault_wherever_it_stands(target, seeds):
    """Every fifth of the sweep, which has about 34,000. TOLLBAR_TEST_EFFORT=5 sends them all."""
    statuses, step = Counter(), max(5 // EFFORT, 1)
    for offset, requests in enumerate(seeds.values()):
        for request in islice(sweep(requests), offset % step, None, step):
            try:
                statuses[send(target, request)] += 1
            except Exception as error:
                error.add_note(f"The request: {bytes(request)[:2000]}")
                raise
    check_mix(target, statuses)
