"""Which revision of MCP a request speaks, and whether its headers agree with its body."""

from base64 import b64decode

from msgspec import UNSET, UnsetType
from starlette.types import Scope

from tollbar.doors.mcp.messages import (
    CAPABILITIES_KEY,
    HEADER_MISMATCH,
    INVALID_PARAMS,
    UNSUPPORTED_VERSION,
    VERSION_KEY,
    Meta,
    RpcError,
)

MODERN = "2026-07-28"
LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26")
"""The revisions that open with `initialize`, newest first."""
SUPPORTED = (MODERN, *LEGACY)
BATCHING = "2025-03-26"
"""The only revision with batches, and the only one with no version header."""

Headers = dict[bytes, bytes]


def mcp_headers(scope: Scope) -> Headers:
    """A repeated header is joined by a line break, so that it matches nothing."""
    headers: Headers = {}
    for name, value in scope["headers"]:
        if name.startswith(b"mcp-"):
            headers[name] = headers[name] + b"\n" + value if name in headers else value
    return headers


def declared_revision(headers: Headers) -> str:
    value = headers.get(b"mcp-protocol-version")
    revision = BATCHING if value is None else value.decode("latin-1")
    if revision not in SUPPORTED:
        raise RpcError(
            UNSUPPORTED_VERSION,
            f"Unsupported protocol version: use one of {', '.join(SUPPORTED)}.",
            400,
            {"supported": SUPPORTED, "requested": revision},
        )
    return revision


def no_id(headers: Headers) -> UnsetType | None:
    """The id of an error that answers no request. From 2025-11-25 on, the schema has no null."""
    revision = headers.get(b"mcp-protocol-version", BATCHING.encode())
    return None if revision.decode("latin-1") in LEGACY[1:] else UNSET


def is_modern(method: str, meta: Meta, headers: Headers) -> bool:
    """Refuses a request that does not keep the rules of the revision that it names."""
    if meta.version is not None:
        check_header(headers, "MCP-Protocol-Version", meta.version)
    elif method == "initialize":
        return False
    if declared_revision(headers) != MODERN and method != "server/discover":
        return False
    if meta.version is None or meta.capabilities is None:
        key = VERSION_KEY if meta.version is None else CAPABILITIES_KEY
        raise RpcError(INVALID_PARAMS, f"Revision {MODERN} needs {key!r} in params._meta.", 400)
    check_header(headers, "Mcp-Method", method)
    return True


def check_header(headers: Headers, name: str, expected: str) -> None:
    if headers.get(name.lower().encode()) != expected.encode():
        raise mismatch(name, expected)


def check_name(headers: Headers, expected: str) -> None:
    if text_of(headers.get(b"mcp-name")) != expected:
        raise mismatch("Mcp-Name", expected)


def text_of(value: bytes | None) -> str | None:
    """What a header that may be in Base64 says, or `None` if it is missing or malformed."""
    if value is None:
        return None
    try:
        if value.startswith(b"=?base64?") and value[9:].endswith(b"?="):
            return b64decode(value[9:-2], validate=True).decode()
        text = value.decode("ascii")
    except ValueError:
        return None
    return text if text.replace("\t", " ").isprintable() else None


def mismatch(name: str, expected: str | None) -> RpcError:
    fix = f"no {name} header" if expected is None else f"one {name} header of {expected[:128]!r}"
    return RpcError(HEADER_MISMATCH, f"Header mismatch: to match the body, send {fix}.", 400)
