"""Turns a client's text, with its `${...}`, into a text or a variable of the config.

Where a value is kept and whether it is struck are two questions. Every literal of `env` and
`headers` is kept in the env-file, as is a secret in an argument or a URL. Of these, all but plain
settings are struck.
"""

import os
import re
from collections.abc import Container, Iterator, Mapping
from itertools import count, pairwise
from pathlib import Path

from msgspec.structs import replace

from tollbar.extensions.mounts.importing.client_file import Origin
from tollbar.packages.discovery.foreign import fit_id
from tollbar.packages.secrecy import (
    holds_secret,
    is_setting,
    names_secret,
    names_setting,
    secrets_in,
)
from tollbar.settings import Variable

Value = str | Variable
_PLACEHOLDER = re.compile(
    r"\$\{(?:(?P<kind>[A-Za-z]+):(?!-))?(?P<name>(?(kind)[\w ().-]+|[A-Za-z_][\w.-]*))"
    r"(?::-(?P<default>[^}]*))?\}"
)
_SCHEME = re.compile(r"(bearer|basic|token) +", re.IGNORECASE)
_PUNCTUATION = " :/@,;=?&"
_PROJECT_FOLDER = (
    "workspaceFolder",
    "workspaceRoot",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_PLUGIN_ROOT",
    "PWD",
)


