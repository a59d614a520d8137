"""Side files beside a SQLite store: one that queues writers, and one for each live worker."""

import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    # Without flock, SQLite's own retries order the writers, and no worker is known to be dead.
    def _take(descriptor: int, seconds: float) -> None:
        pass

    def _release(descriptor: int) -> None:
        pass

    def _is_free(descriptor: int) -> bool:
        return False

else:
    import fcntl

    def _take(descriptor: int, seconds: float) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _wait_for(descriptor, seconds)

    def _wait_for(descriptor: int, seconds: float) -> None:
        # flock cannot time out, and its holder may be suspended. So a thread waits, on a duplicate
        # that shares the lock: if that comes too late, closing the duplicate frees it again.
        duplicate, taken = os.dup(descriptor), threading.Event()

        def wait() -> None:
            try:
                fcntl.flock(duplicate, fcntl.LOCK_EX)
            finally:
                os.close(duplicate)
            taken.set()

        threading.Thread(target=wait, daemon=True).start()
        if not taken.wait(seconds):
            raise TimeoutError("another process holds the store")

    def _release(descriptor: int) -> None:
        # Closing is not enough: a process that a package forked meanwhile shares the lock.
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def _is_free(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


class Held:
    """A file's lock, from when this is made until its `with` block ends.

    SQLite's own `busy_timeout` only polls, so it starves a second writer.
    """

    def __init__(self, path: Path | str, seconds: float = 10) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            _take(self._descriptor, seconds)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _release(self._descriptor)
        os.close(self._descriptor)


class Roster:
    """A worker holds the lock on its own file; the system lets go of it when the process dies."""

    def __init__(self, store: Path) -> None:
        self._folder = store.parent
        self._prefix = f"{store.name}-worker-"

    @contextmanager
    def enlisted(self) -> Iterator[int]:
        """Enter under the writers' lock, so that no one sweeps a file before it is held."""
        for path in self._files():
            if not self._is_held(path):
                path.unlink(missing_ok=True)
        worker = secrets.randbits(31)
        path = self._folder / f"{self._prefix}{worker}"
        try:
            with Held(path):
                yield worker
        finally:
            with suppress(OSError):
                path.unlink()

    def live(self) -> set[int]:
        return {
            int(path.name[len(self._prefix) :]) for path in self._files() if self._is_held(path)
        }

    def _files(self) -> list[Path]:
        return [
            path
            for path in self._folder.iterdir()
            if path.name.startswith(self._prefix) and path.name[len(self._prefix) :].isdecimal()
        ]

    @staticmethod
    def _is_held(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return not _is_free(file.fileno())
        except FileNotFoundError:
            return False
