import multiprocessing
import signal

import pytest

from tollbar.store.locks import Held


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_during_a_write_does_not_keep_the_store_locked(tmp_path):
    child = multiprocessing.get_context("fork").Process(target=signal.pause)
    with Held(tmp_path / "lock"):
        child.start()
    try:
        with Held(tmp_path / "lock", seconds=1):
            assert child.is_alive()
    finally:
        child.kill()
        child.join()
