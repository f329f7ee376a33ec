"""vectorized_map and Jacobians of whole programs."""

import functools

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import assert_same
from tests.vectorise import programs
from tests.vectorise.programs import BATCH, WEIGHTS

NEED_A_LOOP = {programs.indexed, programs.own_loop_gradient}
ANY_BATCH = [tf.TensorSpec([None, 3])]


def with_gradient(function):
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = tf.nest.flatten(function(x))
            loss = sum(tf.reduce_sum(y * y) for y in results)
        return [*results, tf.convert_to_tensor(tape.gradient(loss, x))]

    return run


@pytest.mark.parametrize("program", programs.ELEMENTWISE, ids=lambda program: program.__name__)
def test_values_and_gradients_equal_a_loop(program):
    one = functools.partial(program, tf)
    want = with_gradient(lambda x: [tf.stack(column) for column in zip(*(tf.nest.flatten(one(row)) for row in x))])
    got = with_gradient(lambda x: tf.vectorized_map(one, x, program in NEED_A_LOOP, warn=False))
    for way in (got, tf.function(got, ANY_BATCH)):
        assert_same(way(tf.constant(BATCH)), want(tf.constant(BATCH)), way, 20)


@pytest.mark.parametrize("program", [programs.dense_gradients, programs.own_branch, programs.own_loop])
def test_an_empty_batch(program):
    (y,) = tf.nest.flatten(tf.vectorized_map(functools.partial(program, tf), BATCH[:0]))
    assert y.shape == [0, *tf.nest.flatten(program(tf, tf.constant(BATCH[0])))[0].shape]


def test_structures_and_broadcasting():
    def function(x, y):
        return tf.vectorized_map(lambda e: {"sum": e["x"] + e["y"], "none": None, "one": 1}, {"x": x, "y": y})

    for way in (function, tf.function(function, ANY_BATCH * 2)):
        result = way(BATCH[:1], BATCH)
        np.testing.assert_array_equal(result["sum"], BATCH + BATCH[0])
        assert result["none"] is None and result["one"].numpy().tolist() == [1] * 4


def test_python_control_flow_is_converted():
    def magnitude(x):
        if x < 0:
            x = -x
        return x

    assert tf.vectorized_map(magnitude, tf.constant([-1, 2]), False).numpy().tolist() == [1, 2]


@pytest.mark.parametrize("elems", [[], tf.constant(1), [tf.ones(2), tf.ones(3)]])
def test_bad_elems(elems):
    with pytest.raises(ValueError, match=r"elems|scalars"):
        tf.vectorized_map(lambda x: x, elems)


def test_random_ops_draw_for_each_element():
    draws = tf.vectorized_map(lambda x: tf.random.normal([2]), tf.range(5), False)
    assert len(np.unique(draws)) == 10


def test_effects_happen_once_for_each_element(caplog):
    count = tf.Variable(0)
    tf.vectorized_map(
        lambda x: [count.assign_add(1), tf.cond(x > 1, lambda: count.assign_add(10), lambda: 0)], tf.range(4)
    )
    assert count.numpy() == 24 and "AssignAddVariableOp" in caplog.text


def test_refusing_the_loop_names_the_op():
    with pytest.raises(ValueError, match=r"Unique at .*test_programs\.py"):
        tf.vectorized_map(lambda x: tf.unique(x).idx, BATCH, fallback_to_while_loop=False)


def test_a_branch_never_sees_what_its_condition_keeps_from_it():
    def lookup(i):
        return tf.cond(i < 3, lambda: tf.gather([5, 6, 7], i), lambda: -1)

    assert tf.vectorized_map(lookup, tf.constant([9, 1]), False).numpy().tolist() == [-1, 6]
    assert tf.vectorized_map(lookup, tf.constant([9, 8]), False).numpy().tolist() == [-1, -1]


def test_an_index_cannot_reach_another_element():
    def sums(ids):
        return tf.raw_ops.UnsortedSegmentSum(data=[1.0], segment_ids=ids, num_segments=2)

    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.vectorized_map(sums, tf.constant([[2], [0]]))


def test_gradients_reach_variables():
    w = tf.Variable(WEIGHTS)
    with tf.GradientTape() as tape:
        y = tf.vectorized_map(lambda x: x[None] @ w, BATCH)
    np.testing.assert_allclose(tape.gradient(y, w), np.outer(BATCH.sum(0), np.ones(3)), 1e-6)


@pytest.mark.parametrize("options", [{}, {"parallel_iterations": 3}, {"experimental_use_pfor": False}], ids=str)
def test_jacobians(options):
    x, w = tf.constant(BATCH), tf.constant(WEIGHTS)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, w])
        y = tf.nn.softmax(x @ w)
        rows = [[y[i, j] for j in range(2)] for i in range(4)]
    at_x, at_w = (tf.stack([[tape.gradient(z, source) for z in row] for row in rows]) for source in (x, w))
    want = [at_x, at_w, tf.zeros([4, 2, 2]), tf.stack([at_x[i, :, i] for i in range(4)])]
    function = functools.partial(programs.jacobians, tf, **options)
    traced = tf.function(function, ANY_BATCH)
    for way in (function, traced):
        assert_same(tf.nest.flatten(way(x)), want, way)
    assert traced.get_concrete_function().structured_outputs[1].shape.as_list() == [None, 2, 3]


def test_a_jacobian_through_a_function_and_a_loop():
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.function(programs.recurrence)(tf, x)
        return tape.jacobian(y, x)

    x = tf.constant(BATCH[0])
    steps = [programs.recurrence(tf, x + step) - programs.recurrence(tf, x - step) for step in 0.01 * tf.eye(3)]
    for way in (function, tf.function(function)):
        np.testing.assert_allclose(way(x), tf.stack(steps, -1) / 0.02, atol=1e-3)


def test_a_jacobian_spends_its_tape_and_knows_unconnected_sources():
    x, unused = tf.Variable([1.0, 2.0]), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = tf.gather(x, [1]) ** 2
    at_x, at_unused = tape.jacobian(y, [x, unused])
    assert at_x.numpy().tolist() == [[0, 4]] and at_unused is None
    with pytest.raises(RuntimeError, match="persistent"):
        tape.jacobian(y, x)
    with pytest.raises(ValueError, match="ranks of 2"):
        tf.GradientTape().batch_jacobian(y, x)
