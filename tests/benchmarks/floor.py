"""The least that a host could cost: `python floor.py hypercorn|uvicorn PORT bare|recording`.

It checks nothing, and echoes the call. A recording one also makes the two durable writes, of one
meter and one receipt. It makes them in a thread, because a slow disk must not stall the loop.
"""

import asyncio
import socket
import sys
import time
from functools import cache, partial

import msgspec
import uvicorn
import uvloop
from msgspec.structs import fields, replace

from tollbar.ledger.writer_thread import WriterThread
from tollbar.server.clients import Clients
from tollbar.settings import Limits
from tollbar.store import new_id, store_at
from tollbar.store.meters import read_meters, save_meters
from tollbar.store.receipts import Receipt, finish_receipts, save_receipts


def charge(store, receipt):
    with store.write() as db:
        meters = read_meters(db, ["only"])
        meters["only"].total += 1
        save_meters(db, meters)
        save_receipts(db, [receipt])


def settle(store, receipt):
    with store.write() as db:
        finish_receipts(db, [replace(receipt, status="completed")])


def echo(port, records):
    store, thread = store_at(f"floor-{port}.db"), cache(WriterThread)
    store.open(create=True)
    blank = {field.name: "" for field in fields(Receipt) if field.required}

    async def app(scope, receive, send):
        call = msgspec.json.decode((await receive())["body"])
        receipt = records and Receipt(**blank | {"id": new_id(), "started_at": time.time()})
        for write in (charge, settle) if records else ():
            await thread().run(partial(write, store, receipt))
        text = call["params"]["arguments"]["text"]
        result = {"content": [{"text": text}], "structuredContent": {"result": text}}
        body = msgspec.json.encode({"id": call["id"], "result": result})
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app


async def on_hypercorn(app, port):
    await Clients(app, Limits()).accept(socket.create_server(("127.0.0.1", port)))
    await asyncio.Future()


def main(server, port, kind):
    app = echo(port, kind == "recording")
    if server == "hypercorn":
        return uvloop.run(on_hypercorn(app, int(port)))
    quiet = {"access_log": False, "log_level": "warning", "server_header": False}
    return uvicorn.run(app, port=int(port), lifespan="off", proxy_headers=False, **quiet)


if __name__ == "__main__":
    main(*sys.argv[1:])
