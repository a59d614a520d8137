"""How the time of `redact` grows with a result, and what other calls feel of it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from time import perf_counter, sleep

from tests.benchmarks.report import number, table
from tests.helpers import mcp
from tests.helpers.packages import install_package
from tests.helpers.processes import Served

CODE = '''
LINE = "Order 20417 of 2026-03-04 went to a.b@example.com, and card 4111 1111 1111 1111 paid.\\n"

@tool
async def text(size: int) -> str:
    """Lines that each hold an address and a card."""
    return LINE * (size // len(LINE))

@tool
def compute() -> int:
    """Keeps its thread busy."""
    return sum(number * number for number in range(5_000_000))
'''
CONFIG = '[[packages.redact.rules]]\nkinds = ["email", "card", "iban", "us-ssn", "key"]'
SIZES = (100_000, 1_000_000)


def milliseconds(client, size):
    start = perf_counter()
    result = mcp.call(client, "crm_text", {"size": size})
    took = (perf_counter() - start) * 1e3
    text = result["structuredContent"]["result"]
    assert "[email]" in text
    assert "@" not in text
    return took


def small_calls_beside(host, heavy, rounds):
    """Their times, made without a pause while another client makes heavy ones."""
    other, client, times = host.acting_as(), host.acting_as(), []
    with ThreadPoolExecutor() as threads:
        running = threads.submit(lambda: [heavy(other) for _ in range(rounds)])
        while not times or not running.done():
            times.append(milliseconds(client, 100))
        running.result()
    return times


def report(folder, tiny):
    rounds, site = 1 if tiny else 11, folder / "site"
    install_package(site, {"id": "crm"}, CODE)
    with Served(folder, config=CONFIG) as host:
        client = host.acting_as()
        turns = [[milliseconds(client, size) for size in SIZES] for _ in range(rounds)]
        beside = {
            name: small_calls_beside(host, heavy, rounds)
            for name, heavy in {
                "nothing": lambda other: sleep(0.1),
                "results of 1 MB": partial(milliseconds, size=SIZES[1]),
                "a function that computes": lambda other: mcp.call(other, "crm_compute", {}),
            }.items()
        }
    small, large = (median(times) for times in zip(*turns, strict=True))
    sizes = [[number(small), number(large), number(large / small)]]
    print(table(["With `redact`: 100 kB, ms", "1 MB, ms", "Ratio"], sizes))
    rows = [[name, number(median(times)), number(max(times))] for name, times in beside.items()]
    print(table(["A small redacted call, beside", "Median ms", "Slowest ms"], rows))
