"""The pytest plugin. It imports nothing of the host until a test asks for the fixture."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tollbar.testing.host import TestHost


@pytest.fixture
def tollbar_host() -> Iterator[Callable[..., "TestHost"]]:
    """Starts a `tollbar.testing.TestHost` for this test: `tollbar_host(module, config=...)`."""
    from tollbar.testing.host import TestHost

    with ExitStack() as stack:

        def start(*packages: Any, **options: Any) -> TestHost:
            __tracebackhide__ = True
            # Not `enter_context`, whose own source pytest would print above the faults.
            host = TestHost(*packages, **options).__enter__()
            stack.callback(host.__exit__)
            return host

        yield start
