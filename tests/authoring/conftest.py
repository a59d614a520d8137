import sys

import pytest

from tests.cli.conftest import bare  # noqa: F401
from tests.install.conftest import UV, run


@pytest.fixture
def hello(bare, tmp_path):  # noqa: F811
    """The module's folder in a new project, ./hello."""
    bare.ok("new hello")
    return tmp_path / "hello" / "tollbar_hello"


@pytest.fixture
def build(tmp_path):
    """Builds a project's wheel with its own backend, by way of its source distribution."""

    def build(project):
        run(*UV, "build", "--python", sys.executable, "--out-dir", "dist", project, cwd=tmp_path)
        [wheel] = (tmp_path / "dist").glob("*.whl")
        return wheel

    return build
