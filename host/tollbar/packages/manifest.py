"""The shape of `tollbar.json`."""

from typing import Any

from msgspec import Struct, field


class Part(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """An object in a manifest. An unknown key is an error: a misspelt gate must not stay open."""


class Requires(Part, frozen=True):
    features: tuple[str, ...] = ()


class ProvidedFeature(Part, frozen=True):
    id: str
    title: str = ""
    description: str = ""


class PackageRequires(Part, frozen=True):
    access_feature: str | None = None
    provides_features: tuple[str | ProvidedFeature, ...] = ()
    default_role_grants: dict[str, tuple[str, ...]] = {}


class Entry(Part, frozen=True, kw_only=True):
    id: str
    title: str = ""
    description: str = ""
    requires: Requires | tuple[str, ...] = ()


class WidgetEntry(Entry, frozen=True, kw_only=True):
    file: str


class DockEntry(Entry, frozen=True, kw_only=True):
    label: str = ""
    widget: str


class Step(Part, frozen=True):
    tool: str
    arguments: dict[str, Any] = {}


class WorkflowEntry(Entry, frozen=True, kw_only=True):
    inputs: tuple[str, ...] = ()
    steps: tuple[Step, ...]


class TeamEntry(Entry, frozen=True, kw_only=True):
    role: str
    instructions: str = ""


class Manifest(Part, frozen=True, kw_only=True):
    schema: str | None = field(default=None, name="$schema")
    id: str
    title: str = ""
    description: str = ""
    version: str = ""
    requires: PackageRequires = PackageRequires()
    widgets: tuple[WidgetEntry, ...] = ()
    dock: tuple[DockEntry, ...] = ()
    workflows: tuple[WorkflowEntry, ...] = ()
    team: tuple[TeamEntry, ...] = ()

    @property
    def provided(self) -> tuple[ProvidedFeature, ...]:
        return tuple(
            ProvidedFeature(id=feature) if isinstance(feature, str) else feature
            for feature in self.requires.provides_features
        )
