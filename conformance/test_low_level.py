"""The outcomes that tests/graphs/test_low_level.py expects are TensorFlow's."""

import pytest
import tensorflow

from tests.graphs.test_low_level import (  # noqa: F401
    test_containers_keep_equal_names_apart,
    test_dimension_arithmetic,
    test_misfit_tensor_for_concrete_function,
    test_ops_from_messages,
    test_stacked_partitions_take_their_dtype,
    test_types_as_messages,
)


@pytest.fixture
def tf():
    return tensorflow
