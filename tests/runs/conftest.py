import pytest

from tests.runs.support import ask, command, no_courier, settings  # noqa: F401


@pytest.fixture
def database(tmp_path):
    return tmp_path / "a b?%41#é" / "runs.db"
