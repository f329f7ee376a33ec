"""A call that has recurred, and so has a plan, must not be mistaken for a different one."""

import gc
import weakref

import numpy as np
import pytest

import thalweg as tf

OFTEN = 150


def often(call):
    return [call() for _ in range(OFTEN)][-1]


def test_python_operands_that_compare_equal_are_told_apart():
    for value, dtype in ((1, tf.int32), (1.0, tf.float32), (True, tf.bool), ([1, 2], tf.int32), ([1, 2.0], tf.float32)):
        assert often(lambda value=value: tf.raw_ops.Identity(input=value)).dtype == dtype
    for zero in (0.0, -0.0):
        assert np.signbit(often(lambda zero=zero: tf.negative(zero))) != np.signbit(zero)
    for scalar in (np.int32(0), np.float32(0)):
        assert often(lambda scalar=scalar: tf.raw_ops.Identity(input=[scalar])).dtype == scalar.dtype


def test_tensors_that_decide_shapes_are_read_each_time():
    x = tf.ones([2, 3, 4])
    for axis, shape in ((0, [3, 4]), (2, [2, 3]), (0, [3, 4])):
        assert often(lambda axis=axis: tf.reduce_sum(x, tf.constant(axis))).shape == shape


def test_a_fault_is_still_explained():
    x = tf.range(5.0)
    assert often(lambda: tf.gather(x, tf.constant([4]))).numpy() == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"5 is outside \[0, 5\).*test_plans.py"):
        tf.gather(x, tf.constant([5]))


def slope(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def test_gradients_follow_new_values_axes_and_exponents():
    x = tf.constant([[0.0, 2.0], [3.0, 4.0]])
    for axis, exponent in ((0, 2.0), (1, 2.0), (1, 3.0), (1, 0.0)):
        got = often(lambda a=axis, e=exponent: slope(lambda x: tf.reduce_sum(x**e, a) * [1, 10], x))
        weights = np.expand_dims([1, 10], axis)
        np.testing.assert_allclose(got, weights * exponent * x.numpy() ** max(exponent - 1, 0))
    often(lambda: slope(tf.square, x))
    np.testing.assert_array_equal(slope(tf.square, x + 1), 2 * x + 2)


def test_gathered_gradients_stay_sparse_and_custom_ones_are_called():
    table, calls = tf.Variable(tf.ones([20, 2])), []
    assert isinstance(often(lambda: slope(lambda v: tf.gather(v, [1, 2]), table)), tf.IndexedSlices)
    counted = tf.custom_gradient(lambda x: (x, lambda grad: calls.append(1) or grad))
    often(lambda: slope(counted, tf.ones(3)))
    assert len(calls) == OFTEN


def test_no_plan_keeps_a_variable_alive():
    variable = tf.Variable([1.0, 2.0])
    storage = weakref.ref(variable._storage)
    often(lambda variable=variable: slope(lambda v: tf.tanh(v) * v, variable))
    del variable
    gc.collect()
    assert storage() is None


def test_a_failed_update_is_explained_and_changes_nothing():
    variable = tf.Variable([0.0, 0.0])

    def add_at(index):
        variable.scatter_add(tf.IndexedSlices(tf.ones(2), tf.constant([0, index])))

    often(lambda: add_at(1))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"ResourceScatterAdd.*2 is outside.*test_plans.py"):
        add_at(2)
    assert variable.numpy().tolist() == [OFTEN, OFTEN]


def test_a_check_shows_its_details():
    def draw(high):
        return tf.raw_ops.StatelessRandomUniformInt(shape=[1], seed=[1, 2], minval=3, maxval=tf.constant(high))

    assert often(lambda: draw(4)) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="are 3 and 2"):
        draw(2)


def test_a_seeded_stream_goes_on_through_its_plan():
    def stream():
        tf.random.set_seed(1)
        return [float(tf.random.uniform([], seed=2)) for _ in range(OFTEN)]

    first = stream()
    assert stream() == first and len(set(first)) == OFTEN


def test_merged_views_take_an_operand_of_any_layout():
    x = tf.reshape(tf.range(32.0), [1, 4, 4, 2])
    for images in (x, tf.transpose(x, [0, 2, 1, 3]), x[:, ::-1]):
        want = images.numpy().reshape(1, 2, 2, 2, 2, 2).max((2, 4))
        np.testing.assert_array_equal(often(lambda images=images: tf.nn.max_pool2d(images, 2, 2, "VALID")), want)
