"""A REST API behind Tollbar, and behind `FastMCP.from_openapi`."""

import json
from functools import partial
from statistics import fmean

import tomlkit

from tests.benchmarks import stores
from tests.benchmarks.load import Calling, drive, measure
from tests.benchmarks.report import number, ratio_of, table
from tests.benchmarks.servers import Server, peer, serve
from tests.helpers.processes import tollbar

OPERATIONS = 1000
CONNECTIONS = 32
CALLED = 20


class Echoes(Calling):
    def is_right(self, number, body):
        result = json.loads(body)["result"]
        return result.get("structuredContent") == {"result": f"call {number}"}


def document(operations):
    """Each operation has two parameters and a reply's schema of its own. Half have a body."""
    text, paths, schemas = {"type": "string"}, {}, {}
    schemas["Owner"] = {"type": "object", "properties": {"name": text, "email": text}}
    for n in range(operations):
        fields = {"result": text, "note": text, "owner": {"$ref": "#/components/schemas/Owner"}}
        schemas[f"Thing{n}"] = {"type": "object", "properties": fields}
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/Thing{n}"}}}
        operation = {
            "operationId": f"api_op{n}",
            "summary": f"Repeat a text, as operation {n}.",
            "parameters": [
                {"in": "query", "name": "text", "required": True, "schema": text},
                {"in": "query", "name": "limit", "schema": {"type": "integer"}},
            ],
            "responses": {"200": {"description": "The text.", "content": content}},
        }
        posted = {"post": operation | {"requestBody": {"content": content}}}
        paths[f"/things{n}"] = posted if n % 2 else {"get": operation}
    about = {"openapi": "3.1.0", "info": {"title": "Things", "version": "1"}}
    return about | {"paths": paths, "components": {"schemas": schemas}}


def rivals(folder, port):
    """Tollbar and FastMCP, ready to be started, and the calls that they get."""
    (file := folder / "openapi.json").write_text(json.dumps(document(OPERATIONS)))
    grants = {"read-tools": ["*"], "default-role-grants": {"viewer": ["api.read"]}}
    servers = {"api": {"url": f"http://127.0.0.1:{port}", "openapi": file.name} | grants}
    (config := folder / "api.toml").write_text(tomlkit.dumps({"servers": servers}))
    tokens = stores.mint(db := folder / "api.db", 1)
    # Met beforehand, as after `server add`.
    tollbar(folder, "server", "diff", "api", "--db", db, "--config", config).check_returncode()
    work = Echoes(tokens, [f"api_op{2 * n}" for n in range(CALLED)])
    commands = serve("--config", config), peer("bridge", port, *tokens)
    return [partial(Server, command, folder / "site", db, work) for command in commands], work


def report(folder, tiny):
    (site := folder / "site").mkdir()
    rounds, starts = (3, 1) if tiny else (32, 6)
    with Server(peer("api", 0, ""), site, "", None) as api:
        makers, work = rivals(folder, api.port)
        figures = {}
        with makers[0]() as ours, makers[1]() as theirs:

            def cpu(server, connections):
                timing = measure(server, work, connections, 0.2)
                return timing.cpu_seconds / len(timing.latencies) * 1e6

            for server in (ours, theirs):
                drive(server.port, work, CONNECTIONS, requests=10 * CALLED)
            for title, connections in (("alone", 1), (f"{CONNECTIONS} at once", CONNECTIONS)):
                pairs = [(cpu(ours, connections), cpu(theirs, connections)) for _ in range(rounds)]
                figures[f"CPU µs per call, {title}"] = pairs
            figures["Resident MiB"] = [(ours.resident_mib(), theirs.resident_mib())]
        started = [[start(make) for make in makers] for _ in range(starts)]
    for place, title in enumerate(("Start to first answer, ms", "CPU ms until then")):
        figures[title] = [(ours[place], theirs[place]) for ours, theirs in started]
    headings = [f"An API of {OPERATIONS:,} operations", "Tollbar", "FastMCP", "FastMCP / Tollbar"]
    print(table(headings, (row(title, pairs) for title, pairs in figures.items())))


def start(make):
    with make() as server:
        return server.start_seconds * 1e3, server.cpu_seconds() * 1e3


def row(title, pairs):
    ratio, low, high = map(number, ratio_of([(theirs, ours) for ours, theirs in pairs]))
    means = (number(fmean(side)) for side in zip(*pairs, strict=True))
    return [title, *means, ratio if len(pairs) == 1 else f"{ratio} ({low} to {high})"]
