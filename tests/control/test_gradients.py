"""Checks traced branches and loops, and their derivatives, against the same programs run as plain Python."""

import numpy as np
import pytest

from tests.control import programs
from tests.control.programs import NOT_COMPILED, PROGRAMS, assert_close, count, operands, run

HARDEST = ["loop_in_branch", "array_read_back", "ragged_array", "early_exit"]


def runner_of(function):
    return function.get_concrete_function()._runner


@pytest.mark.parametrize("name", PROGRAMS)
def test_first_derivatives(tf, name):
    results, function = run(tf, name, "compiled", 1, rows=(4, 7, 5))
    assert_close(results, run(tf, name, "eager", 1, rows=(4, 7, 5))[0])
    if name not in NOT_COMPILED:
        assert runner_of(function).whole.lowerings <= 3


@pytest.mark.parametrize("name", PROGRAMS)
def test_second_derivatives(tf, name):
    assert_close(run(tf, name, "traced", 2)[0], run(tf, name, "eager", 2)[0])


@pytest.mark.parametrize("name", HARDEST)
def test_tapes_outside_the_function(tf, name):
    assert_close(run(tf, name, "called", 2)[0], run(tf, name, "eager", 2)[0])


def test_third_derivatives(tf):
    assert_close(run(tf, "swapped_state", "traced", 3)[0], run(tf, "swapped_state", "eager", 3)[0])


@pytest.mark.parametrize("name", ["branch", "arrays"])
def test_forward_mode_over_a_tape(tf, name):
    x, w = tf.constant(operands(4)[0]), tf.Variable(operands(4)[1])

    def products(x):
        with tf.autodiff.ForwardAccumulator([x, w], [tf.cos(x), tf.sin(w)]) as accumulator:
            results = programs.derivatives(tf, lambda x: PROGRAMS[name](tf, x, w), x, w, 1)
        return accumulator.jvp(results)

    assert_close([tf.function(products)(x)], [products(x)])


def test_ops_replayed_eagerly_under_a_tape(tf):
    from thalweg._engine.core import lowering

    x, w = tf.constant(operands(4)[0]), tf.Variable(operands(4)[1])

    def forward(x):
        return programs.loop_in_branch(tf, x, w)

    graph = tf.function(forward).get_concrete_function(x).graph
    replayed = programs.derivatives(tf, lambda x: lowering.replay(graph, [x])[0], x, w, 1)
    assert_close([replayed], [programs.derivatives(tf, forward, x, w, 1)])


@pytest.mark.parametrize("inside", [False, True])
def test_gradients_use_the_values_that_were_read(tf, inside):
    def step(w):
        def body(i, h):
            h = tf.sin(h * w)
            if inside:
                tf.cond(i > 0, lambda: w.assign_add(0.25), lambda: w.assign(w * 2))
            return [h]

        with tf.GradientTape() as tape:
            (y,) = count(tf, 3, body, tf.constant(1.0))
        w.assign(w * 10)
        return y, tape.gradient(y, w), w.read_value()

    np.testing.assert_allclose(tf.function(step)(tf.Variable(0.5)), step(tf.Variable(0.5)), rtol=1e-5)


def test_only_what_changes_is_kept_and_only_once(tf):
    w = tf.Variable(np.eye(3, dtype=np.float32))

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def twice(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            (y,) = count(tf, 5, lambda i, h: [h @ tf.transpose(w * 2)], x)
        return tape.gradient(y, x), tape.gradient(y, w), tape.gradient(y, [x, w])

    loop = next(op for op in twice.get_concrete_function().graph.get_operations() if op.type == "While")
    assert [y.dtype for y in loop.outputs].count(tf.variant) == 1


def test_a_training_step_is_one_native_call(tf, compiled):
    w = tf.Variable(operands(0)[1])

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.float64)], jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(programs.arrays(tf, x, w))
        w.assign_sub(0.1 * tape.gradient(loss, w))

    for rows in range(2, 52):
        step(operands(rows)[0])
    assert len(compiled) <= 3 and sum(region.calls for region in compiled) == 50
