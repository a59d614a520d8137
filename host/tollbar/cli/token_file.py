"""Writing a token to a file that only its owner can read."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tollbar.errors import SetupError

STORE_SUFFIXES = ("", "-wal", "-shm", "-lock")


class TokenFile:
    """Making one finds a bad path, before there is a token to lose."""

    def __init__(self, name: str, store: Path | None) -> None:
        self._name = name
        self._path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
        if name.endswith(("/", os.sep)):
            raise self._refusal("it names a folder")
        with self._draft(), suppress(FileNotFoundError):
            real = os.path.realpath(self._path)
            if store and real in (f"{store}{suffix}" for suffix in STORE_SUFFIXES):
                raise self._refusal("it is the store")
            if not stat.S_ISREG(mode := self._path.lstat().st_mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a link or a special file"
                raise self._refusal(f"it is {kind}")

    def save(self, token: str) -> None:
        """A new file takes the place of an old one, which someone may hold open."""
        with self._draft() as draft:
            draft.chmod(0o600)
            with draft.open("w") as file:
                file.write(token)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """A file beside the destination, in a folder that nobody else can enter."""
        try:
            with tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".tollbar-") as folder:
                draft = Path(folder, "token")
                draft.touch()
                yield draft
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def _refusal(self, cause: str | None) -> SetupError:
        return SetupError(
            f"Cannot write the token to {self._name} ({cause}): "
            "give --out a plain file in a folder that you can write."
        )
