"""Writing a token to a file that only its owner can read."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tollbar.errors import SetupError


@contextmanager
def token_file(name: str, store: Path | None) -> Iterator[Callable[[str], None]]:
    """Finds a bad path before there is a token to lose, and yields the function that saves one.

    A new file takes the place of an old one, which someone may hold open or have linked to.
    """
    with _explained(name):
        path = Path(os.path.expanduser(name))  # noqa: PTH111
        if name.endswith(("/", os.sep)):
            raise _refusal(name, "it names a folder")
        with suppress(FileNotFoundError):
            _check_replaceable(name, path, store)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".tollbar-")

    def save(token: str) -> None:
        with _explained(name):
            with os.fdopen(descriptor, "w", closefd=False) as file:
                file.write(token)
            os.fsync(descriptor)
            opened.close()
            Path(draft).replace(path)

    try:
        with os.fdopen(descriptor) as opened:
            yield save
    finally:
        Path(draft).unlink(missing_ok=True)


def _check_replaceable(name: str, path: Path, store: Path | None) -> None:
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a link or a special file"
        raise _refusal(name, f"it is {kind}")
    if store and str(path.resolve()) in (f"{store}{end}" for end in ("", "-wal", "-shm", "-lock")):
        raise _refusal(name, "it is the store")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(name, error.strerror) from None


def _refusal(name: str, cause: str | None) -> SetupError:
    return SetupError(
        f"Cannot write the token to {name} ({cause}): "
        "give --out a plain file in a folder that you can write."
    )
