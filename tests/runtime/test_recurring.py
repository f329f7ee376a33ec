"""Work that is saved when a small call, or the tracing of an op, recurs."""

import itertools

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.primitives.graph import Graph
from thalweg._engine.runtime import warming


def test_a_small_function_keeps_its_bits_and_errors_as_a_straight_line(monkeypatch):
    lines, write = [], warming.straight_line
    monkeypatch.setattr(warming, "straight_line", lambda graph: (lines.append(graph), write(graph))[1])
    table, scale = np.random.default_rng(0).standard_normal((9, 4), np.float32), tf.Variable(2.0)
    function = tf.function(lambda i: (tf.reduce_sum(tf.gather(table, i)) * scale, i))

    def outcome(*indices):
        try:
            return [x.numpy().tobytes() for x in function(tf.constant(indices))]
        except tf.errors.InvalidArgumentError as error:
            return error.message

    outcomes = [(outcome(1, 5), outcome(1, 9)) for _ in range(50)]
    assert len(lines) == 1 and outcomes == [outcomes[0]] * 50 and "GatherV2" in outcomes[0][1]
    scale.assign(0.0)
    assert function(tf.constant([1, 5]))[0] == 0


def test_equal_ops_are_inferred_once(monkeypatch):
    lowered, lower = [], BoundOp.lower
    monkeypatch.setattr(BoundOp, "lower", lambda op, *rest: (lowered.append(op.op.name), lower(op, *rest))[1])
    with tf.Graph().as_default():
        x = tf.compat.v1.placeholder(tf.float32, [None, 6, 77])
        results = [tf.reshape(x, [tf.shape(x)[0], rows, -1]) for rows in (2, 3, 2, 3, 2)]
    assert [y.shape[1] for y in results] == [2, 3, 2, 3, 2] and lowered.count("Reshape") <= 2


def test_tracing_a_draw_leaves_out_the_generator(monkeypatch):
    applied, apply = [], Graph.apply
    monkeypatch.setattr(Graph, "apply", lambda *arguments: (applied.append(None), apply(*arguments))[1])
    with tf.Graph().as_default():
        assert tf.random.stateless_normal([7, 13], [1, 2]).shape == [7, 13]
    assert len(applied) < 200


@pytest.mark.parametrize("dtype", [tf.int32, tf.uint8])
def test_running_sums_of_a_filled_tensor_stay_native(dtype):
    def sums(x):
        filled = tf.fill(tf.shape(x), tf.constant(100, dtype))
        choices = itertools.product((0, 1), (False, True), (False, True))
        return tf.stack([tf.cumsum(filled, *choice) for choice in choices]) + x

    function = tf.function(sums, jit_compile=True, input_signature=[tf.TensorSpec([None, None], dtype)])
    for shape in [(2, 3), (4, 5), (6, 7)]:
        np.testing.assert_array_equal(function(x := tf.ones(shape, dtype)), sums(x))
    programs = function.get_concrete_function()._runner.whole._programs
    assert [len(general.program.stages) for general in programs] == [1, 1]
