"""The outcomes that tests/tools expects are TensorFlow's."""

import pytest
import tensorflow

from tests.tools.test_programs import test_assertions, test_program  # noqa: F401


@pytest.fixture
def tf():
    return tensorflow
