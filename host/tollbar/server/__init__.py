"""`tollbar serve`: the host on hypercorn, in one process or several."""

import logging
from collections.abc import Callable

from tollbar.doors.address import Address
from tollbar.server.binding import bind, url_of
from tollbar.server.logs import logging_to_stderr
from tollbar.settings import Settings

__all__ = ["serve"]
log = logging.getLogger("tollbar.server")


def serve(settings: Settings, *, on_ready: Callable[[str], None] | None = None) -> int:
    """Serve until SIGTERM or SIGINT, finish the calls in flight, and return the exit status.

    `on_ready` gets the URL that is listened on, once requests are answered there. What keeps the
    host from starting is raised as `SetupError`. It takes over the process's signals and logging.
    """
    Address(settings.public_url)
    with bind(settings) as listener:
        url = url_of(listener)

        def ready() -> None:
            behind = f" for {settings.public_url}" if settings.public_url else ""
            log.info(
                "Serving on %s%s, with MCP at /mcp and the web app at /workbench.", url, behind
            )
            if on_ready:
                on_ready(url)

        if settings.workers == 1:
            from tollbar.server.worker import work

            work(settings, listener, ready)
            return 0
        from tollbar.server.supervisor import Supervisor

        with logging_to_stderr(settings):
            return Supervisor(settings, listener).run(ready)
