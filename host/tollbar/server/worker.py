"""One process that serves."""

import asyncio
import gc
import logging
import socket
from collections.abc import Callable

import uvloop
from hypercorn.asyncio import serve
from hypercorn.config import Config

from tollbar.host import Host
from tollbar.settings import Settings


def work(settings: Settings, listener: socket.socket, ready: Callable[[], None]) -> None:
    logging.basicConfig(level="INFO")
    uvloop.run(_serve(settings, listener, ready))


async def _serve(settings: Settings, listener: socket.socket, ready: Callable[[], None]) -> None:
    config = Config()
    config.bind = [f"fd://{listener.dup().detach()}"]
    config.loglevel = "warning"
    config.keep_alive_max_requests = 2**62
    config.graceful_timeout = settings.limits.call_seconds + 30
    async with Host(config=settings) as host:
        gc.freeze()
        asyncio.get_running_loop().call_later(0.01, ready)
        await serve(host.app, config)
