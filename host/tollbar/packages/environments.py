"""The environments that `tollbar package install` built, in the state folder.

`packages/NAME` is a link to the current environment of the distribution NAME, which is a folder in
`environments/`. Replacing the link changes the version in one step. A process that uses an
environment holds a lock on it, so an old one is removed only when the last has finished.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tollbar.settings import Settings

LINKS, FOLDERS = "packages", "environments"


def installed_environments(settings: Settings) -> dict[str, Path]:
    """By the name of the distribution."""
    links = (settings.state_folder / LINKS).glob("[!.]*") if settings.state_folder else ()
    return {link.name: link.resolve() for link in sorted(links) if link.is_symlink()}


def python_of(environment: Path) -> Path:
    return environment / "bin" / "python"


def site_of(environment: Path) -> list[str]:
    return list(map(str, environment.glob("lib/*/site-packages")))


def point_to(state: Path, name: str, environment: Path | None) -> None:
    link, draft = state / LINKS / name, state / LINKS / f".{os.getpid()}"
    if environment is None:
        return link.unlink(missing_ok=True)
    link.parent.mkdir(exist_ok=True)
    draft.unlink(missing_ok=True)
    draft.symlink_to(Path("..", FOLDERS, environment.name))
    draft.replace(link)
    return None


@contextmanager
def in_use(environment: Path, *, alone: bool = False) -> Iterator[None]:
    """With `alone`, raises `BlockingIOError` if another process uses it."""
    import fcntl

    descriptor = os.open(environment, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def remove_unused(settings: Settings) -> None:
    for folder in settings.state_folder.glob(f"{FOLDERS}/*") if settings.state_folder else ():
        with suppress(OSError), in_use(folder, alone=True):
            if folder.resolve() not in installed_environments(settings).values():
                shutil.rmtree(folder)
