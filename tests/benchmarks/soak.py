"""A long run on `tollbar serve`. It fails unless memory is flat and every call has its receipt."""

import argparse
import sys
import tempfile
from math import inf
from pathlib import Path

from tests.benchmarks import stores, tools
from tests.benchmarks.load import FIRST_NUMBER, Calling, drive
from tests.benchmarks.report import hardware, table
from tests.benchmarks.servers import MIB, Server, serve

STAGES = 10
"""The first is the warm-up."""
CONNECTIONS = 32
FULL = {"calls": 500_000, "credentials": 1_000, "packages": 20, "flat_mib": 2}
TINY = {"calls": 5_000, "credentials": 10, "packages": 1, "flat_mib": inf}
"""Too short to warm up, so it judges only the receipts."""


def soak(folder, calls, credentials, packages, flat_mib):
    site, db = tools.install(folder / "site", packages), folder / "tollbar.db"
    work = Calling(stores.mint(db, credentials), tools.visible(packages))
    answered, rows, memory = 1, [], []
    with Server(serve(), site, db, work) as server:
        for stage in range(1, STAGES + 1):
            before, due = server.cpu_seconds(), calls * stage // STAGES - answered
            timing = drive(server.port, work, CONNECTIONS, requests=due)
            cpu, done = server.cpu_seconds() - before, len(timing.latencies)
            answered += done
            memory.append(server.resident_mib())
            figures = (done / timing.seconds, cpu / done * 1e6, timing.percentile(99) * 1e3)
            rows.append([f"{answered:,}", f"{memory[-1]:.1f}", *(f"{f:,.0f}" for f in figures)])
    # The server was killed, so only what was durable counts.
    digests, receipts, spend = stores.recorded(db, credentials)
    numbers = range(FIRST_NUMBER, FIRST_NUMBER + answered)
    lost = sum(stores.digest(f"call {number}") not in digests for number in numbers)
    growth = max(memory) - memory[0]
    print(table(["Calls", "Resident MiB", "Calls/s", "CPU µs", "p99 ms"], rows))
    print(
        f"{answered:,} calls answered over {credentials:,} credentials; {receipts:,} receipts, "
        f"{lost} lost; spend {spend:,}; {growth:.1f} MiB of growth after warm-up; "
        f"a store of {db.stat().st_size / MIB:,.0f} MiB."
    )
    if lost or not calls == answered == receipts == spend:
        return "The ledger does not match the calls that were answered."
    return f"Memory grew by more than {flat_mib} MiB." if growth > flat_mib else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it works")
    sizes = TINY if parser.parse_args().tiny else FULL
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory(prefix="tollbar-soak-") as folder:
        return soak(Path(folder), **sizes)


if __name__ == "__main__":
    sys.exit(main())
