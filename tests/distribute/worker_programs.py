"""Programs that every worker of a job runs: `python -m tests.distribute.worker_programs NAME ARGUMENTS`."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import thalweg as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
RANK, SIZE = strategy.cluster_resolver.task_id or 0, strategy.num_replicas_in_sync
RANKS = np.arange(SIZE)
BATCH = 16


def examples(count):
    rng = np.random.default_rng(0)
    return rng.standard_normal((count, 5), np.float32), rng.integers(3, size=count, dtype=np.int32)


def collectives():
    def step(x):
        replica = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            tape.watch(x)
            joined = replica.all_gather(x, 0)
            loss = tf.reduce_sum(joined**2) + replica.all_reduce("SUM", tf.reduce_sum(x))
        mixed = {"id": replica.replica_id_in_sync_group, "half": tf.cast(x[0], tf.bfloat16), "grid": tf.eye(2) * x[0]}
        return joined, tape.gradient(loss, x), replica.all_reduce("SUM", mixed)

    own = tf.fill([RANK + 1], RANK + 1.0)
    for function in (step, tf.function(step), tf.function(step, input_signature=[tf.TensorSpec([None])])):
        joined, gradient, sums = strategy.run(function, (own,))
        assert_array_equal(joined, np.repeat(RANKS + 1, RANKS + 1))
        assert_array_equal(gradient, SIZE * (2 * own + 1))
        assert int(sums["id"]) == RANKS.sum() and float(sums["half"]) == (RANKS + 1).sum()
        assert_array_equal(sums["grid"], np.eye(2) * (RANKS + 1).sum())
    assert_allclose(strategy.reduce("MEAN", own, 0), joined.numpy().mean(), 1e-6)
    assert strategy.gather(tf.constant([str(RANK)]), 0).numpy().tolist() == [b"%d" % rank for rank in RANKS]


def one_program():
    with strategy.scope():
        weights = [tf.Variable([1.0, 2.0]), tf.Variable(3.0)]

    def step():
        for weight, total in zip(weights, tf.distribute.get_replica_context().all_reduce("SUM", weights)):
            weight.assign(total)

    concrete = tf.function(lambda: strategy.run(step), jit_compile=True).get_concrete_function()
    concrete()
    assert concrete._runner.whole is not None and float(weights[1]) == 3 * SIZE
    assert [op.type for op in concrete.graph.get_operations()].count("WorkersSum") == 1


def variables(folder):
    with strategy.scope():
        plain, text = tf.Variable(RANK + 1.0), tf.Variable(str(RANK))
        mean = tf.Variable(0.0, aggregation=tf.VariableAggregation.MEAN)
        total = tf.Variable(
            0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
        )
    assert (float(plain), text.numpy()) == (1, b"0")
    strategy.run(tf.function(lambda: (mean.assign(float(RANK)), total.assign_add(RANK + 1))))
    assert (float(mean), int(total)) == (RANKS.mean(), (RANKS + 1).sum())
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(plain=plain, total=total), folder, 1)
    manager.save()
    manager.save()
    assert manager.checkpoints == [os.path.join(folder, "ckpt-2")]
    total.assign(0)
    manager.restore_or_initialize()
    assert int(total) == (RANKS + 1).sum()


def datasets():
    def everyones(dataset):
        return [strategy.gather(batch, 0).numpy().tolist() for batch in dataset]

    batches = tf.data.Dataset.range(6).batch(5)
    assert everyones(strategy.experimental_distribute_dataset(batches)) == [[0, 1, 2, 3, 4], [5]]
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    unsharded = strategy.experimental_distribute_dataset(batches.with_options(options))
    assert np.concatenate(list(unsharded)).tolist() == list(range(6))

    uneven = strategy.distribute_datasets_from_function(
        lambda context: tf.data.Dataset.range(5 if context.input_pipeline_id else 1).batch(2)
    )
    assert [len(batch) for batch in uneven] == ([2, 2, 1] if RANK else [1, 0, 0])

    @tf.function
    def count_rows(dataset):
        count = 0
        for batch in dataset:
            count += strategy.reduce("SUM", tf.size(batch), None)
        return count

    assert int(count_rows(uneven)) == 1 + 5 * (SIZE - 1)
    assert int(uneven.reduce(0, lambda steps, _: steps + 1)) == 3


def basics(folder):
    collectives()
    one_program()
    variables(folder)
    datasets()


def custom_loop(folder, fatal_step=None):
    """Three epochs, whose last batches have three rows. It saves every third step, and resumes if it can."""
    rng = np.random.default_rng(RANK)  # only the chief's values count
    with strategy.scope():
        weights = [tf.Variable(rng.standard_normal(shape, np.float32)) for shape in [(5, 8), (8, 3), (2, 8)]]
        velocities, steps = [tf.Variable(tf.zeros_like(weight)) for weight in weights], tf.Variable(0)

    def step(x, y):
        with tf.GradientTape() as tape:
            hidden = tf.tanh(x @ weights[0] + tf.gather(weights[2], tf.cast(x[:, 0] > 0, tf.int32)))
            loss = tf.nn.compute_average_loss(tf.nn.sparse_softmax_cross_entropy_with_logits(y, hidden @ weights[1]))
        gradients = tf.distribute.get_replica_context().all_reduce("SUM", tape.gradient(loss, weights))
        for weight, velocity, gradient in zip(weights, velocities, gradients):
            weight.assign_sub(0.1 * velocity.assign(0.9 * velocity + tf.convert_to_tensor(gradient)))
        steps.assign_add(1)

    run = tf.function(lambda batch: strategy.run(step, batch), jit_compile=True)
    checkpoint = tf.train.Checkpoint(weights=weights, velocities=velocities, steps=steps)
    manager = tf.train.CheckpointManager(checkpoint, folder, 2)
    manager.restore_or_initialize()
    print(f"starting at step {int(steps)}")
    dataset = tf.data.Dataset.from_tensor_slices(examples(4 * BATCH + 3)).shuffle(99, seed=1).batch(BATCH).repeat(3)
    for batch in strategy.experimental_distribute_dataset(dataset.skip(int(steps))):
        run(batch)
        if str(int(steps)) == fatal_step and RANK == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if int(steps) % 3 == 0:
            manager.save()
    np.save(Path(folder, f"{RANK}.npy"), np.concatenate([np.ravel(weight) for weight in weights]))


def keras_fit(folder, count, averaging="keras"):
    tf.install()
    import keras

    keras.utils.set_random_seed(RANK)
    x, y = examples(int(count))
    each = keras.losses.sparse_categorical_crossentropy
    loss = each if averaging == "keras" else lambda *pair: tf.nn.compute_average_loss(each(*pair))
    with strategy.scope():
        layers = [keras.layers.Dense(8, "tanh", use_bias=False), keras.layers.BatchNormalization(synchronized=True)]
        model = keras.Sequential([keras.Input([5]), *layers, keras.layers.Dense(3, "softmax")])
        model.compile(keras.optimizers.Adam(0.01), loss, metrics=["sparse_categorical_accuracy"])
    history = model.fit(x, y, BATCH, epochs=3, verbose=0).history
    results = [*model.get_weights(), model.predict(x, BATCH, 0)]
    if averaging == "keras":
        results += [history["loss"], model.evaluate(x, y, BATCH, 0)]
    np.save(Path(folder, f"{RANK}.npy"), np.concatenate([np.ravel(result) for result in results]))


def other_model():
    with strategy.scope():
        tf.Variable(tf.zeros([3 + RANK]))


def fault(kind):
    """The last worker fails in one way or another, while the others wait for it."""
    strategy.reduce("SUM", 1, None)
    if RANK == SIZE - 1:
        if kind == "hang":
            time.sleep(300)
        sys.exit() if kind == "leave" else int("a mistake")
    strategy.extended._job.timeout = 2 if kind == "hang" else 300  # only now, as the start may be slow
    strategy.reduce("SUM", 1, None)


def unwritable(folder):
    with strategy.scope():
        checkpoint = tf.train.Checkpoint(weight=tf.Variable(1.0))
    try:
        checkpoint.save(Path(folder, "file", "ckpt"))
    except tf.errors.OpError as error:
        print(f"{RANK} {type(error).__name__}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
