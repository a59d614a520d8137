import hashlib
import os
import re
import shutil
import stat
from datetime import datetime
from pathlib import Path

import pytest

import tollbar_notes
from tests.cli.commands import detached, environment, in_terminal
from tollbar.cli import sessions

MINT = "session mint --episode ep1 --grant *=*:50"
NOISY = """
    import atexit, io, os, subprocess, sys
    print("by print")
    sys.__stdout__.write("by the first stream\\n")
    os.write(1, b"by descriptor\\n")
    subprocess.run(["echo", "by a child"])
    atexit.register(print, "at exit")
    sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
    print("by a new stream")
"""


@pytest.fixture
def mint(cli, db, tmp_path):
    def mint(*flags, run=in_terminal, **options):
        env = environment(TOLLBAR_DB=db, PYTHONPATH=tmp_path / "site")
        return run([*MINT.split(), *flags], env=env, **options)

    return mint


def test_standard_output_is_the_token_alone_whatever_a_package_prints(mint, install, start):
    install("noisy", NOISY)
    done = mint()
    assert done.status == 0
    assert re.fullmatch(r"[0-9a-f]{64}\n", done.out)
    token = done.out.strip()
    assert f"credential_id={hashlib.sha256(token.encode()).hexdigest()}" in done.err.splitlines()
    assert "by print" in done.err and "by descriptor" in done.err
    assert token not in done.err + done.screen
    assert start().client(token).get("/v1/session").status_code == 200


def test_the_prompt_shows_the_terms_the_spend_and_grants_that_do_nothing(mint, cli, start):
    member = start(tollbar_notes).acting_as("member", episode="ep1")
    for _ in range(2):
        assert member.post("/v1/tools/notes_add", json={"text": "a"}).status_code == 200
    grants = ["notes.wrte=*:5", "notes.write=notes:2", "*=a:b:3/day"]
    done = mint("--user=member", "--ttl=14400", *(f"--grant={grant}" for grant in grants))
    lines = done.screen.splitlines()
    assert lines[:5] == [
        "For      member (role member)",
        "Project  default",
        "Episode  ep1, which has spent 2",
        "Lasts    14400 s (4:00:00)",
        "Grant    *=*:50, with 2 spent",
    ]
    assert re.findall(r"Warning: (\S+) (would reach nothing|has no budget)", done.screen) == [
        ("notes.wrte=*:5", "would reach nothing"),
        ("notes.write=notes:2", "has no budget"),
        ("*=a:b:3/day", "would reach nothing"),
    ]
    assert lines[-1] == "Mint this session? [y/N] "
    assert cli.json("session list")[-1]["grants"] == ["*=*:50", *grants]


def test_an_agent_is_named_with_its_member(mint, cli):
    cli.ok("agent provision notes_scribe --user owner --name scribe")
    done = mint("--agent", "scribe", answer=" YES ")
    assert "scribe, an agent of owner (role member)" in done.screen
    assert [each["agent"] for each in cli.json("session list")] == ["scribe"]


@pytest.mark.parametrize("answer", ["", "n", "yy", b"\xff\n", b"\x04"])
def test_any_answer_but_yes_mints_nothing_though_a_pipe_says_yes(mint, cli, answer):
    Path("token").write_text("the old one")
    assert "Nothing was minted" in mint("--out", "token", answer=answer, input="y\n").sentence()
    assert cli.json("session list") == []
    assert Path("token").read_text() == "the old one"
    assert not list(Path().glob(".tollbar-*"))


def test_ctrl_c_at_the_prompt_is_quiet_and_leaves_nothing(mint, cli):
    assert mint("--out", "token", answer=b"\x03")[:3] == (130, "", "")
    assert cli.json("session list") == []
    assert not [*Path().glob(".tollbar-*"), *Path().glob("token")]


def test_with_no_controlling_terminal_it_refuses_whatever_the_pipe_says(mint, cli):
    assert "no controlling terminal" in mint(run=detached, input="y\n").sentence()
    assert cli.json("session list") == []
    assert "No such option" in cli(f"{MINT} --yes").sentence(2)


