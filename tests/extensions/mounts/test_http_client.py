import ssl
import subprocess

import pytest

from tests.extensions.mounts.http_stub import HttpStub
from tests.extensions.mounts.test_calls import seen
from tests.helpers.processes import TOLLBAR
from tollbar.cli.own_host import own_config
from tollbar.extensions.mounts.visits import visit
from tollbar.settings import load_settings


@pytest.fixture
def guarded(tmp_path):
    """It has a certificate of its own making, and wants the client's."""
    for name in ("server", "client"):
        words = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.pem"
        )
        subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "client.pem")
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    server = HttpStub(tls=tls)
    yield server
    server.stop()


def test_a_private_authority_and_a_client_certificate_hold_for_one_server(start, guarded, tmp_path):
    files = {
        "ca-file": "server.pem",
        "client-certificate": "client.pem",
        "client-key": "client.key",
    }
    keys = {key: str(tmp_path / name) for key, name in files.items()}
    assert seen(start(config=guarded.config(**keys)).acting_as()) == {}
    tables = {
        "untrusted": {},
        "unknown": {"ca-file": keys["ca-file"]},
        "missing": {"ca-file": str(tmp_path / "none.pem")},
    }
    settings = load_settings({"servers": {k: v | {"url": guarded.url} for k, v in tables.items()}})
    causes = visit(settings, settings.servers)
    assert "as ca-file" in causes["untrusted"]
    assert isinstance(causes["unknown"], str)
    assert "none.pem cannot be used (No such file" in causes["missing"]


@pytest.mark.usefixtures("guarded")
def test_server_add_takes_a_private_authority(tmp_path):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    server = HttpStub(tls=tls)
    add = [*TOLLBAR, "server", "add", "s", "--url", server.url, "--ca-file", "server.pem"]
    done = subprocess.run(add, cwd=tmp_path, capture_output=True, text=True)
    server.stop()
    assert "s has 1 tool" in done.stdout, done.stderr
    assert load_settings(own_config()).servers["s"].ca_file == str(tmp_path / "server.pem")


def test_the_environments_proxy_carries_the_calls(start, far, monkeypatch):
    proxy = HttpStub()
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/mcp"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    running = start(config=far.config(url=far.url.replace("127.0.0.1", "localhost")))
    assert (seen(running.acting_as()), proxy.ran, far.heard) == ({}, 1, [])
    running.stop()
    proxy.stop()
