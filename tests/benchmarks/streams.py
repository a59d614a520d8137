"""What 2,000 idle streams of notices cost one worker, each with a token of its own."""

import resource
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks import stores, tools
from tests.benchmarks.load import Calling, Work, template
from tests.benchmarks.report import hardware, number, table
from tests.benchmarks.servers import Server, serve

STREAMS = 2_000
SECONDS = 30


def idle_cost(server):
    before = server.cpu_seconds()
    time.sleep(SECONDS)
    share = (server.cpu_seconds() - before) / SECONDS
    return number(server.resident_mib()), number(share * 100)


def open_stream(port, work):
    stream = socket.create_connection(("127.0.0.1", port), 30)
    stream.sendall(work.request(port)[1])
    if b"text/event-stream" not in (head := stream.recv(4096)):
        raise RuntimeError(head)
    return stream


def main():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory(prefix="tollbar-streams-") as name, ExitStack() as stack:
        site, db = tools.install(Path(name, "site"), 20), Path(name, "tollbar.db")
        tokens = stores.mint(db, STREAMS)
        server = stack.enter_context(Server(serve(), site, db, Calling(tokens, tools.visible(20))))
        rows = [["0", *idle_cost(server)]]
        wanted = {"notifications": {"toolsListChanged": True}}
        work = Work(tokens, [template("subscriptions/listen", wanted)])
        for _ in range(STREAMS):
            stack.enter_context(open_stream(server.port, work))
        rows.append([f"{STREAMS:,}", *idle_cost(server)])
    print(table(["Idle streams", "Resident MiB", "% of a core"], rows))


if __name__ == "__main__":
    main()
