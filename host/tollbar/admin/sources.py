"""Sources and their URI policies. They name folders of the machine, so they are the system's."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tollbar.admin.context import Section, Transaction
from tollbar.advice import command
from tollbar.errors import Conflict, InvalidRequest, NotFound
from tollbar.packages.discovery.draft import real_path
from tollbar.packages.names import Invalid, check_features
from tollbar.store.projects import Rule, Source, add_source, delete_source, save_rules
from tollbar_sdk._globs import Glob

SOURCE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
ACCESS: tuple[Literal["read", "write"], ...] = ("read", "write")


class SourceInfo(Struct, frozen=True, rename="camel"):
    name: str
    path: str
    scope: str
    rules: Sequence[Rule]


class Sources(Section):
    def list(self) -> Sequence[SourceInfo]:
        self._context.require_system()
        with self._context.read() as tx:
            return [_info(source, source.rules) for source in tx.project.sources.values()]

    def add(self, name: str, path: str | os.PathLike[str], *, scope: str = "project") -> SourceInfo:
        """Serve a folder's files as `source://<name>/`, and load the packages in it."""
        self._context.require_system()
        if not SOURCE_NAME.fullmatch(name):
            raise InvalidRequest(
                f"{name[:80]!r} cannot name a source: use up to 64 lower-case letters, digits, "
                "'-' and '_', starting with a letter or a digit."
            )
        folder = str(_checked_folder(os.fspath(path)))
        with self._context.change() as tx:
            if name in tx.project.sources:
                raise Conflict(
                    f"There is already a source {name}: choose another name, or first run "
                    f"`{command(tx.project.id, 'source remove', name)}`."
                )
            add_source(tx.db, tx.project.id, name, folder, tx.holder_id(scope))
            tx.record("source.add", name, private=scope != "project", path=folder, scope=scope)
        return SourceInfo(name, folder, scope, ())

    def restrict(
        self, name: str, pattern: str, *, requires: Iterable[str], access: Iterable[str] = ACCESS
    ) -> SourceInfo:
        """Add a rule: this access to matching paths also takes these features."""
        self._context.require_system()
        kinds, features = _checked_access(access), _checked_requires(requires)
        with self._context.change() as tx:
            source = _source(tx, name)
            rule = Rule(_checked_pattern(source, pattern), kinds, features)
            detail = {"pattern": rule.pattern, "access": kinds, "requires": features}
            if rule not in source.rules:
                tx.record("source.restrict", name, private=source.scope != "project", **detail)
            return _save(tx, source, tuple(dict.fromkeys((*source.rules, rule))))

    def unrestrict(self, name: str, pattern: str) -> SourceInfo:
        """Drop every rule that has this pattern."""
        self._context.require_system()
        with self._context.change() as tx:
            source = _source(tx, name)
            pattern = _below(source, pattern)
            kept = tuple(rule for rule in source.rules if rule.pattern != pattern)
            if kept == source.rules:
                raise NotFound(
                    f"The source {name} has no rule for {pattern[:200]!r}: "
                    f"see `{command(tx.project.id, 'source list')}`."
                )
            tx.record("source.unrestrict", name, private=source.scope != "project", pattern=pattern)
            return _save(tx, source, kept)

    def remove(self, name: str) -> None:
        """Its rules and its packages go with it. Its files stay on disk."""
        self._context.require_system()
        with self._context.change() as tx:
            source = _source(tx, name)
            delete_source(tx.db, tx.project.id, name)
            tx.record("source.remove", name, private=source.scope != "project")


def _info(source: Source, rules: Sequence[Rule]) -> SourceInfo:
    return SourceInfo(source.name, str(source.path), source.scope, rules)


def _source(tx: Transaction, name: str) -> Source:
    if name not in tx.project.sources:
        listing = command(tx.project.id, "source list")
        raise NotFound(f"{tx.project.id} has no source {name[:80]!r}: see `{listing}`.")
    return tx.project.sources[name]


def _save(tx: Transaction, source: Source, rules: Sequence[Rule]) -> SourceInfo:
    save_rules(tx.db, tx.project.id, source.name, rules)
    return _info(source, rules)


def _checked_folder(path: str) -> Path:
    if not (path.strip() and path.isprintable()):
        raise InvalidRequest(f"{path[:200]!r} is not a path: name a folder, in printable text.")
    folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112
        raise InvalidRequest(f"{folder} is not a folder: create it, or name another.")
    # Links stay, so that a source can follow one that a deployment moves.
    return real_path(folder) if ".." in folder.parts else folder


def _below(source: Source, pattern: str) -> str:
    """The pattern from the source's root, if it was written as a URI or a path on disk."""
    for root in (f"source://{source.name}", str(source.path), str(real_path(source.path))):
        if pattern == root or pattern.startswith(f"{root}/"):
            rest = pattern[len(root) :]
            return rest if rest.strip("/") else "**"
    return pattern


def _checked_pattern(source: Source, pattern: str) -> str:
    below = _below(source, pattern)
    try:
        if "://" in below:
            raise ValueError(f"write it from the root of {source.name}, as in 'private/**'")
        if below != below.strip():
            raise ValueError("remove the space at its end or start")
        Glob(below)
    except ValueError as error:
        raise InvalidRequest(f"{pattern[:200]!r} is not a pattern: {error}.") from None
    return below


def _checked_access(access: Iterable[str]) -> tuple[Literal["read", "write"], ...]:
    kinds = {access} if isinstance(access, str) else set(access)
    if not kinds or not kinds.issubset(ACCESS):
        raise InvalidRequest("A rule's access is read, write or both.")
    return tuple(kind for kind in ACCESS if kind in kinds)


def _checked_requires(requires: Iterable[str]) -> tuple[str, ...]:
    try:
        features = check_features(requires)
    except Invalid as error:
        raise InvalidRequest(f"{error.cause}; {error.fix}.") from None
    if not features:
        raise InvalidRequest("A rule that requires nothing restricts no one: name a feature.")
    return tuple(sorted(features))
