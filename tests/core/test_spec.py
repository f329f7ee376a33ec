"""TypeSpecs. Tests that take `tf` also run on TensorFlow, in conformance/."""

import pickle

import numpy as np
import pytest


def test_a_tensor_spec_is_a_value(tf):
    spec = tf.TensorSpec([None, 2], "int32", "x")
    assert isinstance(spec, tf.TypeSpec) and spec.value_type is tf.Tensor
    assert repr(spec) == "TensorSpec(shape=(None, 2), dtype=tf.int32, name='x')"
    assert {spec, pickle.loads(pickle.dumps(spec)), tf.TensorSpec.from_spec(spec)} == {spec}
    assert spec != tf.TensorSpec([None, 2], tf.int32) and spec != tf.TensorSpec([1, 2], tf.int32, "x")


def test_relations(tf):
    narrow, wide, other = tf.TensorSpec([1, 2]), tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([1, 2], tf.int32)
    assert narrow.is_subtype_of(wide) and not wide.is_subtype_of(narrow) and not narrow.is_subtype_of(other)
    assert wide.is_compatible_with(narrow) and wide.is_compatible_with(tf.ones([3, 2]))
    assert not wide.is_compatible_with(other) and not wide.is_compatible_with(tf.ones([3]))
    assert narrow.most_specific_common_supertype([tf.TensorSpec([3, 2])]) == tf.TensorSpec([None, 2])
    assert narrow.most_specific_common_supertype([narrow, tf.TensorSpec([])]) == tf.TensorSpec(None)
    assert narrow.most_specific_common_supertype([other]) is None
    with pytest.raises(ValueError):
        narrow.most_specific_compatible_type(other)


def test_type_spec_from_value(tf):
    for value, shape, dtype in (1, [], "int32"), ([1.0, 2], [2], "float32"), (np.ones(2), [2], "float64"):
        assert tf.type_spec_from_value(value) == tf.TensorSpec(shape, dtype)
    spec = tf.type_spec_from_value(tf.Variable(["a"]))
    assert (spec.shape, spec.dtype) == ([1], tf.string)
    with pytest.raises(TypeError):
        tf.type_spec_from_value(object())


def test_composite_specs(tf):
    def rows(count):
        return tf.IndexedSlices(tf.ones([count, 2]), tf.range(count))

    one, two = tf.type_spec_from_value(rows(1)), tf.type_spec_from_value(rows(2))
    wide = tf.IndexedSlicesSpec([None, 2], tf.float32, tf.int32)
    assert isinstance(one, tf.IndexedSlicesSpec) and one.value_type is tf.IndexedSlices
    assert len({one, two, tf.type_spec_from_value(rows(1)), pickle.loads(pickle.dumps(one))}) == 2
    assert one.most_specific_common_supertype([two]) == wide
    assert one.is_subtype_of(wide) and not wide.is_subtype_of(one)
    assert wide.is_compatible_with(rows(3)) and not one.is_compatible_with(two)
    assert not wide.is_compatible_with(tf.TensorSpec([None, 2]))
    assert one.most_specific_common_supertype([tf.TensorSpec([1, 2])]) is None