def test_out_replaces_a_readable_file_so_that_its_readers_gain_nothing(mint, start):
    path = Path("token")
    path.write_text("the old one, which is longer than a token " * 3)
    path.chmod(0o666)
    with path.open() as opened_before:
        done = mint("--out", "token", umask=0)
        assert opened_before.read().startswith("the old one")
    token = path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert re.fullmatch(r"Wrote the token to token; it expires at \S+\.\n", done.out)
    assert done.err == f"credential_id={hashlib.sha256(token.encode()).hexdigest()}\n"
    assert start().client(token).get("/v1/session").status_code == 200


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("missing/token", "No such file"),
        ("folder", "a folder"),
        ("new/", "a folder"),
        ("file/token", "Not a directory"),
        ("link", "a link"),
        ("fifo", "special file"),
        ("x" * 300, "too long"),
        ("tollbar.db", "the store"),
        ("folder/../tollbar.db-wal", "the store"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_out_is_refused_before_there_is_a_token(bare, out, cause):
    bare.ok("init")
    Path("folder").mkdir()
    Path("file").write_text("kept")
    Path("link").symlink_to("file")
    os.mkfifo("fifo")
    error = bare(MINT, "--out", out).sentence()
    assert cause in error and "--out" in error
    assert bare.json("session list") == []
    assert Path("file").read_text() == "kept"


def test_a_token_that_cannot_be_saved_after_the_yes_is_revoked(mint, cli):
    Path("folder").mkdir()
    done = mint("--out", "folder/token", meanwhile=lambda: shutil.rmtree("folder"))
    assert "Cannot write the token" in done.sentence()
    assert not re.search("[0-9a-f]{64}", done.err + done.screen)
    assert cli.json("session list") == []


def test_a_token_that_nobody_reads_is_revoked(mint, cli):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        assert mint(stdout=closed)[:3] == (141, "", "")
    assert cli.json("session list") == []


def test_a_yes_does_not_cover_a_role_that_changed_while_the_prompt_waited(mint, cli):
    cli.ok("member add sam --role viewer")
    done = mint("--user", "sam", meanwhile=lambda: cli.ok("member set-role sam owner"))
    assert "changed meanwhile" in done.sentence()
    assert cli.json("session list") == []


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("session mint --episode ep1", 2, "--grant"),
        ("session mint --grant *=*:1", 2, "--episode"),
        (f"{MINT} --grant notes.read", 2, "EFFECT=SCOPE:BUDGET"),
        (f"{MINT} --grant a=b:-1", 2, "whole number"),
        (f"{MINT} --ttl 0", 2, "--ttl"),
        (f"{MINT} --ttl 1.5", 2, "--ttl"),
        (f"{MINT} --out ''", 2, "empty"),
        (f"{MINT} --user sam --agent scribe", 2, "not both"),
        (MINT, 1, "--user or --agent"),
        (f"{MINT} --user nobody", 1, "tollbar member list"),
        (f"{MINT} --user sam --episode a/b", 1, "not an episode id"),
    ],
)
def test_bad_terms_are_refused_before_the_prompt(cli, line, status, words):
    cli.ok("member add sam --role member")
    assert words in cli(line).sentence(status)


@pytest.mark.parametrize(("ttl", "seconds"), [("45s", 45), ("30m", 1800), ("90d", 7_776_000)])
def test_a_lifetime_takes_a_unit(cli, monkeypatch, ttl, seconds):
    monkeypatch.setattr(sessions, "confirm", lambda *_: True)
    assert cli(f"session mint --episode e --grant *=*:1 --ttl {ttl}").status == 0
    [made] = cli.json("session list")
    start, end = (datetime.fromisoformat(made[key]) for key in ("createdAt", "expiresAt"))
    assert round((end - start).total_seconds() / 15) * 15 == seconds


@pytest.mark.parametrize("ttl", ["0", "0d", "-1", "1.5h", "1w", "h", "9" * 30 + "d"])
def test_a_lifetime_that_cannot_be_is_one_sentence(cli, ttl):
    done = cli("session mint --episode e --grant *=*:1", f"--ttl={ttl}")
    assert "ttl" in done.sentence(done.status) and done.status in (1, 2)
