"""Tells a setting from a secret, by its name and its shape. In doubt it is a secret."""

import re

_SECRET_WORD = re.compile(
    r"\w*(key|token|secret|passw(or)?d|passphrase|credential|cookie|webhook)s?"
    r"|(db|admin|root)?pass|pwd?|pat|pin|auth|authorization|bearer|creds?|dsn|jwt|sig|signature|salt|session"
)
# A name that ends so tells of a secret and holds none, as KEY_FILE or AUTH_MODE.
_ABOUT_A_SECRET = re.compile(r"file|path|dir|mode|type|method|scopes?|ttl|timeout|enabled")
_SETTING_WORD = re.compile(
    r"host(name)?|port|user(name)?|email|region|zone|level|env(ironment)?|format|encoding|locale"
    r"|lang(uage)?|tz|timezone|home|root|folders?|director(y|ies)|dirs|paths|name|version|model"
    r"|profile|projects?|org(anization)?|workspace|database|db|schema|table|bucket|namespace"
    r"|tool(set)?s|features|transport|provider|browser|branch|repo(sitory)?|owner|domain|debug"
    r"|limit|size|count|seconds|ms|retries|options|accept|agent"
)
_FLAG = re.compile(r"true|false|yes|no|on|off|\d{1,3}|\d+\.\d+|\W*", re.IGNORECASE)
# Base64 may start with a slash too.
_PATH = re.compile(r"(~|\.\.?|[A-Za-z]:)[/\\].*|/[A-Za-z]?[a-z._-]*[0-9]?(/[^=+]*)?")
_PLAIN_URL = re.compile(r"[\w+.-]+://[^@?#\s/]*(/[a-z._-]*|/v?[0-9]{1,4})*")
_LOGIN = re.compile(
    r"://[^/\s:]*:([^/\s]+)@|://([^/\s:@]{16,})@"
    # A slash in the password, which people do not escape.
    r"|://[^/\s:\[]*:(?!\d*/)([^\s@]+)@"
    # With no scheme, as Go's MySQL driver and Oracle have it.
    r"|(?<![\w./-])[\w.-]+[:/]([^\s/@:]+)@(?:tcp\(|unix\(|[\w.-]+:\d{2,5}\b)"
)
# The quotes may be escaped, as in JSON that was quoted for a shell.
_VALUE = r"""\\?("[^"]+?(?=\\?")|'[^']+(?=')|\{[^}]+(?=\})|[^\s;&,"']+)"""
_PAIR = re.compile(rf"""(?<![\w-])([\w-]+)\\?["']? *[=:] *(?!//)(?={_VALUE})""")
_OPTION = re.compile(rf"(?<!\S)(--[\w.-]+) +(?!-|(?:true|false|none)\b)(?={_VALUE})")
_SCHEME = re.compile(r"\b(?:bearer|basic) +([\w.~+/=-]+)", re.IGNORECASE)
_KNOWN_TOKEN = re.compile(r"\b(?:[sr]k|gh[pousr]|github_pat|xox.|glpat|hf|ntn)[-_][\w-]{8,}")
_WEBHOOK = re.compile(r"https?://[^\s?]*hooks?\b[^\s?]*/([^\s/?]{4,})")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BASE64URL = re.compile(r"[\w-]{24,}", re.ASCII)


def is_setting(name: str, value: str) -> bool:
    """Whether a variable or a header is plainly no secret."""
    if names_secret(name):
        # PWD is a folder to a shell, and a password to ODBC.
        return value.lower() in ("true", "false") or bool(name == "PWD" and _PATH.fullmatch(value))
    if holds_secret(value):
        return False
    shapes = _FLAG, _PATH, _PLAIN_URL
    return names_setting(name) or any(shape.fullmatch(value) for shape in shapes)


def names_secret(name: str) -> bool:
    words = _words(name)
    if _ABOUT_A_SECRET.fullmatch(words[-1]) or words[0] in ("max", "no"):
        return False
    return any(map(_SECRET_WORD.fullmatch, words))


def names_setting(name: str) -> bool:
    words = _words(name)
    first, last = words[0], words[-1]
    known = _SETTING_WORD.fullmatch(last) or _ABOUT_A_SECRET.fullmatch(last)
    return bool(known or first in ("max", "min")) and not names_secret(name)


def holds_secret(text: str) -> bool:
    return bool(secrets_in(text))


def secrets_in(text: str) -> list[tuple[int, int]]:
    """Where a URL, a connection string or a command holds its secrets, from left to right."""
    spans = [found.span(found.lastindex or 0) for found in _LOGIN.finditer(text)]
    for pattern in (_SCHEME, _WEBHOOK, _KNOWN_TOKEN):
        spans += [found.span(pattern.groups) for found in pattern.finditer(text)]
    for pair in (*_PAIR.finditer(text), *_OPTION.finditer(text)):
        # The user in a URL's login, or a Docker image with its tag, may be called anything.
        is_name = text[: pair.start()].endswith("/") and "=" not in pair[0]
        if names_secret(pair[1]) and not is_name and pair[2].lower() not in ("bearer", "basic"):
            start, end = pair.span(2)
            spans.append((start + (pair[2][0] in "\"'{"), end))
    if not (_PATH.fullmatch(text) or "sha256:" in text):
        spans += [found.span() for found in _LONG_WORD.finditer(text) if _is_random(found[0])]
        spans += [found.span() for found in _BASE64URL.finditer(text) if _is_mixed(found[0])]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, last = merged.pop()
            end = max(end, last)
        merged.append((start, end))
    return merged


def _is_random(word: str) -> bool:
    changes = len(re.findall(r"[a-z][A-Z]", word))
    return any(map(str.isdigit, word)) or changes > 4 or word.isupper()


def _is_mixed(word: str) -> bool:
    """Unlike words that are joined by `-`, `_` or capitals, which are longer than chance makes."""
    changes = re.findall(r"[a-z][A-Z]|[A-Za-z][0-9]+[A-Z]", word)
    parts = re.findall(r"[A-Z][a-z]*|[a-z]+|[0-9]", word)
    return len(changes) > 4 and len(word) < 4 * len(parts)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall("[a-z]+", spaced.lower()) or [""]
