import json
import os
from pathlib import Path

import pytest

from tollbar.errors import InvalidRequest
from tollbar.extensions.mounts.config_file import ConfigFile
from tollbar.extensions.mounts.importing.client_file import ClientFile, Origin
from tollbar.extensions.mounts.importing.entry import Importer
from tollbar.extensions.mounts.mount import Mount
from tollbar.extensions.mounts.tables import tool_table
from tollbar.packages.config import Configs
from tollbar.settings import Server, Settings, Variable


class Imported:
    """An entry's table, and what its server is then given."""

    def __init__(self, entry, origin=None, stored=None, **variables):
        self.importer = Importer("s", origin or Origin(Path("/app")), Settings(), stored or {})
        self.table = self.importer.table(entry if "url" in entry else {"command": "a"} | entry)
        self.configs = Configs(Settings(), self.importer.values.kept | variables)
        named = self.table.env or self.table.headers or {}
        self.named = {name: self.configs.resolve("s", value) for name, value in named.items()}
        words = self.table.command or [self.table.url]
        self.words = [self.configs.resolve("s", word) for word in words]

    def strikes(self, text):
        return text not in self.configs.secrets_of("s").scrub(f"It is {text} now.")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("USER", "PASS", "PW", "HOST", "BASE"):
        monkeypatch.delenv(name, raising=False)


def client_file(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))
    return ClientFile(Path(path))


def imported(client, name, **variables):
    entry, origin, _ = client.servers[name]
    return Imported(entry, origin, **variables)


@pytest.mark.parametrize(
    "entry",
    [
        *({"env": {name: "hunter22"}} for name in ("MYSQL_PASS", "DB_PWD", "GITHUB_PAT", "ODD")),
        {"env": {"PWD": "hunter22"}},
        {"args": ["DRIVER={SQL Server};UID=me;PWD=hunter22"]},
        {"env": {"PASSWORD_DB": "hunter22"}},
        {"env": {"DATABASE": "Server=db;Uid=me;Pwd=hunter22;"}},
        {"env": {"DB_HOST": "postgresql://me:hunter22@db/x"}},
        {"env": {"CHAT": "https://hooks.example.com/services/T1/B2/hunter22"}},
        {"env": {"OPTIONS": '{"Authorization": "Bearer hunter22"}'}},
        {"args": ["--api-key", "hunter22"]},
        {"args": ["--token=hunter22"]},
        {"args": ["--apiKey", "hunter22"]},
        {"args": ["-p", "hunter22"]},
        {"args": ["-phunter22"]},
        {"args": ["-u", "me:hunter22"]},
        {"args": ["-e", "ODD=hunter22"]},
        {"args": ["--header", "X-Odd: hunter22"]},
        {"args": ["--header=Authorization: Bearer hunter22"]},
        {"args": ["Server=db;Pwd={hunter22}"]},
        {"args": ["-c", "API_KEY=hunter22 exec server"]},
        {"args": ["postgresql://me:hunter22@db/x"]},
        {"command": "npx", "args": ["-y", "db-server", "-p", "hunter22"]},
        {"command": "docker", "args": ["run", "db-server", "-p", "hunter22"]},
        {"env": {"DATABASE": "me:hunter22@tcp(db)/x"}},
        {"env": {"X_OPTIONS": "--token hunter22"}},
        {"args": ["--config", r'"{\"apiKey\":\"hunter22\"}"']},
        {"args": ["--headers", "X-Odd", "hunter22"]},
        {"command": "uvx", "args": ["mcp-proxy", "-e", "ODD", "hunter22", "server"]},
        {"command": "env", "args": ["ODD=hunter22", "server"]},
        {"command": "docker", "args": ["run", "-eODD=hunter22", "image"]},
        {"command": "docker", "args": ["run", "-e", "app.odd=hunter22", "image"]},
        {"args": ["-c", "npx server --api-key hunter22 --verbose"]},
        {"args": ["-c", "npx server --token 'hunter22'"]},
        {"args": ["me:hunter22@db:3306/x"]},
        {"args": ["jdbc:oracle:thin:scott/hunter22@db:1521/orcl"]},
        {"url": "https://a.example/token=hunter22"},
        {"url": "https://a.example/mcp?v=2&key=hunter22"},
        {"url": "https://a.example/hunter22AAAA1111bbbb2222/mcp"},
        {"url": "https://a.example/mcp", "headers": {"X-Any": "Bearer hunter22"}},
    ],
    ids=json.dumps,
)
def test_a_literal_secret_arrives_whole_and_is_struck_and_not_in_the_config(entry):
    found = Imported(entry)
    secret = "hunter22AAAA1111bbbb2222" if "AAAA" in str(entry) else "hunter22"
    assert "hunter" not in repr(found.table)
    assert found.named == entry.get("env", entry.get("headers", {}))
    assert found.words == [entry.get("url", entry.get("command", "a")), *entry.get("args", ())]
    assert found.strikes(secret)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-MCP-Toolsets", "projects"),
        ("POSTGRES_USER", "postgres"),
        ("LOG_LEVEL", "debug"),
        ("AUTH_MODE", "browser"),
        ("MAX_TOKENS", "4096"),
        ("SSH_KEY_PATH", "/home/me/.ssh/id"),
        ("ODD", "/srv/data"),
        ("PWD", "/srv/data"),
        ("AWS_PROFILE", "MyCompany-DataPlatform-ReadOnlyAccessRole"),
        ("TOOLS", "getUser_listRepos_createIssue_mergePullRequest"),
        ("JIRA_URL", "https://jira.example.com/rest"),
    ],
)
def test_a_setting_is_not_struck_but_is_not_in_the_config_either(name, value):
    for entry in ({"env": {name: value}}, {"url": "https://a.example", "headers": {name: value}}):
        found = Imported(entry)
        assert (found.named, found.strikes(value)) == ({name: value}, False)
        assert value not in repr(found.table)


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @modelcontextprotocol/server-filesystem@2025.8.21 /srv/docs --max-tokens 900",
        "npx -y -p some-package some-bin --no-auth stdio",
        "uvx -p 3.12 mcp-server-git --key-file /etc/id --auth none",
        "docker run -i -p 8080:80 -u 1000:1000 ghcr.io/org/auth:latest",
        "docker run org/image@sha256:1234abcd npm:tool@1.2 http://localhost:8080/@org/tool",
        "a -H localhost app --model Qwen2-VL-7B-Instruct-GPTQ-Int4 ssh://git@host:22/repo",
    ],
)
def test_plain_arguments_stay_in_the_config(line):
    program, *words = line.split()
    assert Imported({"command": program, "args": words}).table.command == (program, *words)


