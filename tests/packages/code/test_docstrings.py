import pytest

from tollbar.packages.code.docstrings import parse_docstring

GOOGLE = """Find notes.

    Args:
        query (str): Words to look for,
            such as: milk.
        limit: How many.

    Returns:
        The notes.
    """
SPHINX = """Find notes.

    :param str query: Words to look for,
        such as: milk.
    :param limit: How many.
    :type limit: int

    :returns: The notes.
    """
NUMPY = """Find notes.

    Parameters
    ----------
    query : str
        Words to look for,
        such as: milk.
    limit
        How many.

    Returns
    -------
    The notes.
    """


@pytest.mark.parametrize("docstring", [GOOGLE, SPHINX, NUMPY])
def test_parameters_leave_the_prose_and_the_rest_stays(docstring):
    prose, parameters = parse_docstring(docstring)
    assert parameters == {"query": "Words to look for, such as: milk.", "limit": "How many."}
    assert prose.startswith("Find notes.\n\n")
    assert prose.endswith("The notes.")
    assert "limit" not in prose


@pytest.mark.parametrize("docstring", ["One.\n\nNote: two.", "One.\n\nArguments:\n    Any at all."])
def test_prose_without_parameters_is_kept_whole(docstring):
    assert parse_docstring(docstring + "\n") == (docstring, {})


def test_a_heading_on_the_first_line_still_opens_a_section():
    assert parse_docstring("Args:\n        a: One.\n    ") == ("", {"a": "One."})
