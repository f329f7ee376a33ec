"""What records can't say about sparse tensors: vast shapes, hostile operands, accuracy and higher derivatives."""

import numpy as np
import pytest

import thalweg as tf

VAST = 10**12  # three such sizes have more elements than an int64 can count


def listed(x):
    return dict(zip(map(tuple, x.indices.numpy().tolist()), x.values.numpy().tolist()))


def test_work_follows_the_values_and_not_the_shape():
    last = VAST - 1
    x = tf.SparseTensor([[last, 1, last], [0, last, 2], [last, 1, 0]], [1.0, 2.0, 3.0], [VAST] * 3)
    assert tf.sparse.reorder(x).values.numpy().tolist() == [2, 3, 1]
    assert listed(tf.sparse.add(x, x)) == listed(x * 2.0)
    assert listed(tf.sparse.reduce_sum(x, 2, output_is_sparse=True)) == {(0, last): 2, (last, 1): 4}
    assert listed(tf.sparse.concat(1, [x, x]))[last, VAST + 1, 0] == 3
    assert listed(tf.sparse.transpose(x))[2, last, 0] == 2
    assert listed(tf.sparse.softmax(x))[0, last, 2] == 1
    ids = tf.sparse.reorder(tf.cast(x, tf.int64))
    assert listed(tf.sets.union(ids, ids)) == {(0, last, 0): 2, (last, 1, 0): 1, (last, 1, 1): 3}
    column = tf.SparseTensor([[last, 5]], [7], [VAST, VAST])
    assert listed(tf.sparse.cross([column, column])) == {(last, 0): b"7_X_7"}
    assert listed(tf.sparse.bincount(column, axis=-1, minlength=VAST)) == {(last, 7): 1}
    for dense_result in (tf.sparse.to_dense, lambda x: tf.sparse.reduce_sum(x, 0), lambda x: tf.edit_distance(x, x)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="too many elements"):
            dense_result(x)


@pytest.mark.parametrize("place", [[3, 0], [0, 4], [-1, 0], [0, -(2**63)], [2**62, 2**62]])
@pytest.mark.parametrize("count", [1, 100])
def test_places_outside_the_shape_are_refused(place, count):
    x = tf.SparseTensor([[0, 0]] * (count - 1) + [place], np.ones(count, np.float32), [3, 4])
    ids = tf.cast(x, tf.int64)
    for call in (
        lambda: tf.sparse.to_dense(x, validate_indices=False),
        lambda: tf.sparse.reorder(x),
        lambda: tf.sparse.reshape(x, [-1]),
        lambda: tf.sparse.slice(x, [0, 0], [9, 9]),
        lambda: tf.sparse.split(x, 2, 0),
        lambda: tf.sparse.concat(0, [x, x]),
        lambda: tf.sparse.add(x, x),
        lambda: tf.sparse.add(x, tf.ones([3, 4])),
        lambda: x * tf.ones([3, 4]),
        lambda: tf.sparse.reduce_max(x, 0),
        lambda: tf.sparse.softmax(x),
        lambda: tf.sparse.sparse_dense_matmul(x, tf.ones([4, 20])),
        lambda: tf.sparse.cross([ids]),
        lambda: tf.sparse.bincount(ids, axis=-1),
        lambda: tf.sets.size(ids, validate_indices=False),
        lambda: tf.edit_distance(ids, ids),
        lambda: tf.io.serialize_many_sparse(x),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="outside the dense shape"):
            call()


def test_malformed_messages_are_refused():
    good = tf.io.serialize_sparse(tf.sparse.eye(2)).numpy()
    other = tf.io.serialize_sparse(tf.sparse.from_dense([1.0])).numpy()
    for rows in ([[b"\xff", *good[1:]]], [good[::-1]], [[good[0], other[1], good[2]]], [good, other], [good[:2]]):
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.io.deserialize_many_sparse(np.array(rows, object), tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="int32"):
        tf.io.parse_tensor(good[1], tf.int32)


def test_long_sums_are_accurate():
    count = 500_000
    x = tf.SparseTensor(np.arange(count)[:, None] * [0, 1], np.full(count, 0.1, np.float32), [1, count])
    zeros = np.zeros(count, np.int32)
    for total in (
        tf.sparse.reduce_sum(x),
        tf.sparse.sparse_dense_matmul(x, tf.ones([count, 1])),
        tf.sparse.segment_sum([[0.1] * 5], zeros, zeros),
    ):
        np.testing.assert_allclose(total, count / 10, rtol=3e-6)


def test_nan_is_never_lost():
    x = tf.sparse.from_dense([[np.nan, 1.0]])
    for y in (tf.sparse.add(x, x, 0.5), tf.sparse.maximum(x, tf.sparse.eye(1, 2)), tf.sparse.minimum(x, x)):
        assert np.isnan(y.values[0])
    assert np.isnan(tf.sparse.reduce_max(x))