class Values:
    """For one server. `stored` is what the env-file has already."""

    def __init__(self, id: str, origin: Origin, stored: Mapping[str, str]) -> None:
        self.kept: dict[str, str] = {}
        """To be added to the env-file."""
        self.has_secret = False
        """Whether one was written out in the client's file."""
        self.unset: list[str] = []
        """Variables that the user has yet to set."""
        self.from_shell: list[str] = []
        """Variables that this process has, but the host may not."""
        self._id, self._origin, self._stored = id, origin, stored

    def named(self, name: str, text: str, verbatim: Container[str] = ()) -> Value:
        """A variable of the server's environment, or a header."""
        text = self._placed(text)
        scheme = found[0] if (found := _SCHEME.match(text)) else ""
        rest = text.removeprefix(scheme)
        sketch = _sketch(rest)
        is_plain = is_setting(name, sketch) or (sketch != rest and "://" in sketch)
        is_secret = bool(scheme) or not is_plain
        return joined(scheme, *self._parts(name, rest, verbatim, keep=True, is_secret=is_secret))

    def word(self, label: str, text: str, verbatim: Container[str] = ()) -> Value:
        """An argument or a URL. The server itself fills in the variables in `verbatim`."""
        return joined(
            *self._parts(label, self._placed(text), verbatim, keep=False, is_secret=False)
        )

    def filled(self, text: str) -> str:
        """For a key that takes no variable. Raises `ValueError`."""

        def value(found: re.Match[str]) -> str:
            known: str | None = os.environ.get(found["name"]) or found["default"]
            if not known or found["kind"] not in (None, "env"):
                raise ValueError(f"its {found[0]} is not known here, so write the value out")
            return known

        return _PLACEHOLDER.sub(value, self._placed(text))

    def path(self, text: str) -> Path:
        """Raises `ValueError`."""
        filled = os.path.expanduser(self.filled(text))  # noqa: PTH111
        return Path(os.path.normpath(self._origin.folder / filled))

    def _placed(self, text: str) -> str:
        """With the folders that the clients have names for."""
        folder = self._origin.folder
        places = dict.fromkeys(_PROJECT_FOLDER, str(folder))
        places |= {"workspaceFolderBasename": folder.name}
        places |= {"userHome": str(Path.home()), "pathSeparator": os.sep}
        text = text.replace("${/}", os.sep).replace("${env:PWD}", "${PWD}")
        return _PLACEHOLDER.sub(
            lambda found: found[0] if found["kind"] else places.get(found["name"], found[0]), text
        )

    def _parts(
        self, label: str, text: str, verbatim: Container[str], *, keep: bool, is_secret: bool
    ) -> Iterator[Value]:
        placeholders = {found.start(): found for found in _PLACEHOLDER.finditer(text)}
        secrets = secrets_in(_sketch(text))
        if not placeholders:
            yield self._literal(label, text, keep=keep, is_secret=is_secret or bool(secrets))
            return
        inside = {at for found in placeholders.values() for at in range(*found.span())}
        cuts = {0, len(text), *(at for span in secrets for at in span if at not in inside)}
        cuts.update(at for found in placeholders.values() for at in found.span())
        for start, end in pairwise(sorted(cuts)):
            in_secret = any(first < end and start < last for first, last in secrets)
            piece = text[start:end]
            if (found := placeholders.get(start)) is None:
                core = piece if in_secret or not is_secret else piece.strip(_PUNCTUATION) or piece
                before, _, after = piece.partition(core)
                literal = self._literal(label, core, keep=keep, is_secret=is_secret or in_secret)
                yield from (before, literal, after)
            elif found["name"] in verbatim and not found["kind"]:
                yield piece
            else:
                # In `${USER}:${PASS}`, the name of the whole says nothing of each part.
                is_all = len(placeholders) == 1 and names_secret(label)
                yield self._variable(label, found, keep=keep, is_secret=in_secret or is_all)

    def _variable(
        self, label: str, found: re.Match[str], *, keep: bool, is_secret: bool
    ) -> Variable:
        kind, name, default = found.group("kind", "name", "default")
        if kind not in (None, "env", "input"):
            raise ValueError(f"only the client knows its {found[0]}, so write the value out")
        if kind == "input":
            prompt = self._origin.inputs.get(name, {})
            is_secret = is_secret or bool(prompt.get("password"))
            default = str(prompt["default"]) if "default" in prompt else default
        variable = name
        if kind == "input" or "." in name:
            # The client asks for it, so it is neither the shell's USER nor another server's key.
            variable = f"{_variable_name(self._id)}__INPUT_{_variable_name(fit_id(name))}"
        now = os.environ.get(variable) or self._stored.get(variable, "")
        if variable not in self._stored and (now or default is None):
            (self.from_shell if now else self.unset).append(variable)
        fallback = None
        if default is not None:
            in_doubt = keep and not (is_setting(name, default) or is_setting(label, default))
            hidden = is_secret or in_doubt or names_secret(name) or holds_secret(default)
            fallback = self._literal(f"{label}_DEFAULT", default, keep=keep, is_secret=hidden)
        is_secret = is_secret or not names_setting(name) or holds_secret(now)
        return Variable(variable, default=fallback, secret=is_secret)

    def _literal(self, label: str, text: str, *, keep: bool, is_secret: bool) -> Value:
        if not (keep or is_secret) or not text.strip(_PUNCTUATION):
            return text
        # With two underscores, as the environment would beat a likely name such as AWS_REGION.
        first = f"{_variable_name(self._id)}__{_variable_name(label)}"
        names = (f"{first}_{number}" if number > 1 else first for number in count(1))
        taken = {**self._stored, **self.kept}
        name = next(each for each in names if taken.get(each, text) == text)
        self.kept[name] = text
        self.has_secret |= is_secret
        return Variable(name, secret=is_secret)


def joined(*values: Value) -> Value:
    """One after another, in the shortest form that the config has."""
    parts: list[Value] = []
    for value in values:
        for part in _flat(value):
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] += part
            elif part:
                parts.append(part)
    variables = [each for each in parts if isinstance(each, Variable)]
    if len(variables) > 1:
        return Variable(join=tuple(parts))
    if not variables:
        return "".join(map(str, parts))
    before, after = (each if isinstance(each, str) else "" for each in (parts[0], parts[-1]))
    return replace(variables[0], prefix=before, suffix=after)


def _flat(value: Value) -> tuple[Value, ...]:
    if isinstance(value, str):
        return (value,)
    return value.join or (value.prefix, replace(value, prefix="", suffix=""), value.suffix)


def _sketch(text: str) -> str:
    """The text's shape, with filler of the same length for each placeholder."""
    return _PLACEHOLDER.sub(lambda found: "x" * len(found[0]), text)


def _variable_name(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_").upper()
