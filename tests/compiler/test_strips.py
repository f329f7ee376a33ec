"""Strips, scans and the order of deep sums: each must fire where it should, and change no result that it shouldn't."""

import numpy as np
import pytest

import thalweg as tf
from benchmarks.training import tensorflow_api, workloads
from tests.compiler.random_programs import all_sizes_symbolic, strips_wherever_possible, without_strips

MODELS = {
    "perceptron": lambda: workloads.tiny(batch=260, sizes=(3, 20, 7, 1)),
    "convolutions": lambda: workloads.cnn(batch=12, side=20, channels=(2, 16, 19)),
    "recurrent": lambda: workloads.lstm(batch=8, steps=5, features=6, hidden=9),
    "attention": lambda: workloads.transformer(batch=6, tokens=48, width=12, heads=3, hidden=20, depth=1),
}


def losses(model):
    step = tensorflow_api.build(tf, MODELS[model]())
    return [step() for _ in range(4)]


@pytest.mark.parametrize("model", MODELS)
def test_strips_change_no_bit(model, vector_bits_by_turns, compiled):
    with without_strips():
        want = losses(model)
    with strips_wherever_possible():
        assert losses(model) == want
    assert ["kernel strips" in str(region.schedule) for region in compiled] == [False, True]


@pytest.mark.parametrize("model", MODELS)
def test_symbolic_sizes_change_no_bit(model):
    want = losses(model)
    with all_sizes_symbolic(), strips_wherever_possible():
        assert losses(model) == want


def test_a_recurrent_loop_keeps_only_the_products_that_its_turns_need(compiled):
    with without_strips():
        losses("recurrent")
    scans = [kernel for kernel in compiled[0].schedule.kernels if kernel.bodies]
    assert [str(kernel.main_step.primitive) for kernel in scans] == ["scan", "scan"]
    for scan in scans:
        kinds = [str(kernel.main_step.primitive) for kernel in scan.bodies[0] if kernel.anchor]
        assert kinds == ["packed_dot"]


@pytest.mark.parametrize(("first", "stop", "step"), [(0, 7, 1), (6, -1, -1), (1, 6, 2), (2, 5, 1), (-3, 2, 1)])
def test_counted_loops_read_and_write_the_right_rows(first, stop, step):
    x = np.random.default_rng(0).standard_normal((3, 7, 4), np.float32)

    def run(x):
        total, rows = tf.zeros([3, 4]), tf.TensorArray(tf.float32, 7).unstack(tf.ones([7, 3, 4]))
        for i in tf.range(first, stop, step):
            rows, total = (
                rows.write(i % 7 if first < 0 else i, total),
                tf.tanh(total + x[:, i]) * tf.cast(i, tf.float32),
            )
        return total, rows.stack()

    for got, want in zip(tf.function(run)(x), run(tf.constant(x))):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_a_counted_loop_still_refuses_a_row_past_the_end():
    run = tf.function(lambda x: tf.while_loop(lambda i, _: i < 5, lambda i, s: (i + 1, s + x[i]), (0, x[0]))[1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 4 is out of range"):
        run(tf.ones([4, 3]))


def test_a_deep_product_has_the_same_bits_for_any_depth_that_it_was_compiled_for():
    rng, spec = np.random.default_rng(0), tf.TensorSpec([None, 11, 13, 3])

    def gradient(x):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x, filter_sizes=[3] * 4, out_backprop=x, strides=[1] * 4, padding="SAME"
        )

    general = tf.function(gradient, [spec], jit_compile=True)
    for batch in (50, 40, 2, 9, 24, 25, 100):
        x = rng.standard_normal((batch, 11, 13, 3), np.float32)
        np.testing.assert_array_equal(general(x), tf.function(gradient, jit_compile=True)(x))