def test_unordered_values_keep_their_places():
    x = tf.SparseTensor([[1, 0], [0, 0], [1, 1]], [1.0, 5.0, 1.0], [2, 2])
    assert listed(tf.sparse.softmax(x)) == {(1, 0): 0.5, (0, 0): 1, (1, 1): 0.5}
    assert listed(tf.sparse.add(x, tf.sparse.eye(2))) == {(0, 0): 6, (1, 0): 1, (1, 1): 2}


def test_second_derivatives_match_the_dense_ones():
    x = tf.SparseTensor([[1, 1], [0, 0], [1, 0], [0, 1]], np.array([1.0, 2.0, -1.0, 0.5]), [2, 2])

    def sparse(x):
        y = tf.sparse.softmax(tf.sparse.add(tf.sparse.reorder(x), x) * [1.0, 2.0])
        return tf.sparse.to_dense(tf.sparse.maximum(y, x))

    def dense(x):
        x = tf.sparse.to_dense(x, validate_indices=False)
        return tf.maximum(tf.nn.softmax((x + x) * [1.0, 2.0]), x)

    def curvature(function):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = tf.reduce_sum(function(x) ** 3)
            size = tf.reduce_sum(tf.convert_to_tensor(tape.gradient(loss, x.values)) ** 2)
        return tf.convert_to_tensor(outer.gradient(size, x.values))

    np.testing.assert_allclose(curvature(sparse), curvature(dense), rtol=1e-10)


def test_one_value_for_all_places_gets_the_summed_gradient():
    value, default = tf.Variable(2.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.compat.v1.sparse_to_dense([0, 2], [4], value, default) * [1.0, 2.0, 4.0, 8.0]
    assert list(map(float, tape.gradient(loss, [value, default]))) == [5, 10]


def test_a_loop_that_changes_the_dense_shape_needs_an_invariant():
    @tf.function
    def grow(x):
        return tf.while_loop(lambda x: tf.shape(x)[0] < 9, lambda x: (tf.sparse.concat(0, [x, x]),), (x,))

    with pytest.raises(ValueError, match="shape_invariants"):
        grow(tf.sparse.eye(2))


def test_map_values_needs_the_same_places():
    x = tf.sparse.eye(2)
    for other in (tf.sparse.eye(2, 3), tf.sparse.from_dense([[0.0, 1.0], [1.0, 0.0]]), tf.sparse.eye(1)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="different indices"):
            tf.sparse.map_values(tf.add, x, other)


def test_a_signature_refuses_other_shapes_and_dtypes():
    total = tf.function(tf.sparse.reduce_sum, input_signature=[tf.SparseTensorSpec([None, 4])])
    assert total(tf.sparse.eye(3, 4)) == 3
    for wrong in (tf.sparse.eye(4, 3), tf.sparse.eye(4, dtype=tf.int32), tf.eye(4)):
        with pytest.raises(TypeError):
            total(wrong)


def test_a_converted_loop_takes_a_spec_as_its_invariant():
    @tf.function
    def grow(x):
        for _ in tf.range(2):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(x, tf.SparseTensorSpec([None, 2]))])
            x = tf.sparse.concat(0, [x, x])
        return x

    assert grow.get_concrete_function(tf.sparse.eye(2)).output_shapes == [None, 2]
    assert grow(tf.sparse.eye(2)).shape == [8, 2]


def test_no_indices_give_no_segments_and_a_zero_gradient():
    data, none = tf.Variable([1.0, 2.0]), np.zeros(0, np.int32)
    with tf.GradientTape() as tape:
        means = tf.sparse.segment_mean(data, none, none)
    assert means.shape == [0] and tape.gradient(means, data).numpy().tolist() == [0, 0]


@pytest.mark.parametrize("shuffled", [False, True])
def test_many_gradients_find_their_places(shuffled):
    random = np.random.default_rng(0)
    dense = random.normal(size=(9, 8, 7)) * (random.random((9, 8, 7)) < 0.5)
    a, total = np.argwhere(random.random(dense.shape) < 0.5), tf.sparse.from_dense(dense)
    a = random.permutation(a) if shuffled else a
    found = tf.raw_ops.SparseAddGrad(
        backprop_val_grad=total.values, a_indices=a, b_indices=a[:3], sum_indices=total.indices
    )
    np.testing.assert_array_equal(found[0], dense[tuple(a.T)])
    found = tf.raw_ops.SparseSliceGrad(
        backprop_val_grad=total.values, input_indices=a + 2, input_start=[2] * 3, output_indices=total.indices
    )
    np.testing.assert_array_equal(found, dense[tuple(a.T)])
