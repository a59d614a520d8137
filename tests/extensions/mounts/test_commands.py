import json
import subprocess
import sys
import tomllib

import pytest

from tests.extensions.mounts.oauth_server import OAuthServer
from tests.helpers.processes import TOLLBAR
from tests.helpers.servers import STUB, Stub, tool
from tests.helpers.shop import call
from tollbar.cli.own_host import own_config, own_store


@pytest.fixture
def tollbar(tmp_path):
    def run(*words, status=0):
        done = subprocess.run([*TOLLBAR, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def in_folder(stub):
    return ["sh", "-c", 'cd "$0"; exec "$@"', str(stub.folder), sys.executable, STUB]


def write_servers(folder, **servers):
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))


def test_import_reads_a_file_as_people_save_it(tollbar, stub, tmp_path, start):
    entry = {
        "command": sys.executable,
        "args": [STUB],
        "cwd": "./stub",
        "env": {"API_KEY": "it's a \\secret", "N": 1},
    }
    text = (
        f'\ufeff{{ // Mine.\r\n"mcpServers": {{"2 My Tools": {json.dumps(entry)}, "bad": {{}},}}}}'
    )
    (tmp_path / ".mcp.json").write_text(text)
    (config := tmp_path / "tollbar.toml").write_text("# Ours.\nport = 1\n\n[limits]\ngrants = 9\n")
    said = tollbar("server", "import", ".mcp.json", "--role", "member")
    assert all(words in said for words in ("p-2-my-tools_go", "owner, member", "'bad' was not"))
    assert ("# Ours." in config.read_text(), "it's" in config.read_text()) == (True, False)
    assert (tmp_path / "tollbar.env").stat().st_mode & 0o777 == 0o600
    env = call(start(config=config).acting_as("member"), "p-2-my-tools_go").json()["result"]["env"]
    assert (env["API_KEY"], env["N"]) == ("[secret]", "1")
    assert "already" in tollbar("server", "import", ".mcp.json", status=1)


def test_add_diff_accept_and_remove(tollbar, stub, tmp_path):
    tollbar("init")
    assert "no-such" in tollbar("server", "add", "x", "--", "no-such-program", status=1)
    assert "role grant member s.read" in tollbar("server", "add", "s", "--", *in_folder(stub))
    table = tomllib.loads((tmp_path / "tollbar.toml").read_text())["servers"]["s"]
    assert (table["read-tools"], "cwd" in table) == (["peek"], False)
    stub.offer(tool("go", description="Hidden\u200b."))
    assert '+  "description": "Hidden\\u200b."' in tollbar("server", "diff", "s")
    assert "Accepted 2 changes" in tollbar("server", "accept", "s")
    assert json.loads(tollbar("server", "list", "--json"))[0]["changes"] == []
    tollbar("server", "remove", "s")
    assert not tomllib.loads((tmp_path / "tollbar.toml").read_text()).get("servers")


def test_an_import_in_a_project_makes_the_users_own_host(tollbar, stub, tmp_path):
    program, *words = in_folder(stub)
    write_servers(tmp_path, s={"command": program, "args": [*words, "."], "env": {"KEY": "k-1"}})
    before = set(tmp_path.iterdir())
    said = tollbar("server", "import", ".mcp.json")
    assert str(own_store()) in said and "Take the secrets out of .mcp.json" in said
    assert set(tmp_path.iterdir()) == before
    assert tomllib.loads(own_config().read_text())["servers"]["s"]["cwd"] == str(tmp_path)
    assert json.loads(tollbar("server", "list", "--json"))[0]["tools"] == 2


def test_a_server_for_the_hosts_own_folder_is_refused_unless_that_is_accepted(
    tollbar, stub, tmp_path
):
    (tmp_path / "tollbar.toml").touch()
    program, *words = in_folder(stub)
    wide, narrow = ({"command": program, "args": [*words, each]} for each in (".", "./stub"))
    write_servers(tmp_path, wide=wide, narrow=narrow)
    said = tollbar("server", "import", ".mcp.json")
    assert "'wide' was not imported: its argument 6 leads to the host's config" in said
    assert "Remove narrow from" in said
    add = "add", "wide", "--", program, *words, "."
    assert "--allow-host-files" in tollbar("server", *add, status=1)
    tollbar("server", add[0], "--allow-host-files", *add[1:])
    tables = tomllib.loads((tmp_path / "tollbar.toml").read_text())["servers"]
    assert (tables["narrow"]["command"][-1], "cwd" in tables["narrow"]) == (str(stub.folder), False)
    assert tables["wide"]["allow-host-files"] is True


def test_only_what_works_as_before_is_to_be_removed(tollbar, stub, tmp_path):
    good = {"command": sys.executable, "args": [STUB], "cwd": "stub"}
    (tmp_path / "odd").mkdir()
    Stub(tmp_path / "odd").offer(tool("go", execution={"taskSupport": "required"}))
    with OAuthServer() as far:
        write_servers(
            tmp_path,
            good=good,
            partly=good | {"timeout": 5},
            odd=good | {"cwd": "odd/stub"},
            unset=good | {"env": {"KEY": "${NOT_SET_ANYWHERE}"}},
            wiki={"url": f"{far.url}/mcp"},
            keyed={"url": f"{far.url}/mcp", "headers": {"Authorization": "Bearer wrong"}},
            socket={"url": "unix:///tmp/s.sock"},
        )
        said = tollbar("server", "import", ".mcp.json")
        far.shutdown()
    assert "Remove good from" in said and "Keep partly, odd, unset, wiki, keyed in" in said
    assert f"set NOT_SET_ANYWHERE in {own_config().with_suffix('.env')}" in said
    assert "Left out of odd: the tool 'go' cannot be served" in tollbar("server", "list")
    tables = tomllib.loads(own_config().read_text())["servers"]
    assert [id for id, table in tables.items() if table.get("oauth")] == ["wiki"]
