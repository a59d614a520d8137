import re
from urllib.parse import urljoin

import pytest

from tollbar.doors.workbench import MEDIA_TYPES, STATIC


@pytest.mark.parametrize("place", ["/workbench", "/workbench/"])
def test_the_page_and_all_that_it_links_are_open_to_all(start, place):
    client = start().client()
    page = client.get(place)
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert links
    for link in links:
        assert link.startswith("./")
        assert client.get(urljoin(place, link)).status_code == 200


def test_every_file_is_served_and_only_the_sandbox_may_run_inline_script(start):
    client = start().client()
    for path in STATIC.rglob("*.*"):
        name = path.relative_to(STATIC).as_posix()
        own = f"/workbench/{name.removesuffix('index.html')}"
        reply = client.get("/auth/link" if name == "auth.html" else own)
        assert reply.content == path.read_bytes()
        assert reply.headers["content-type"].startswith(MEDIA_TYPES[path.suffix])
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        is_sandbox = path.name == "sandbox.html"
        assert ("unsafe" in policy) == policy.startswith("sandbox ") == is_sandbox
        assert "allow-same-origin" not in policy


def test_an_unchanged_file_is_not_sent_again(start):
    client = start().client()
    tag = client.get("/workbench/app.js").headers["etag"]
    assert client.get("/workbench/app.js", headers={"If-None-Match": tag}).status_code == 304
    assert client.get("/workbench/api.js", headers={"If-None-Match": tag}).status_code == 200


@pytest.mark.parametrize("name", ["nothing.js", "views", "%2e%2e/__init__.py", "%00"])
def test_any_other_path_is_not_found(start, name):
    assert start().client().get(f"/workbench/{name}").status_code == 404
