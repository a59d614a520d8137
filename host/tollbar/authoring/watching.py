"""Notices when an author saves a file."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import watchfiles

SOURCES = (".py", ".json", ".md", ".html", ".toml")
"""Not what a package writes as it runs, such as a log or a database: that would never stop."""


@contextmanager
def watching(paths: Sequence[str], saved: Callable[[], None]) -> Iterator[None]:
    files = {path.resolve() for path in map(Path, paths) if path.is_file()}
    folders = [path.resolve() for path in map(Path, paths) if path.is_dir()]
    usual, stop = watchfiles.DefaultFilter(), threading.Event()

    def matters(change: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        is_served = path.suffix in SOURCES or "skills" in path.parts
        return path in files or (usual(change, name) and is_served)

    def watch() -> None:
        for _ in watchfiles.watch(*folders, *files, watch_filter=matters, stop_event=stop):
            saved()

    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    thread = threading.Thread(target=watch, name="tollbar-watcher")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
