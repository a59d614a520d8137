from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict

import msgspec
import pytest
from msgspec import Meta, Struct

from tollbar.errors import SetupError
from tollbar.packages.config import Configs
from tollbar.packages.manifest import Manifest
from tollbar.packages.package import Package
from tollbar.settings import Settings


class Tls(Struct, frozen=True):
    verify: bool = False


@dataclass
class TlsClass:
    verify: bool = False


class TlsDict(TypedDict, total=False):
    verify: bool


class Pair(NamedTuple):
    name: str
    tls: Tls


class Row(Struct, array_like=True, tag=True):
    tls: Tls


class Direct(Struct, tag=True):
    verify: bool = False


class Proxied(Struct, tag=True):
    verfy: bool = False


class Chain(Struct):
    verify: bool = False
    next: "Chain | None" = None


def config_of(hint, value):
    struct = msgspec.defstruct("Config", [("link", hint)])
    package = Package(
        manifest=Manifest(id="app"),
        origin="installed",
        provider="app",
        root=Path(),
        config_type=struct,
    )
    return Configs(Settings(packages={"app": {"link": value}})).get(package, "default").link


@pytest.mark.parametrize(
    ("hint", "around", "place"),
    [
        (Tls, lambda table: table, "link"),
        (TlsClass, lambda table: table, "link"),
        (TlsDict, lambda table: table, "link"),
        (Annotated[Tls | str | None, Meta(description="How")], lambda table: table, "link"),
        (list[Tls], lambda table: [{}, table], "link[1]"),
        (frozenset[Tls], lambda table: [table], "link[0]"),
        (tuple[int, Tls], lambda table: [1, table], "link[1]"),
        (Pair, lambda table: ["a", table], "link[1]"),
        (Row, lambda table: ["Row", table], "link[1]"),
        (dict[str, list[Tls]], lambda table: {"eu": [table]}, "link.eu[0]"),
        (Proxied | Direct, lambda table: {"type": "Direct", **table}, "link"),
        (Chain, lambda table: {"next": {"next": table}}, "link.next.next"),
    ],
)
def test_a_misspelt_key_is_an_error_at_any_depth(hint, around, place):
    assert config_of(hint, around({"verify": True})) == msgspec.convert(
        around({"verify": True}), hint
    )
    with pytest.raises(SetupError) as refusal:
        config_of(hint, around({"verfy": True}))
    assert str(refusal.value) == (
        f"[packages.app] is not valid: unknown key 'verfy' in {place!r} (did you mean 'verify'?)"
    )


@pytest.mark.parametrize(
    "hint", [dict, dict[str, bool], dict[str, bool] | None, dict[str, bool] | Row, object]
)
def test_a_table_without_fields_takes_any_key(hint):
    assert config_of(hint, {"anything": True}) == {"anything": True}


@pytest.mark.parametrize(
    ("hint", "value", "words"),
    [
        (Tls, [1], "Expected `object`"),
        (Proxied | Direct, {"type": "Drect"}, "'Drect'"),
        (Proxied | Direct, {"verify": True}, "missing required field `type`"),
        (Direct | None, {"verfy": True}, "unknown key 'verfy'"),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused_as_such(hint, value, words):
    with pytest.raises(SetupError, match=words):
        config_of(hint, value)
