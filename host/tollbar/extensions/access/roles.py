"""Applies `[roles]` and `[allowances]`."""

from collections.abc import Iterable, Mapping

from tollbar.admin.roles import BUILT_IN_ROLES, Roles, checked_features
from tollbar.errors import InvalidRequest
from tollbar.extensions.access.batch import Batch
from tollbar.extensions.access.exporting import allowances_of
from tollbar.extensions.access.reading import AccessFile
from tollbar.extensions.access.tables import RoleEntry
from tollbar.extensions.signin.allowances import parse_line, replace_allowance
from tollbar.gate.grants import line_of_allowance
from tollbar.packages.defaults import withhold, withhold_package
from tollbar_sdk import Grant


def define_roles(batch: Batch, file: AccessFile, wanted: Mapping[str, RoleEntry]) -> None:
    with file.at("roles"):
        if missing := [name for name in BUILT_IN_ROLES if name not in wanted]:
            raise InvalidRequest(
                f"Built-in roles cannot be removed, so list these too: {', '.join(missing)}."
            )
    roles = Roles(batch)
    for name, entry in wanted.items():
        features = features_at(file, entry.features, "roles", name, "features")
        with file.at("roles", name):
            if entry.priority is None and name not in BUILT_IN_ROLES:
                raise InvalidRequest(f"Give the role {name[:80]!r} a priority, from 1 to 99.")
        with file.at("roles", name, "priority"):
            if entry.priority is not None and name not in batch.now.roles:
                roles.create(name, priority=entry.priority)
            elif entry.priority not in (None, batch.now.roles[name].priority):
                roles.edit(name, priority=entry.priority)
        with file.at("roles", name, "features"):
            if features != (held := batch.now.roles[name].features):
                roles.edit(name, grant=features - held, revoke=held - features)


def withhold_defaults(batch: Batch, file: AccessFile, wanted: Mapping[str, RoleEntry]) -> None:
    """The file has settled what its packages may grant, even those that are yet to load."""
    loaded = batch.index().loaded
    for package in (each.package for each in loaded):
        for role, features in package.manifest.requires.default_role_grants.items():
            listed = wanted[role].features if role in wanted else ()
            left_out = (each for each in features if each not in listed)
            withhold(
                batch.db, batch.project, role, [f for f in left_out if (role + f).isprintable()]
            )
    readable = {each.package.id for each in loaded if each.state != "quarantined"}
    for id in {*(file.access.packages or ()), *(file.access.servers or ())} - readable:
        withhold_package(batch.db, batch.project, id)


def remove_roles(batch: Batch, file: AccessFile, wanted: Mapping[str, RoleEntry]) -> None:
    with file.at("roles"):
        for name in sorted(batch.now.roles.keys() - wanted.keys()):
            Roles(batch).delete(name)


def features_at(file: AccessFile, features: Iterable[str], *keys: str) -> frozenset[str]:
    for feature in features:
        with file.at(*keys, value=feature):
            checked_features([feature])
    return frozenset(features)


def apply_allowances(batch: Batch, file: AccessFile, wanted: Mapping[str, Iterable[str]]) -> None:
    current = allowances_of(batch.now)
    with batch.reading_once():
        for subject in {**current, **wanted}:
            grants = _grants(file, subject, wanted.get(subject, ()))
            kind, _, name = subject.partition(":")
            with file.at("allowances", subject):
                if kind not in ("role", "user") or not name:
                    raise InvalidRequest(
                        f'{subject[:80]!r} has no allowance: write "role:NAME" or "user:NAME".'
                    )
                if sorted(map(str, grants)) != [*current.get(subject, ())]:
                    role, user = (name, None) if kind == "role" else (None, name)
                    replace_allowance(batch, grants, role, user)


def _grants(file: AccessFile, subject: str, lines: Iterable[str]) -> list[Grant]:
    grants: dict[object, Grant] = {}
    for line in lines:
        with file.at("allowances", subject, value=line):
            grant = parse_line(line)
            if (other := grants.setdefault(line_of_allowance(grant), grant)) != grant:
                raise InvalidRequest(f"{grant} and {other} cap the same thing: keep one.")
    return list(grants.values())
