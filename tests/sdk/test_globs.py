import pytest

from tollbar_sdk._globs import Glob


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("hr", "hr a/hr hr/a/b HR", "hrs a"),
        ("hr/", "hr/a a/hr/b", "a"),
        ("/hr", "hr hr/a", "a/hr"),
        ("./hr", "hr/a", "a/hr"),
        ("hr/**", "hr hr/a/b", "a/hr/b"),
        ("hr/*", "hr/a hr/a/b", "hr"),
        ("*.pem", "a.pem .pem a/b.PEM", "a.pem.txt"),
        ("a/**/z", "a/z a/b/c/z", "a/b z"),
        ("a/*.md", "a/b.md", "a/b/c.md"),
        ("*.{py,t{s,sx}}", "a.py a.ts a.tsx", "a.t"),
        ("?[0-9][*]", "a1*", "a1b"),
        ("café", "cafe\u0301 CAFÉ caf\u200cé", "cafe"),
    ],
)
def test_a_pattern_matches_as_gitignore_does_in_any_letter_case(pattern, matched, missed):
    glob = Glob(pattern)
    paths = f"{matched} {missed}".split()
    assert [path for path in paths if glob.matches(path.split("/"))] == matched.split()


def test_many_stars_and_braces_do_not_run_away():
    assert not Glob("*a" * 100 + "b").matches(["a" * 255])
    assert not Glob("**/a/" * 60 + "b").matches(["a"] * 128)
    with pytest.raises(ValueError, match="64 alternatives"):
        Glob("{a,b}" * 50)
