"""What MirroredStrategy does here and not in TensorFlow."""

import pytest

import thalweg as tf


@pytest.fixture
def two():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def summed(x):
    return tf.distribute.get_replica_context().all_reduce("SUM", x)


def test_a_step_is_one_program(two):
    with two.scope():
        v = tf.Variable([1.0, 2.0])

    def step():
        with tf.GradientTape() as tape:
            loss = summed(tf.reduce_sum(v * v))
        v.assign_sub(summed(tape.gradient(loss, v)))

    concrete = tf.function(lambda: two.run(step), jit_compile=True).get_concrete_function()
    concrete()
    assert concrete._runner.whole is not None and [x.numpy().tolist() for x in v.values] == [[-7, -14]] * 2


def test_a_tensor_that_replicas_share_counts_once_for_each(two):
    assert float(two.experimental_local_results(two.run(summed, (tf.constant(5.0),)))[0]) == 10


def test_assignments_across_replicas_lose_nothing(two):
    with two.scope():
        v = tf.Variable([1.0, 2.0])
        count = tf.Variable(
            0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
        )
    v[0].assign(5.0)
    assert int(count.assign(7)) == 7 and [x.numpy().tolist() for x in v.values] == [[5, 2]] * 2


def test_bad_requests_are_named(two, tmp_path):
    with two.scope():
        v = tf.Variable(1.0)
    expanded = tf.saved_model.SaveOptions(experimental_variable_policy="expand_distributed_variables")
    for error, cause, request in (
        (ValueError, "repeat", lambda: tf.distribute.MirroredStrategy(["CPU:0", "/cpu:0"])),
        (ValueError, "Call batch", lambda: two.experimental_distribute_dataset(tf.data.Dataset.range(3))),
        (tf.errors.UnimplementedError, "EXPAND", lambda: tf.saved_model.save(v, tmp_path, options=expanded)),
        (ValueError, "scope", lambda: two.extended.update(tf.Variable(1.0), print)),
        (tf.errors.UnimplementedError, "cross_device_ops", lambda: tf.distribute.MirroredStrategy(None, object())),
    ):
        with pytest.raises(error, match=cause):
            request()
