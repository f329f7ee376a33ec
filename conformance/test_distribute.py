"""What tests/distribute expects of strategies is what TensorFlow does."""

import pytest
import tensorflow

from tests.distribute.test_strategies import *  # noqa: F403  (run again with the fixture below)

del test_tpus_are_refused  # noqa: F821
pytestmark = pytest.mark.filterwarnings("ignore:To make it possible")  # it warns of a dataset's options in a function


@pytest.fixture
def tf():
    return tensorflow
