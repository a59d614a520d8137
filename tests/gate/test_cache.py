from tollbar.gate.cache import Cache


def test_past_its_capacity_it_drops_what_was_used_longest_ago():
    cache, made = Cache(4, len), []
    for key in ("aa", "bb", "aa", "cc", "aa", "bb"):
        assert cache.get(key, lambda key=key: made.append(key) or key) == key
    assert made == ["aa", "bb", "cc", "bb"]


def test_a_value_heavier_than_the_capacity_is_given_but_not_kept():
    cache = Cache(4, len)
    assert cache.get("key", lambda: "heavy") == "heavy"
    assert cache.get("key", lambda: "new") == "new"
