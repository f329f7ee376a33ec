"""Calls that are worked through in pieces give what small calls do."""

import numpy as np
import pytest

import thalweg as tf


def matrices():
    return (np.random.default_rng(0).normal(size=(3, 371, 8, 8)) + 8 * np.eye(8)).astype(np.float32)


@pytest.mark.parametrize(
    "function",
    [
        tf.linalg.inv,
        tf.linalg.eig,
        tf.linalg.eigvals,
        tf.linalg.eigh,
        tf.linalg.svd,
        lambda x: tf.linalg.solve(x, x[..., :2] + 1),
        lambda x: tf.raw_ops.MatrixSolveLs(matrix=x, rhs=x[..., :2] + 1, l2_regularizer=0.5),
    ],
)
def test_batches_of_matrices(function):
    x = matrices()
    parts = zip(*(tf.nest.flatten(function(part)) for part in x))
    for found, expected in zip(tf.nest.flatten(function(x)), parts, strict=True):
        np.testing.assert_array_equal(found, np.stack(expected))


def test_a_fault_in_the_last_matrix():
    x = matrices()
    x[-1, -1] = 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        tf.linalg.inv(x)


@pytest.mark.parametrize("distinct", [3, 30_000, 2**40])
def test_a_table_grows_when_new_keys_come_late(distinct):
    keys = np.concatenate([np.zeros(40_000, np.int64), np.random.default_rng(0).integers(0, distinct, 100_000)])
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    table.insert(keys, keys * 2)
    assert table.size() == len(np.unique(keys))
    np.testing.assert_array_equal(table.lookup(keys), keys * 2)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("n", [0, 3, 20])
def test_nth_elements_of_many_rows(n, reverse):
    x = np.random.default_rng(0).choice([np.nan, -np.inf, np.inf, *range(9)], (4, 25, 35))
    x[0, :, 2:] = np.nan
    expected = -np.sort(-x) if reverse else np.sort(x)
    np.testing.assert_array_equal(tf.raw_ops.NthElement(input=x, n=n, reverse=reverse), expected[..., n])


def test_the_first_bad_box_is_named():
    grads, image, boxes = tf.ones([64, 32, 32, 3]), tf.ones([2, 8, 8, 3]), np.zeros((64, 4), np.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"box index 2 is outside \[0, 2\)"):
        tf.raw_ops.CropAndResizeGradBoxes(grads=grads, image=image, boxes=boxes, box_ind=tf.range(64) // 12)
    boxes[5, 3] = np.inf
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be finite"):
        tf.raw_ops.CropAndResizeGradBoxes(grads=grads, image=image, boxes=boxes, box_ind=tf.range(64) % 2)
