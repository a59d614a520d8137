import pytest

from tollbar_sdk import Forbidden, Session
from tollbar_sdk.access import (
    can_access_scope,
    can_assign_role,
    has_feature,
    meets_requires,
    require_feature,
    validate_role_assignment,
)


def session(*features, user="ann", agent=None):
    return Session(
        project_id="p",
        user=user,
        agent=agent,
        role="r",
        priority=20,
        features=frozenset(features),
        episode="e",
    )


@pytest.mark.parametrize(
    ("held", "wanted", "passes"),
    [
        ("a.read", "a.read", True),
        ("*", "platform.anything", True),
        ("a.read", "A.read", False),
        ("a", "a.read", False),
        ("a.*", "a.read", False),
        ("a.read", "*", False),
    ],
)
def test_a_feature_is_held_exactly_or_by_the_star(held, wanted, passes):
    assert has_feature(session(held), wanted) is passes


def test_requiring_a_missing_feature_is_forbidden():
    require_feature(session("a"), "a")
    with pytest.raises(Forbidden, match="'b'") as refusal:
        require_feature(session("a"), "b")
    assert refusal.value.status == 403


@pytest.mark.parametrize("requires", [None, [], {}, {"features": []}, ["a"], {"features": ["a"]}])
def test_requirements_that_are_absent_empty_or_held_pass(requires):
    assert meets_requires(session("a"), requires)


@pytest.mark.parametrize("requires", [["a", "b"], {"features": ["b", "a"]}])
def test_every_required_feature_must_be_held(requires):
    assert not meets_requires(session("a"), requires)


@pytest.mark.parametrize("requires", ["", "a", {"feature": ["b"]}, {"features": "a"}])
def test_a_misspelt_requirement_raises_instead_of_passing(requires):
    with pytest.raises(ValueError, match="requires takes"):
        meets_requires(session("a"), requires)


@pytest.mark.parametrize(
    ("scope", "for_user", "for_agent"),
    [
        ("project", True, True),
        ("user:ann", True, True),
        ("agent:bot", False, True),
        ("user:bot", False, False),
        ("agent:ann", False, False),
        ("agent:", False, False),
        ("nobody", False, False),
        ("*", False, False),
    ],
)
def test_the_star_does_not_bypass_a_scope(scope, for_user, for_agent):
    assert can_access_scope(session("*"), scope) is for_user
    assert can_access_scope(session("*", agent="bot"), scope) is for_agent


def test_a_role_may_be_assigned_by_its_equal_its_betters_and_the_system():
    assert [can_assign_role(caller, 10) for caller in (None, 9, 10, 11)] == [True] * 3 + [False]
    validate_role_assignment(10, 10)
    with pytest.raises(Forbidden):
        validate_role_assignment(11, 10)
