import pytest

from tollbar.packages.manifest import Requires
from tollbar.packages.names import Invalid, check_feature, check_features, public_name


def test_a_public_name_may_have_64_characters():
    assert public_name("notes", "a" * 58) == "notes_" + "a" * 58
    with pytest.raises(Invalid, match=r"65 characters.*at most 64.*to 58 characters"):
        public_name("notes", "a" * 59)


@pytest.mark.parametrize("id", ["", "a.b", "a b", "a/b", "add\n", "größe", "٣", None, 3])
def test_a_name_that_clients_reject_is_refused(id):
    with pytest.raises(Invalid) as raised:
        public_name("notes", id)
    assert repr(id) in raised.value.cause


@pytest.mark.parametrize("id", ["", "*", "a.*", "a=b", "a b", "a\n", "a\u00a0", "a" * 129, 1, None])
def test_a_feature_that_a_grant_cannot_spell_is_refused(id):
    with pytest.raises(Invalid, match="not a feature id"):
        check_feature(id)


@pytest.mark.parametrize(
    "requires", [["a", "b:c", "a"], {"features": ["a", "b:c"]}, Requires(features=("a", "b:c"))]
)
def test_every_spelling_of_requires_means_the_same(requires):
    assert check_features(requires) == ("a", "b:c")


@pytest.mark.parametrize(
    "requires",
    ["a", "", 0, False, {"feature": ["a"]}, {"features": "a"}, {"features": None}, iter("a"), [[]]],
)
def test_a_doubtful_requires_never_opens_a_surface(requires):
    with pytest.raises(Invalid):
        check_features(requires)
