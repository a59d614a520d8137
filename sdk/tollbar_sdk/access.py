"""The access predicates. Each exists once: the host's gate calls these same functions."""

from collections.abc import Iterable, Mapping

from tollbar_sdk.errors import Forbidden
from tollbar_sdk.session import Session

__all__ = [
    "can_access_scope",
    "can_assign_role",
    "has_feature",
    "meets_requires",
    "require_feature",
    "validate_role_assignment",
]

Requires = Mapping[str, Iterable[str]] | Iterable[str] | None
"""`{"features": [...]}`, or just the list."""


def has_feature(session: Session, id: str) -> bool:
    """Whether the session holds exactly this id, or `*`."""
    return id in session.features or "*" in session.features


def require_feature(session: Session, id: str) -> None:
    """Raise `Forbidden` unless the session holds the feature."""
    if not has_feature(session, id):
        raise Forbidden(f"This needs the feature {id!r}, which your session does not hold.")


def required_features(requires: Requires) -> tuple[str, ...]:
    """The ids in either spelling of `requires`. A doubtful one raises, so it opens nothing."""
    if isinstance(requires, Mapping):
        if unknown := set(requires) - {"features"}:
            raise ValueError(f"requires takes only the key 'features', not {unknown.pop()!r}")
        requires = requires.get("features", ())
    if isinstance(requires, str):
        raise ValueError(f"requires takes a list of features: write [{requires!r}]")
    return () if requires is None else tuple(requires)


def meets_requires(session: Session, requires: Requires) -> bool:
    """Whether the session holds every required feature. Absent or empty passes."""
    return all(has_feature(session, id) for id in required_features(requires))


def can_access_scope(session: Session, scope: str) -> bool:
    """Whether `project`, `user:NAME` or `agent:NAME` includes the session. `*` is no bypass."""
    if scope == "project":
        return True
    kind, _, name = scope.partition(":")
    return (kind, name) in (("user", session.user), ("agent", session.agent))


def can_assign_role(caller_priority: int | None, target_priority: int) -> bool:
    """Whether the target is no stronger than the caller. Lower is stronger; `None` is system."""
    return caller_priority is None or target_priority >= caller_priority


def validate_role_assignment(caller_priority: int | None, target_priority: int) -> None:
    """Raise `Forbidden` unless `can_assign_role` passes."""
    if not can_assign_role(caller_priority, target_priority):
        raise Forbidden(
            f"A role of priority {target_priority} is stronger than yours ({caller_priority}): "
            "ask someone whose role is at least that strong."
        )
