"""Large sparse and ragged operands, which take native loops, against plain Python and NumPy."""

import numpy as np
import pytest

import thalweg as tf

COUNT = 10_000  # several blocks


def places(seed, count=COUNT):
    offsets = np.sort(np.random.default_rng(seed).choice(200 * 200, count, replace=False))
    return np.stack(np.divmod(offsets, 200), 1)


def dense(indices, values):
    result = np.zeros((200, 200), values.dtype)
    np.add.at(result, tuple(indices.T), values)
    return result


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("listed_step", [1, -1])
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_slice_gradients_in_any_order(step, listed_step, dtype):
    wanted, listed = places(0)[::step], places(1)[2000:7000][::listed_step]
    grad, start = (np.arange(len(listed)) % 99 + 1).astype(dtype), np.array([3, 0])
    found = tf.raw_ops.SparseSliceGrad(
        backprop_val_grad=grad, input_indices=wanted, input_start=start, output_indices=listed - start
    )
    np.testing.assert_array_equal(found, dense(listed, grad)[tuple(wanted.T)])


@pytest.mark.parametrize("step", [1, -1])
def test_sums(step):
    a, b = places(0)[::step], places(1, 3000)
    x, y = (tf.SparseTensor(i, np.arange(len(i)) % 5 - 2.0, [200, 200]) for i in (a, b))
    total = tf.sparse.add(x, y, threshold=0.5)
    expected = dense(a, x.values.numpy()) + dense(b, y.values.numpy())
    terms = dense(a, np.ones(len(a))) + dense(b, np.ones(len(b)))
    np.testing.assert_array_equal(total.indices, np.argwhere((terms == 1) | (expected != 0)))
    np.testing.assert_array_equal(tf.sparse.to_dense(total), expected)


@pytest.mark.parametrize(("dtype", "step"), [("int32", 1), ("int64", -3), ("float32", 0.5)])
def test_ranges(dtype, step):
    starts = np.arange(3000).astype(dtype)
    limits = (starts + np.arange(3000) % 20 * step).astype(dtype)
    rows = tf.ragged.range(starts, limits, np.array(step, dtype), row_splits_dtype=tf.int32)
    assert rows.to_list() == [np.arange(*bounds, step).tolist() for bounds in zip(starts, limits)]


def test_bincounts():
    rows = tf.ragged.range(np.arange(3000) % 20)
    inside = np.arange(12) < rows.row_lengths().numpy()[:, None]
    np.testing.assert_array_equal(tf.math.bincount(rows, maxlength=12, axis=-1), inside)
    np.testing.assert_array_equal(tf.math.bincount(rows, rows, maxlength=12, axis=-1), inside * np.arange(12))


def test_quantised_tensors_keep_their_dtype_when_serialised():
    serialised = tf.io.serialize_tensor(tf.constant([1, -2], tf.qint8))
    assert tf.io.parse_tensor(serialised, tf.qint8).numpy().tolist() == [1, -2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="found one of qint8"):
        tf.io.parse_tensor(serialised, tf.int8)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_slice_gradients_of_whole_rows(rank):
    wanted = np.stack(np.unravel_index(np.arange(COUNT) * 2, [2 * COUNT, 5, 7][:rank]), 1)
    start, grad = np.array([wanted[1003, 0], 0, 0][:rank]), np.arange(5001.0) + 1
    found = tf.raw_ops.SparseSliceGrad(
        backprop_val_grad=grad, input_indices=wanted, input_start=start, output_indices=wanted[1003:6004] - start
    )
    np.testing.assert_array_equal(found, np.pad(grad, (1003, COUNT - 6004)))


@pytest.mark.parametrize("transpose", [False, True])
def test_products_keep_the_sums_that_cancel(transpose):
    a, b = places(0, 3000), places(1, 3000)
    signs = np.arange(3000) % 2 * 2 - 1.0
    x, y = (tf.raw_ops.SparseTensorToCSRSparseMatrix(indices=i, values=signs, dense_shape=[200, 200]) for i in (a, b))
    box = tf.raw_ops.SparseMatrixSparseMatMul(a=x, b=y, type=tf.float64, transpose_a=transpose)
    indices, values, _ = tf.raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=box, type=tf.float64)
    left, right = dense(a[:, ::-1] if transpose else a, signs), dense(b, signs)
    np.testing.assert_array_equal(indices, np.argwhere(abs(left) @ abs(right)))
    np.testing.assert_array_equal(values, (left @ right)[tuple(indices.numpy().T)])


@pytest.mark.parametrize("operation", ["intersection", "union", "a-b", "b-a"])
@pytest.mark.parametrize("dtype", ["int8", "S"])
def test_many_sets_are_combined_as_a_few_are(operation, dtype):
    a, b = np.random.default_rng(0).integers(-5, 5, (2, 60, 6)).astype(dtype)

    def combined(rows):
        parts = tf.raw_ops.DenseToDenseSetOperation(set1=a[rows], set2=b[rows], set_operation=operation)
        return tf.RaggedTensor.from_sparse(tf.SparseTensor(*parts)).to_list()

    assert combined(slice(None)) == [row for i in range(0, 60, 10) for row in combined(slice(i, i + 10))]