@pytest.mark.parametrize(
    ("text", "value", "plain"),
    [
        ("postgresql://app:${PW}@db/app", "postgresql://app:hunter22@db/app", "db/app"),
        ("postgresql://app:${DB}@db/app", "postgresql://app:hunter22@db/app", "db/app"),
        ("postgresql://app:hunter22@${HOST}/x", "postgresql://app:hunter22@there/x", "there"),
        ("${USER}:${env:PW}", "ann:hunter22", "ann"),
        ("${USER}:hunter22", "ann:hunter22", "ann"),
        ("${PASS:-hunter22}", "hunter22", "other"),
    ],
)
def test_variables_and_texts_mix_and_only_the_secret_is_struck(text, value, plain):
    found = Imported({"env": {"ODD": text}}, USER="ann", HOST="there", PW="hunter22", DB="hunter22")
    assert (found.named["ODD"], found.strikes("hunter22")) == (value, True)
    assert not found.strikes(plain)
    assert "hunter" not in repr(found.table) and "postgresql" not in repr(found.table)


def test_variables_keep_what_stands_around_them():
    headers = {"Authorization": "Bearer ${input:api-key}"}
    entry = {"url": "${BASE:-https://a.example}/mcp", "headers": headers}
    found = Imported(entry, S__INPUT_API_KEY="k")
    assert found.table.url == Variable("BASE", "", "/mcp", "https://a.example")
    assert found.table.headers == {"Authorization": Variable("S__INPUT_API_KEY", "Bearer ")}
    assert found.importer.values.unset == ["S__INPUT_API_KEY"]


def test_an_input_of_vs_code_keeps_its_default_and_is_struck_if_it_is_a_password():
    inputs = [{"id": "db-name", "password": True}, {"id": "region", "default": "north"}]
    entry = {"command": "a", "args": ["${input:db-name}", "${input:region}"]}
    client = client_file(".vscode/mcp.json", {"inputs": inputs, "servers": {"s": entry}})
    found = imported(client, "s", S__INPUT_DB_NAME="hunter22")
    assert found.words == ["a", "hunter22", "north"]
    assert (found.strikes("hunter22"), found.strikes("north")) == (True, False)


