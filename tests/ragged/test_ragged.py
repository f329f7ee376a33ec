"""Ragged tensors: traced against eager, against plain Python, and in control flow and Sessions."""

import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import thalweg as tf
from tests.ragged.cases import BAD, CASES, function_of, gradients, plain

ROWS = [[1, 2, 3], [], [4], [5, 6]]
ragged = tf.ragged.constant


def any_rows(x):
    if isinstance(x, tf.RaggedTensor):
        return tf.RaggedTensorSpec([None, *x.shape[1:]], x.dtype, x.ragged_rank, x.row_splits.dtype)
    return tf.TensorSpec([None] * x.ndim, x.dtype)


@pytest.mark.parametrize("text", CASES)
def test_traced_like_eager(text):
    function, values = function_of(tf, text)
    traced = tf.function(function, input_signature=list(map(any_rows, values)), autograph=False)
    assert plain(tf, traced(*values)) == plain(tf, function(*values))
    assert plain(tf, gradients(tf, traced, values)) == plain(tf, gradients(tf, function, values))


@pytest.mark.parametrize("text", [*BAD, "tf.gather_nd(a, [[1, 0]])", "tf.gather(a, [0], axis=1)", "a[0, 0, 0]"])
def test_bad_input(text):
    function, values = function_of(tf, text)
    for call in (function, tf.function(function, input_signature=list(map(any_rows, values)), autograph=False)):
        with pytest.raises((ValueError, TypeError, IndexError, tf.errors.InvalidArgumentError)):
            call(*values)


def test_new_values_must_be_as_many():
    with pytest.raises(ValueError):
        ragged(ROWS).with_flat_values([1, 2])
    with pytest.raises(ValueError):
        tf.ragged.map_flat_values(lambda x: x[1:], ragged(ROWS))


def test_slices_are_pythons():
    x, bounds = ragged(ROWS), (None, -5, -2, 0, 1, 7)
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, (None, -1, 2, -2))):
        assert x[key].to_list() == ROWS[key], key
        assert x[:, key].to_list() == [row[key] for row in ROWS], key


def test_no_rows():
    x = ragged([[1.0]])[:0]
    for result in (x + x, tf.concat([x, x], 1), tf.tile(x, [2, 2]), tf.nn.softmax(x), tf.cumsum(x, 1), x[:, ::-1]):
        assert result.to_list() == []
    assert tf.map_fn(lambda row: row, x).to_list() == []
    assert tf.function(lambda x: tf.map_fn(lambda row: row, x), input_signature=[any_rows(x)])(x).to_list() == []
    assert x.to_tensor().shape == (0, 0) and tf.reduce_sum(x, 1).shape == (0,)


def test_rows_lose_no_digits_to_each_other():
    x = ragged([[1e8, 1e8], [1.0, 2.0], [1e6 + 1, 1e6 + 3]])
    assert tf.cumsum(x, 1).to_list()[1] == [1, 3]
    assert tf.math.reduce_variance(x, 1).numpy().tolist() == [0, 0.25, 1]


def test_one_trace_serves_any_number_of_values():
    double = tf.function(lambda x: x * 2)
    assert double(ragged([[1], [2, 3]])).to_list() == [[2], [4, 6]]
    assert double(ragged([[], [4]])).to_list() == [[], [8]]
    assert double.experimental_get_tracing_count() == 1


def test_a_size_of_one_broadcasts_when_it_is_only_known_later():
    add = tf.function(
        tf.add, input_signature=[tf.RaggedTensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.int32)]
    )
    assert add(ragged([[1, 2], [3]]), [[10]]).to_list() == [[11, 12], [13]]
    assert add(ragged([[1, 2]]), [[10, 20], [30, 40]]).to_list() == [[11, 22], [31, 42]]


def test_autograph():
    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    def grow(x):
        total = 0
        for row in x:
            total += tf.reduce_max(tf.concat([row, [0]], 0))
        while tf.size(x) < total:
            x = tf.concat([x, x], 0)
        if total > 0:
            x = x[:, :1]
        return x

    assert grow(ragged([[1, 3], [2]])).to_list() == [[1], [2], [1], [2]]


def test_gradients_are_ragged():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x
        return tape.gradient(y, {"x": x})["x"]

    for function in (gradient, tf.function(gradient), tf.function(lambda x: tf.gradients(x * x, x)[0])):
        assert function(ragged([[1.0, 2.0], [3.0]])).to_list() == [[2, 4], [6]]


def test_left_operands_yield():
    x = ragged([[1, 2], [3]])
    for left in (tf.constant([[10], [20]]), tf.Variable([[10], [20]]), np.array([[10], [20]], "int32"), [[10], [20]]):
        assert (left - x).to_list() == [[9, 8], [17]]
    assert (x == ragged([[1], [2]])) is False


def test_text_and_copies(capsys):
    x = ragged(ROWS)
    tf.print("rows", {"x": x}, summarize=1)
    assert capsys.readouterr().err == "rows {'x': [[1, ..., 3], ..., [5, 6]]}\n"
    assert repr(x) == f"<tf.RaggedTensor {ROWS}>"
    assert pickle.loads(pickle.dumps(x)).to_list() == [row.tolist() for row in x.numpy()] == ROWS


def test_session():
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.ragged.placeholder(tf.int64, 1, [])
        assert session.run(v1.gather(x, [3, 0]) + 1, {x: v1.ragged.constant_value(ROWS)}).to_list() == [
            [6, 7],
            [2, 3, 4],
        ]


def test_dispatch_waits_for_the_first_ragged_tensor():
    program = (
        "import thalweg as tf; code = tf.add.__code__; isinstance(1, tf.RaggedTensor); assert tf.add.__code__ is code;"
        "from thalweg import add; assert add(tf.ragged.constant([[1]]), 1).to_list() == [[2]]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
