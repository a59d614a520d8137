"""The rules for names and feature ids."""

import re
from collections.abc import Iterable

from tollbar.packages.manifest import Requires
from tollbar_sdk.access import required_features

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_NAME_LIMIT = 64
_FEATURE_LIMIT = 128


class Invalid(Exception):
    """Something that an author wrote breaks a rule. Whoever catches it knows the file."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause = cause
        self.fix = fix


def public_name(package_id: str, id: object) -> str:
    """`<package id>_<id>`, if clients would accept it."""
    if not isinstance(id, str) or not _NAME.fullmatch(id):
        raise Invalid(
            f"the name {id!r} is not one that clients accept",
            "use only ASCII letters, digits, '_' and '-'",
        )
    name = f"{package_id}_{id}"
    if len(name) > _NAME_LIMIT:
        raise Invalid(
            f"the public name {name!r} has {len(name)} characters, "
            f"and clients accept at most {_NAME_LIMIT}",
            f"shorten {id!r} to {_NAME_LIMIT - len(package_id) - 1} characters",
        )
    return name


def check_feature(id: object) -> str:
    """The id, if a role can hold it and a grant can spell it."""
    if (
        isinstance(id, str)
        and 0 < len(id) <= _FEATURE_LIMIT
        and id.isprintable()
        and not any(character in id for character in " =*")
    ):
        return id
    raise Invalid(
        f"{id!r} is not a feature id",
        f"use 1 to {_FEATURE_LIMIT} printable characters without whitespace, '=' or '*', "
        "as in 'notes.read'",
    )


def check_features(requires: object) -> tuple[str, ...]:
    """The distinct ids in `requires`: `{"features": [...]}`, just the list, or a manifest's."""
    fix = 'write requires as a list of features, or as {"features": [...]}'
    if isinstance(requires, Requires):
        requires = requires.features
    # An iterator would be empty, and so open, for the second host that read it.
    if requires is not None and (not isinstance(requires, Iterable) or iter(requires) is requires):
        raise Invalid(f"requires is {requires!r}, which is not a list", fix)
    if isinstance(requires, dict) and not isinstance(
        requires.get("features", ()), list | tuple | set | frozenset
    ):
        raise Invalid(f"requires has {requires['features']!r} where a list belongs", fix)
    try:
        ids = required_features(requires)
    except (TypeError, ValueError) as error:
        raise Invalid(str(error).partition(": write")[0], fix) from None
    return tuple(dict.fromkeys(map(check_feature, ids)))