@pytest.mark.parametrize("name", ["path", "api-key", "2nd key", "密码"])
def test_an_input_is_never_taken_from_the_shell_or_from_another_server(name):
    importer = Importer("s", Origin(Path("/app")), Settings(), {"API_KEY": "another's"})
    _, word = importer.table({"command": "a", "args": [f"${{input:{name}}}"]}).command
    assert importer.values.unset == [word.env]


@pytest.mark.parametrize("text", ["${PWD}/docs", "${env:PWD}/docs"])
def test_pwd_is_the_projects_folder_and_not_the_hosts(text):
    assert Imported({"args": [text]}).table.command == ("a", "/app/docs")


@pytest.mark.parametrize("value", ["Bearer hunter22", "Bearer ${AUTH_TOKEN}"])
def test_a_variable_that_the_program_fills_in_itself_is_left_to_it(value):
    entry = {"args": ["--header", "Authorization:${AUTH}"], "env": {"AUTH": value}}
    assert Imported(entry, AUTH_TOKEN="t").table.command == ("a", *entry["args"])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("postgresql://me:hun/ter22@db/x", "hun/ter22"),
        ("https://a.example/?code=aB3_xYz-9QrsT_uVw1-kLmN0pQ", "aB3_xYz-9QrsT_uVw1-kLmN0pQ"),
    ],
)
def test_a_secret_with_signs_in_it_is_known_as_a_whole(text, secret):
    found = Imported({"args": [text]})
    assert (found.words[1], found.strikes(secret)) == (text, True)
    assert secret not in repr(found.table)


