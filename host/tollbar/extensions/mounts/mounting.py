"""What `server add` and `server import` share: connect, show, write, and say what remains."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tollbar.admin.roles import BUILT_IN_ROLES
from tollbar.advice import command
from tollbar.cli.options import DEFAULT_PROJECT, config_file, open_admin, read_settings
from tollbar.cli.output import counted, note, say, say_table, warn
from tollbar.cli.own_host import create_own_host
from tollbar.cli.reload import reload_hosts
from tollbar.errors import NotFound, SetupError
from tollbar.extensions.mounts.catalog import Catalog, proposed_read_tools
from tollbar.extensions.mounts.config_file import ConfigFile
from tollbar.extensions.mounts.health import note_answer
from tollbar.extensions.mounts.host_files import exposure
from tollbar.extensions.mounts.importing.client_file import Origin
from tollbar.extensions.mounts.importing.entry import Importer
from tollbar.extensions.mounts.pinning import note_server
from tollbar.extensions.mounts.provider import load_server
from tollbar.extensions.mounts.tables import member_secrets, problem_of, servers_of
from tollbar.extensions.mounts.visits import visit
from tollbar.packages.config import Configs
from tollbar.packages.defaults import PROTECTED_PRIORITY
from tollbar.packages.secrecy import names_secret
from tollbar.packages.surfaces import Tool
from tollbar.settings import Server, Variable
from tollbar.store.pins import Pin, delete_pin, read_pin, save_pin
from tollbar.store.projects import project_ids, revise
from tollbar.store.server_health import delete_health

BUILT_IN_IDS = ("files", "redact", "skills", "workspace")


class Mounting:
    """It works before there is a store too, as on a laptop that only runs the demo."""

    def __init__(
        self,
        stack: ExitStack,
        roles: Sequence[str],
        db: str | None,
        project: str | None,
        config: str | None,
        allow_host_files: bool = False,
    ) -> None:
        self.file = ConfigFile(Path(config_file(config, db)), project)
        is_new = not self.file.path.exists()
        settings = read_settings(None if is_new else config, here=is_new and bool(config), db=db)
        self._stack, self._allow_host_files = stack, allow_host_files
        self._settings = replace(settings, file=str(self.file.path.absolute()))
        self._only, self._project = project, project or DEFAULT_PROJECT
        stored = "://" in settings.db or Path(settings.db).exists()
        self._admin = stack.enter_context(open_admin(settings, project)) if stored else None
        known = {name: role.priority for name, role in BUILT_IN_ROLES.items()}
        if self._admin:
            known = {each.name: each.priority for each in self._admin.roles.list()}
        for role in set(roles) - known.keys():
            raise NotFound(f"There is no role {role[:80]!r}: use one of {', '.join(known)}.")
        self._roles = [role for role in roles if known[role] > PROTECTED_PRIORITY]
        self._strong = [role for role in roles if role not in (*self._roles, "owner")]
        self._tables: dict[str, Server] = {}
        self._is_new_host = False
        self._seen: dict[str, Catalog] = {}
        self._importers: dict[str, Importer] = {}
        self._variables = self.file.stored()

    def add(self, id: str, entry: Any, origin: Origin, more: Server | None = None) -> None:
        """`more` has the keys that no client's entry has. Raises `ValueError` with the cause."""
        taken = {*servers_of(self._settings, self._project), *self._tables, *BUILT_IN_IDS}
        if self._admin:
            taken |= {each.id for each in self._admin.packages.list()}
        if id in taken:
            raise ValueError(f"a package has the id {id} already, so use another name")
        with_env_file = replace(self._settings, env_file=str(self.file.env_file.absolute()))
        importer = Importer(id, origin, with_env_file, self._variables)
        table = importer.table(entry, allow_host_files=self._allow_host_files)
        if more:
            table = replace(
                table,
                openapi=self._document_place(more.openapi, importer),
                include=more.include,
                exclude=more.exclude,
                ca_file=more.ca_file and self._file_place(more.ca_file, importer),
            )
        if self._is_this_host(table):
            raise ValueError("it is this host")
        variables = self._variables | importer.values.kept
        if exposed := exposure(with_env_file, table, variables):
            raise ValueError(
                f"{exposed}, so its callers could take over the host: give it another folder, "
                "or accept that with --allow-host-files"
            )
        grants = {role: _features(id, role) for role in self._roles}
        table = replace(table, default_role_grants=grants or None)
        if problem := problem_of(id, table):
            raise ValueError(problem)
        self._tables[id], self._importers[id], self._variables = table, importer, variables
        for text in importer.lost:
            warn(text)
        for text in importer.notes:
            note(text)

    def connect(self) -> dict[str, str]:
        """Show each server's tools, and complete its table. Returns why some did not answer."""
        shared = {id: table for id, table in self._tables.items() if not member_secrets(table)}
        failures = {}
        for id, seen in visit(self._settings, shared, self._variables).items():
            table = self._tables[id]
            if isinstance(seen, Catalog):
                self._seen[id] = seen
                self._tables[id] = replace(table, read_tools=proposed_read_tools(seen) or None)
                self._show(id, seen)
            elif self._asks_for_sign_in(id):
                self._tables[id] = replace(table, oauth=True)
            else:
                failures[id] = seen
        if any(each.values.kept or each.values.unset for each in self._importers.values()):
            self.file.keep(self._variables)
        for id, table in self._tables.items():
            self.file.add(id, table)
        return failures

    def works_as_before(self, id: str) -> bool:
        return id in self._seen and not self._importers[id].lost

    def may_show_secrets_in(self, file: Path) -> bool:
        """Whether the client's file has secrets, and lies where one of the servers works."""
        folders = [each.cwd for each in self._tables.values() if each.cwd]
        is_near = any(file.resolve().is_relative_to(Path(each).resolve()) for each in folders)
        return is_near and any(each.values.has_secret for each in self._importers.values())

    def finish(self, *steps: str) -> None:
        try:
            self.file.save()
        except OSError as error:
            say(*self.file.additions.splitlines())
            kept = [name for each in self._importers.values() for name in each.values.kept]
            variables = f", and set {', '.join(kept)}" if kept else ""
            text = f"Cannot write {self.file.path} ({error.strerror})"
            raise SetupError(f"{text}: add the above to it yourself{variables}.") from None
        self._is_new_host = create_own_host(self._settings)
        if self._is_new_host and self._project == DEFAULT_PROJECT:
            self._admin = self._stack.enter_context(open_admin(self._settings))
        for id, table in self._tables.items():
            self.forget(id, keep_digest=True)
            if self._admin and id in self._seen:
                place = self._admin.context.registry.store, self._settings, self._project, id
                note_server(*place, table, self._seen[id], log_left_out=False)
                note_answer(*place)
        say(f"Added {', '.join(self._tables)} to {self.file.path}.")
        start = [] if self.reload() else ["Run `tollbar serve`, or `tollbar demo` to try it."]
        say("What remains:", *(f"  - {step}" for step in (*self._steps(start), *steps)))

    def _document_place(self, given: Any, importer: Importer) -> str | Variable | None:
        if not given or "://" in given:
            return given and importer.values.word("OPENAPI", given)
        return self._file_place(given, importer)

    def _file_place(self, given: str, importer: Importer) -> str:
        """A path in the config starts from the config's folder."""
        path, folder = importer.values.path(given), self.file.path.absolute().parent
        return str(path.relative_to(folder) if path.is_relative_to(folder) else path)

    def _is_this_host(self, table: Server) -> bool:
        words = [Path(word).name for word in table.command or () if isinstance(word, str)]
        own = f"{self._settings.url}/mcp"
        return table.url in (own, f"{own}/") or ("tollbar", "stdio") in pairwise(words)

    def _asks_for_sign_in(self, id: str) -> bool:
        from tollbar.extensions.mounts.oauth import asks_for_sign_in
        from tollbar.extensions.mounts.tls import tls_context

        table = self._tables[id]
        # Like the clients, take a refused key for a wrong key.
        if not table.url or table.openapi or any(map(names_secret, table.headers or ())):
            return False
        try:
            url = Configs(self._settings, self._variables).resolve(id, table.url)
            verify = tls_context(table, self._settings)
        except ValueError:
            return False
        return asyncio.run(asks_for_sign_in(url, verify))

    def reload(self) -> bool:
        return reload_hosts(self._settings)

    def forget(self, id: str, *, keep_digest: bool = False) -> None:
        """An access file may have named the digest of a server before it is added."""
        if self._admin:
            with self._admin.context.registry.store.write() as db:
                own = {name for name, each in self._settings.projects.items() if id in each.servers}
                for project in [self._only] if self._only else set(project_ids(db)) - own:
                    required = read_pin(db, project, id).required
                    delete_pin(db, project, id)
                    delete_health(db, project, id)
                    if required and keep_digest:
                        save_pin(db, project, id, Pin(required=required))
                    revise(db, project)

    def _show(self, id: str, seen: Catalog) -> None:
        loaded = load_server(self._project, id, self._tables[id], Pin(seen.text, seen.text))
        tools = [each for each in loaded.surfaces if isinstance(each, Tool)]
        counts = ((tools, "tool"), (seen.prompts, "prompt"), (seen.resources, "resource"))
        say(f"{id} has {', '.join(counted(len(found), noun) for found, noun in counts)}.")

        def roles(tool: Tool) -> list[str]:
            return ["owner", *(r for r in self._roles if tool.requires[0] in _features(id, r))]

        if tools:
            say_table(
                tools, {"tool": lambda t: t.name, "needs": lambda t: t.requires[0], "for": roles}
            )
        if self._tables[id].read_tools and self._tables[id].openapi:
            say(f"Its GET and HEAD operations count as reading: check read-tools of {id}.")
        elif self._tables[id].read_tools:
            say(f"Which tools only read is the server's own claim: check read-tools of {id}.")
        for fault in loaded.faults:
            self._importers[id].lost.append(str(fault))
            warn(str(fault))
        say("")

    def _steps(self, start: Sequence[str]) -> Iterator[str]:
        env_file = self.file.env_file
        if any(each.values.kept for each in self._importers.values()):
            yield f"Keep {env_file} out of version control: it holds their settings and secrets."
        for id, importer in self._importers.items():
            if names := ", ".join(dict.fromkeys(importer.values.unset)):
                yield f"For {id}, set {names} in {env_file}."
            if names := ", ".join(dict.fromkeys(importer.values.from_shell)):
                yield f"For {id}, start the host with {names} set, as in this shell."
            if self._tables[id].oauth:
                yield f"For {id}, each member signs in under My access. Its tools then appear."
        for role in self._strong or ([] if self._roles else ["member"]):
            features = [feature for id in self._tables for feature in _features(id, role)]
            grant = command(self._project, "role grant", role, *features)
            yield f"To give the role {role} these: `{grant}`."
        yield from start
        if self._is_new_host:
            yield "To sign in to your new host: `tollbar member link owner`."
        yield "Point your client at it: `tollbar connect CLIENT --sign-in`."
        yield "Or have the client start a host of its own: `tollbar connect CLIENT --stdio`."


def _features(id: str, role: str) -> tuple[str, ...]:
    return (f"{id}.read",) if role == "viewer" else (f"{id}.read", f"{id}.write")
