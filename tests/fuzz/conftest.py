import pytest

from tests.fuzz.seeds import stock
from tests.fuzz.target import Target


@pytest.fixture
def config():
    return ""


@pytest.fixture
def target(tmp_path, db, config):
    with Target(tmp_path, db, config) as target:
        yield target
        target.check_unharmed()


@pytest.fixture
def seeds(target):
    return stock(target)