def test_white_space_that_was_pasted_with_a_url_or_a_header_is_dropped():
    found = Imported({"url": " https://a.example ", "headers": {"X-Key": "hunter22\n"}})
    assert (found.words, found.named) == (["https://a.example"], {"X-Key": "hunter22"})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"isActive": False}, "disabled"),
        ({"url": "https://a.example", "oauth": {"scopes": ["“read”"]}}, "scopes"),
        ({"url": "https://me:hunter/22@a.example"}, "escape any password"),
        ({"url": "a.example/?key=hunter22"}, "https://"),
        ({"url": "https://a.example", "headers": {"X-Key": "hunter\xa022"}}, "ASCII"),
        ({"disabledTools": ["a"], "excludeTools": ["b"]}, "disabledTools and excludeTools differ"),
        ({"env": {"KEY=hunter22": ""}}, "holds a value too"),
        ({"url": "https://a.example", "headers": {"X-Key: hunter22": ""}}, "holds a value too"),
    ],
)
def test_an_entry_that_is_off_or_unclear_is_refused_with_the_cause(entry, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        Imported(entry)
    assert "hunter" not in str(refusal.value)


def test_what_is_switched_off_is_carried_over_or_named():
    found = Imported({"url": "https://a.example", "oauth": {"enabled": False}, "verify": False})
    assert (found.table.oauth, found.importer.lost) == (None, ["verify of s was not imported."])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("settings.json", '{"statusLine": {"type": "command", "command": "a"}}', "has no server"),
        ("package.json", '{"bugs": {"url": "https://a.example"}}', "has no server"),
        ("x.json", '{"servers": {"s": {"url": "a"}}, "mcpServers": {"s": {}}}', "two servers"),
        ("x.json", '// C:\\Users\n{"servers": {"s": {"command": "C:\\Users"}}}', "in line 2"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(InvalidRequest, match=cause):
        ClientFile(Path(name))


@pytest.mark.parametrize("name", [".mcp.json", ".claude.json"])
def test_what_claude_codes_permissions_deny_stays_out(name):
    users = {"permissions": {"deny": ["mcp__a", "mcp__b__*", "Bash(rm:*)"]}}
    Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json").write_text(json.dumps(users))
    Path(".claude").mkdir()
    Path(".claude/settings.json").write_text('{"permissions": {"deny": ["mcp__my_db__drop*"]}}')
    client = client_file(name, {"mcpServers": {n: {"command": "a"} for n in ("a", "b", "my.db")}})
    assert [name for name, each in client.servers.items() if not each.unused] == ["my.db"]
    table = imported(client, "my.db").table
    assert [tool_table(table, tool, {}).enabled for tool in ("drop_all", "keep")] == [False, None]


def test_a_word_that_only_may_be_a_folder_is_not_changed_in_silence(tmp_path):
    Path("docs").mkdir()
    anywhere = Origin(tmp_path, starts_there=False)
    words = ["docker", "run", "-i", "docs"]
    assert Imported({"command": "docker", "args": words[1:]}, anywhere).words == words
    found = Imported({"args": ["docs"]}, anywhere)
    assert found.words == ["a", f"{tmp_path}/docs"]
    assert found.importer.lost == [f"s is given {tmp_path}/docs for docs: check that."]


def test_what_only_the_client_can_do_is_refused():
    with pytest.raises(ValueError, match=r"only the client knows its \$\{config:python\.path\}"):
        Imported({"args": ["${config:python.path}"]})
    with pytest.raises(ValueError, match="sandbox"):
        Imported({"sandboxEnabled": True})


@pytest.mark.parametrize("value", ["/hunTer22/x9", "https://a.example/s/hunTer22"])
def test_what_only_resembles_a_path_or_an_address_is_struck(value):
    assert Imported({"env": {"ODD": value}}).strikes(value)


def test_an_escaped_emoji_is_one_character_and_half_of_one_is_refused():
    servers = {name: {"command": name} for name in ("😀", "\ud83d")}
    client = client_file("x.json", {"servers": servers})
    assert imported(client, "😀").words == ["😀"]
    with pytest.raises(ValueError, match="half of a character"):
        imported(client, "\ud83d")


def test_a_kept_value_never_replaces_another():
    found = Imported({"env": {"proxy": "one-1", "PROXY": "two-2"}}, stored={"S__PROXY": "old"})
    assert found.importer.values.kept == {"S__PROXY_2": "one-1", "S__PROXY_3": "two-2"}


def test_a_plugins_file_has_its_servers_at_the_top(tmp_path):
    entry = {"command": "${CLAUDE_PLUGIN_ROOT}/run"}
    client = client_file("plugin/.mcp.json", {"s": entry, "$schema": "x"})
    assert (list(client.servers), imported(client, "s").words) == (
        ["s"],
        [f"{tmp_path}/plugin/run"],
    )


@pytest.mark.parametrize("cwd", ["./", "${workspaceFolder}", None])
def test_a_server_starts_in_the_folder_of_its_project(tmp_path, cwd):
    client = client_file("app/.mcp.json", {"mcpServers": {"s": {"command": "a", "cwd": cwd}}})
    assert imported(client, "s").table.cwd == str(tmp_path / "app")


def test_a_server_gets_the_variables_of_its_env_file():
    Path(".env").write_text("DB_PWD=hunter22\r\nexport LOG_LEVEL='debug'\r\n")
    entry = {"command": "a", "envFile": "${workspaceFolder}/.env"}
    found = imported(client_file(".vscode/mcp.json", {"servers": {"s": entry}}), "s")
    variables = Mount("s", found.table, Settings(), found.configs).environment()
    assert variables == {"DB_PWD": "hunter22", "LOG_LEVEL": "debug"}
    assert (found.strikes("hunter22"), found.strikes("debug")) == (True, False)


@pytest.mark.parametrize("entry", [{"disabledTools": ["drop"]}, {"includeTools": ["keep"]}])
def test_a_tool_that_the_client_leaves_out_stays_out(entry):
    table = Imported(entry).table
    left_out = [name for name in ("keep", "drop") if tool_table(table, name, {}).enabled is False]
    assert left_out == ["drop"]


def test_a_server_that_claude_code_disables_or_overrides_is_not_used(tmp_path):
    servers = {name: {"command": "a"} for name in "abcde"}
    project = {"disabledMcpServers": ["a"], "mcpServers": {"b": {"command": "mine"}}}
    claude = Path(os.environ["CLAUDE_CONFIG_DIR"], ".claude.json")
    claude.write_text(json.dumps({"projects": {str(tmp_path): project}}))
    Path(".claude").mkdir()
    Path(".claude/settings.local.json").write_text('{"disabledMcpjsonServers": ["c"]}')
    client = client_file(".mcp.json", {"mcpServers": servers, "disabledMcpServers": ["d"]})
    assert [name for name, each in client.servers.items() if not each.unused] == ["e"]


def test_claude_codes_own_file_gives_what_it_would_use_in_this_project(tmp_path, monkeypatch):
    users = {name: {"command": "users"} for name in ("both", "off", "shared", "user")}
    local = {"mcpServers": {"both": {"command": "local"}}, "disabledMcpServers": ["off"]}
    client_file(".mcp.json", {"mcpServers": {"shared": {"command": "a"}}})
    Path(".git").mkdir()
    monkeypatch.chdir(".git")
    projects = {str(tmp_path): local, "/other": local}
    client = client_file(tmp_path / ".claude.json", {"mcpServers": users, "projects": projects})
    used = {name: each.entry["command"] for name, each in client.servers.items() if not each.unused}
    assert used == {"both": "local", "user": "users"}
    assert client.notes == ["To import the servers of /other, run this in that folder."]


def test_docker_is_given_the_variables_that_it_passes_on(monkeypatch):
    monkeypatch.setenv("PW", "hunter22")
    words = ["run", "-e", "PW", "--env=OWN", "-e", "PASS", "image"]
    found = Imported({"command": "docker", "args": words, "env": {"OWN": "1"}})
    assert found.named == {"OWN": "1", "PW": "hunter22", "PASS": ""}
    assert found.importer.lost == ["s passes PASS on, which is not set here and so is empty."]


@pytest.mark.parametrize(
    "keys",
    [
        {"oauth": {"clientId": "me", "clientSecret": "hunter22", "scopes": "read write"}},
        {"auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "hunter22", "scopes": ["read", "write"]}},
        {"oauth": {"clientId": "me", "clientSecret": "hunter22", "scopes": ["read write"]}},
    ],
)
def test_a_registered_oauth_client_is_carried_over(keys):
    found = Imported({"url": "https://a.example", **keys})
    table = found.table
    assert (table.oauth, table.client_id, table.scopes) == (True, "me", ("read", "write"))
    assert found.configs.resolve("s", table.client_secret) == "hunter22"


def test_a_registrys_name_gives_a_readable_id():
    ids = {
        "io.github.SomeOrg/some-tool-mcp": "some-tool-mcp",
        "com.figma/mcp": "figma-mcp",
        "io.github.a/search": "a-search",
        "@b/search": "b-search",
        "awslabs.aws-documentation-mcp-server": "awslabs-aws-documentation",
    }
    assert client_file("x.json", {"servers": {name: {} for name in ids}}).ids() == ids


@pytest.mark.parametrize("value", ["a\r\nb", '"\\r\r', "it's\\", " a #b\n", "${HOME}"])
def test_the_env_file_gives_a_value_back_as_it_was(tmp_path, value):
    file = ConfigFile(tmp_path / "tollbar.toml", None)
    file.keep({"A": value, "B": "b"})
    file.save()
    assert file.stored() == {"A": value, "B": "b"}


def test_a_nul_is_refused_before_it_can_spoil_the_env_file():
    with pytest.raises(ValueError, match="NUL"):
        Imported({"env": {"KEY": "a\0"}})
    assert Imported({"env": {"KEY": r"C:\u0000"}}).named == {"KEY": r"C:\u0000"}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("npx -y db-server --root '/my files'", ["npx", "-y", "db-server", "--root", "/my files"]),
        ("/my programs/server", ["/my programs/server"]),
        ("/my programs - old/server", ["/my programs - old/server"]),
        (r'node "C:\My Files\a.js" D:\data', ["node", r"C:\My Files\a.js", r"D:\data"]),
        ("ODD=hunter22 node a.js", ["env", "ODD=hunter22", "node", "a.js"]),
    ],
)
def test_a_whole_command_line_is_split_and_a_path_is_not(command, words):
    assert Imported({"command": command}).words == words


def test_a_program_may_be_in_the_home_folder():
    assert Imported({"command": "~/bin/server"}).words == [f"{Path.home()}/bin/server"]


def test_a_password_that_is_written_out_in_the_config_is_struck():
    table = Server(command=("a",), env={"MYSQL_PASS": "hunter2", "MYSQL_HOST": "database"})
    secrets = Configs(Settings(servers={"s": table})).secrets_of("s")
    assert secrets.scrub("hunter2 at database") == "[secret] at database"
