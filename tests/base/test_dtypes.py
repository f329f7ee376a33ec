import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.base import dtypes

UNUSUAL = sorted(dtypes.QUANTIZED | dtypes.TINY_FLOATS | dtypes.TINY_INTEGERS, key=repr)


@pytest.mark.parametrize("dtype", UNUSUAL, ids=repr)
def test_unusual_types_are_stored_and_rearranged_but_not_added(dtype):
    x = tf.constant([1, 0, 1], dtype)
    for values in (x.numpy(), x.numpy()[0]):
        proto = tf.make_tensor_proto(values, dtype)
        assert proto.dtype == dtype.as_datatype_enum
        np.testing.assert_array_equal(tf.make_ndarray(proto), values)
    joined = tf.function(lambda x: tf.concat([x[1:], tf.zeros([1], dtype)], 0), jit_compile=True)(x)
    assert joined.dtype is dtype and tf.cast(joined, tf.bfloat16).numpy().tolist() == [0, 1, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match=dtype.name):
        x * x


def test_a_quantised_constant_keeps_its_type_in_a_graph_def():
    graph = tf.function(lambda: tf.constant([1, 2], tf.qint8)).get_concrete_function().graph
    (node,) = (node for node in graph.as_graph_def().node if node.op == "Const")
    assert node.attr["value"].tensor.dtype == tf.qint8.as_datatype_enum


def test_kinds_and_ranges():
    assert tf.qint8.is_quantized and tf.qint8.is_numeric and not tf.qint8.is_integer and not tf.quint8.is_unsigned
    assert (tf.experimental.int4.min, tf.experimental.float8_e4m3fn.max) == (-8, 448)
    assert (tf.uint8.limits, tf.int8.limits, tf.float32.limits) == ((0, 255), (0, 127), (0, 1))
    assert tf.int8.most_specific_common_supertype([tf.int8]) is tf.int8
    assert tf.int8.most_specific_common_supertype([tf.int16]) is None and not tf.int8.is_subtype_of(tf.int16)
