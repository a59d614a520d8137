import httpx
import pytest

from tests.helpers.packages import make_package

pytestmark = pytest.mark.both_ways

SECRET = "hunter-22"
CODE = """
import anyio, msgspec
from starlette.responses import StreamingResponse

@config
class Config(msgspec.Struct):
    key: str

@route("GET", "/spill")
async def spill(ctx: Context, size: int):
    text = f"hunt {ctx.config.key}{ctx.config.key} hunt"
    parts = [text[at : at + size] for at in range(0, len(text), size)]
    return StreamingResponse(iter(parts), headers={"content-length": str(len(text))})

@route("GET", "/endless", timeout=0.5)
async def endless():
    async def events():
        yield "first"
        await anyio.sleep_forever()
    return StreamingResponse(events())

@route("GET", "/silent", timeout=3)
async def silent():
    async def events():
        await anyio.sleep_forever()
        yield "never"
    return StreamingResponse(events())

@route("GET", "/crash")
async def crash(ctx: Context):
    async def events():
        yield "first"
        raise RuntimeError(f"bad key {ctx.config.key}")
    return StreamingResponse(events())
"""


@pytest.fixture
def client(start, tmp_path, monkeypatch):
    monkeypatch.setenv("FEED_KEY", SECRET)
    config = {"packages": {"feed": {"key": {"env": "FEED_KEY"}}}}
    return start(make_package(tmp_path, "feed", CODE), config=config).acting_as()


def test_a_stream_opens_before_its_first_chunk(client):
    with client.stream("GET", "/packages/feed/silent") as reply:
        assert reply.status_code == 200


def test_a_secret_is_removed_wherever_the_chunks_split_it(client):
    for size in (1, 3, 8, 100):
        assert client.get(f"/packages/feed/spill?size={size}").text == "hunt [secret][secret] hunt"


@pytest.mark.parametrize(
    ("path", "logged"), [("endless", "timeout of 0.5 s"), ("crash", "bad key [secret]")]
)
def test_a_stream_that_overruns_or_fails_is_visibly_cut(client, caplog, path, logged):
    with client.stream("GET", f"/packages/feed/{path}") as reply:
        chunks = reply.iter_text()
        assert next(chunks) == "first"
        with pytest.raises(httpx.RemoteProtocolError):
            next(chunks)
    assert (logged in caplog.text, SECRET in caplog.text) == (True, False)
