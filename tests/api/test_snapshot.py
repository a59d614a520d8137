import pytest

from tests.api.describe import SNAPSHOT, describe


@pytest.fixture(scope="module")
def now_and_then():
    return set(describe()), set(SNAPSHOT.read_text().splitlines())


def test_nothing_that_was_released_has_changed_or_gone(now_and_then):
    now, then = now_and_then
    assert sorted(then - now) == []


def test_nothing_became_public_by_accident(now_and_then):
    now, then = now_and_then
    assert sorted(now - then) == [], "If these are meant, run `python -m tests.api.describe`."


def test_the_doors_stay_at_their_paths(start):
    paths = {getattr(route, "path", None) for route in start().host.app.routes}
    cards = {"/.well-known/agent.json", "/.well-known/agent-card.json"}
    assert paths >= {"/mcp", "/mcp/", "/a2a", "/a2a/", "/v1/health", "/workbench", *cards}
