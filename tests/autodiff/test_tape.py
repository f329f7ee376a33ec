import gc
import threading
import weakref

import numpy as np
import pytest

import thalweg as tf
from tests.autodiff.programs import derivative
from thalweg._engine.core.raw_op import Selective, raw_op


@raw_op("NoGradient(x: T) -> y: T", private=True)
def no_gradient(x):
    return x + 1


def test_misuse():
    x, tape = tf.constant(1.0), tf.GradientTape()
    with tape:
        with pytest.raises(ValueError, match="already recording"), tape:
            pass
        with pytest.raises(ValueError, match="can be watched"):
            tape.watch(1.0)
    with pytest.raises(RuntimeError, match="not recording"), tape.stop_recording():
        pass
    for arguments in ((None, x), (x, [x, None]), (np.ones(2), x)):
        with pytest.raises(TypeError, match="Only tensors and variables"):
            tape.gradient(*arguments)
    with pytest.raises(ValueError, match="output_gradients"):
        tape.gradient(x, x, [x, x])
    with pytest.raises(ValueError, match="sometimes"):
        tape.gradient(x, x, unconnected_gradients="sometimes")
    assert tape.gradient(x, x) == 1
    with pytest.raises(RuntimeError, match="persistent=True"):
        tape.gradient(x, x)
    with pytest.raises(RuntimeError, match="GradientTape"):
        tf.gradients(x, x)


def test_watched_variables_and_reset():
    a, b, frozen = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        dropped = b * a * frozen
        assert [id(v) for v in tape.watched_variables()] == [id(a), id(b)]
        tape.reset()
        tape.watch(frozen)
        y = dropped * frozen
    assert tape.gradient(y, [a, frozen]) == [None, 6]


def test_a_spent_tape_frees_what_it_recorded():
    v = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = tf.exp(hidden := v * 2)
    hidden = weakref.ref(hidden)
    assert hidden() is not None
    tape.gradient(y, v)
    assert hidden() is None


def test_a_tape_only_hears_its_own_thread():
    v, results = tf.Variable(1.0), []
    with tf.GradientTape() as tape:
        thread = threading.Thread(target=lambda: results.append(v * 2))
        thread.start()
        thread.join()
    assert tape.gradient(results[0], v) is None


@pytest.mark.parametrize("call", [lambda f: f, tf.function])
def test_a_missing_gradient_only_matters_where_it_is_needed(call):
    x, f = tf.constant(2.0), call(lambda x: (x * x, no_gradient(x)))
    assert derivative(tf, lambda x: f(x)[0])(x) == 4
    with pytest.raises(LookupError, match="NoGradient"):
        derivative(tf, lambda x: f(x)[1])(x)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        square, other = f(x)
        other *= 2
    assert accumulator.jvp(square) == 4
    with pytest.raises(LookupError, match="NoGradient"):
        accumulator.jvp(other)


def test_selective_gradients_see_what_is_absent_and_wanted():
    seen = []

    @raw_op("Swap(x: T, y: T) -> a: T, b: T", private=True)
    def swap(x, y):
        return y, x

    @swap.gradient
    @Selective
    def _(op, grads, wanted):
        seen.append(([grad is None for grad in grads], wanted))
        return grads[::-1]

    assert derivative(tf, lambda x: swap(x, 1.0).b)(tf.constant(2.0)) == 1
    assert seen == [([True, False], [True, False])]


def test_accumulators_refuse_bad_primals_and_forget_dead_tensors():
    x = tf.constant(1.0)
    for primals, tangents in (([x, x], [x, x]), ([x], [x, x]), (1.0, 1.0), (x, None)):
        with pytest.raises(ValueError):
            tf.autodiff.ForwardAccumulator(primals, tangents)
    gc.disable()
    try:
        with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
            y = x * 2
            early = weakref.ref(accumulator.jvp(y))
            y = y * 3
        assert early() is None and accumulator.jvp(y) == 6
    finally:
        gc.enable()


def test_indexed_slices():
    slices = tf.IndexedSlices(tf.constant([[1.0], [2.0]]), tf.constant([2, 2]), tf.constant([3, 1]))
    assert (slices.shape, slices.dtype) == ([3, 1], tf.float32)
    assert tf.convert_to_tensor(-slices).numpy().tolist() == [[0], [0], [-3]]
    assert tf.cast(tf.identity(slices), tf.float64).values.dtype is tf.float64
    assert tf.function(lambda s: -s)(slices).values.numpy().tolist() == [[-1], [-2]]
    (clipped,), norm = tf.clip_by_global_norm([slices], 1.5)  # repeated rows are added before they are squared
    assert norm == 3 and clipped.values.numpy().tolist() == [[0.5], [1]]
    with pytest.raises(ValueError, match="dense_shape"):
        tf.convert_to_tensor(tf.IndexedSlices(slices.values, slices.indices))


@pytest.mark.parametrize("call", [lambda f: f, tf.function(jit_compile=True)])
def test_a_bad_scatter_leaves_the_variable_alone(call):
    v = tf.Variable(np.zeros((3, 2), np.float32))
    before = v.read_value()
    add = call(lambda indices, rows: v.scatter_add(tf.IndexedSlices(rows, indices)))
    for index in (3, -1):
        with pytest.raises(tf.errors.InvalidArgumentError, match="outside"):
            add(tf.constant([0, index]), tf.ones([2, 2]))
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match="shapes of the updates"):
        add(tf.constant([0]), tf.ones([1, 3]))
    with pytest.raises(TypeError, match="IndexedSlices"):
        v.scatter_sub(before)
    add(tf.constant([1, 1]), tf.ones([2, 2]))
    assert v.numpy().tolist() == [[0, 0], [2, 2], [0, 0]] and not before.numpy().any()


def test_clipped_gradients_stay_sparse():
    rows = tf.IndexedSlices(tf.constant([[1.0], [2.0], [4.0]]), tf.constant([0, 0, 2]), tf.constant([3, 1]))
    np.testing.assert_allclose(tf.clip_by_norm(rows, 1.0).values, [[0.2], [0.4], [0.8]])
    np.testing.assert_allclose(tf.clip_by_norm(rows, 2.0, axes=[1]).values, [[1], [2], [2]])
    np.testing.assert_allclose(tf.clip_by_value(rows, 0.0, 3.0).values, [[1], [2], [3]])
