"""Losses over batches that replicas don't share evenly. `worker_programs` runs some on workers too."""

import numpy as np
import pytest

import thalweg as tf


def halved_mean(each):
    return tf.math.divide_no_nan(tf.reduce_sum(each), tf.cast(tf.size(each), tf.float32)) * 0.5


def part_of_mean(each):
    """Keras's arithmetic for two replicas, which an empty share skips."""
    return each if each.shape == [0] else halved_mean(each)


def gradient_of_a_mean(strategy, rows, loss_of, traced=True):
    """The summed gradient of a loss over the rows 1, 2, 3 and so on, whose own gradients are those numbers."""
    with strategy.scope():
        weight = tf.Variable(1.0)

    def step(x):
        with tf.GradientTape() as tape:
            loss = loss_of(weight * x)
        return tf.distribute.get_replica_context().all_reduce("SUM", tape.gradient(loss, weight))

    def run(batch):
        return strategy.experimental_local_results(strategy.run(step, (batch,)))[0]

    (batch,) = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensors(tf.range(1.0, rows + 1)))
    return float((tf.function(run) if traced else run)(batch))


@pytest.fixture
def two():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("rows", [5, 1])
@pytest.mark.parametrize(
    "loss_of",
    [
        lambda each, rows: part_of_mean(each),
        lambda each, rows: tf.reduce_sum(2 * tf.reduce_mean(each / 2)) * 0.5,
        lambda each, rows: tf.nn.compute_average_loss(each),
        lambda each, rows: tf.nn.compute_average_loss(each, global_batch_size=rows),
        lambda each, rows: tf.math.divide_no_nan(tf.reduce_sum(each), rows / 2) * 0.5,
        lambda each, rows: tf.reduce_sum(each) * 0.5 * (2 / rows),
        lambda each, rows: halved_mean(each) * (2 * len(each) / rows),
    ],
    ids=["Keras's", "a layer's", "average", "stated size", "fixed divisor", "halved sum", "weighed by hand"],
)
def test_the_gradient_is_that_of_the_whole_batch(two, loss_of, rows, traced):
    gradient = gradient_of_a_mean(two, rows, lambda each: loss_of(each, rows), traced)
    assert gradient == pytest.approx((rows + 1) / 2)


@pytest.mark.parametrize(
    ("loss_of", "expected"),
    [
        (lambda each: tf.reduce_mean(each) * 0.5, (2 + 4.5) / 2),
        (lambda each: tf.math.divide_no_nan(tf.reduce_sum(each**2), tf.reduce_sum(each)) * 0.5, (14 / 6 + 41 / 9) / 2),
    ],
    ids=["plain mean", "learnt divisor"],
)
def test_other_arithmetic_has_its_own_gradient(two, loss_of, expected):
    assert gradient_of_a_mean(two, 5, loss_of) == pytest.approx(expected)


def test_a_replica_with_no_rows_has_no_nan(two):
    (batch,) = two.experimental_distribute_dataset(tf.data.Dataset.from_tensors([[3.0, 4.0]]))
    mean, variance = two.run(lambda x: tf.nn.moments(x, [0]), (batch,))
    np.testing.assert_array_equal([*mean.values, *variance.values], [[3, 4], [0, 0], [0, 0], [0, 0]])


def test_the_mean_of_uneven_shares(two):
    (batch,) = two.experimental_distribute_dataset(tf.data.Dataset.range(3).batch(3))
    assert two.reduce("MEAN", batch, None).numpy().tolist() == [1, 1]
