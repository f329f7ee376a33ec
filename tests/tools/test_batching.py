"""tf.nondifferentiable_batch_function."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import thalweg as tf

A_MINUTE = 60_000_000


def with_batch_size(x):
    return {"doubled": 2 * x, "size": tf.fill(tf.shape(x), tf.size(x))}


def test_concurrent_calls_run_as_one():
    batched = tf.nondifferentiable_batch_function(1, 4, A_MINUTE)(with_batch_size)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(batched, map(tf.constant, ([1], [2, 3], [4]))))
    assert [y["doubled"].numpy().tolist() for y in results] == [[2], [4, 6], [8]]
    assert [int(y["size"][0]) for y in results] == [4, 4, 4]


def test_splitting_and_padding():
    results = tf.nondifferentiable_batch_function(1, 4, 10, [2, 4])(with_batch_size)(tf.range(5))
    assert results["doubled"].numpy().tolist() == [0, 2, 4, 6, 8]
    assert results["size"].numpy().tolist() == [4, 4, 4, 4, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="5 rows"):
        tf.nondifferentiable_batch_function(1, 4, 10, enable_large_batch_splitting=False)(tf.abs)(tf.range(5))


def test_every_caller_gets_the_error():
    batched = tf.nondifferentiable_batch_function(1, 2, A_MINUTE)(lambda x: x[:1])
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(batched, tf.ones(1)) for _ in range(2)]
    assert all(isinstance(call.exception(), tf.errors.FailedPreconditionError) for call in calls)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_gradients_stop(wrap):
    x = tf.constant([3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = wrap(tf.nondifferentiable_batch_function(1, 4, 10)(tf.square))(x)
    assert y == [9] and tape.gradient(y, x) is None
