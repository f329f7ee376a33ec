"""Programs that every worker of a job runs: `python -m tests.distribute.worker_programs NAME ARGUMENTS`."""

import os
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import thalweg as tf
from tests.distribute.test_means import gradient_of_a_mean, part_of_mean

strategy = tf.distribute.MultiWorkerMirroredStrategy()
RANK, SIZE = strategy.cluster_resolver.task_id or 0, strategy.num_replicas_in_sync
RANKS = np.arange(SIZE)
BATCH, SMALL_PACKS = 16, tf.distribute.experimental.CommunicationOptions(bytes_per_pack=64)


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


def saved_models(folder):
    with strategy.scope():
        module = tf.Module()
        module.own = tf.Variable(0.0)
        counted = tf.Module()
        counted.total = tf.Variable(
            0.0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
        )
    counted.inner, counted.read = module, tf.function(lambda: counted.total + module.own, input_signature=[])
    strategy.run(lambda: (module.own.assign(RANK + 10.0), counted.total.assign(1.0)))
    tf.saved_model.save(counted, Path(folder, "shared"))
    assert float(tf.saved_model.load(Path(folder, "shared")).read()) == SIZE + 10
    tf.saved_model.save(module, Path(folder, f"own {RANK}"))
    assert float(tf.saved_model.load(Path(folder, f"own {RANK}")).own) == RANK + 10
    if RANK == 0:
        tf.saved_model.save(module, Path(folder, "chief's"))
    strategy.reduce("SUM", 1, None)
    assert float(tf.saved_model.load(Path(folder, "chief's")).own) == 10


def packs():
    rng = np.random.default_rng(0)
    with strategy.scope():
        weights = [tf.Variable(rng.standard_normal((8, 8), np.float32)) for _ in range(5)]

    def step(x, bytes_per_pack):
        with tf.GradientTape() as tape:
            for weight in weights:
                x = tf.tanh(x @ weight)
        options = tf.distribute.experimental.CommunicationOptions(bytes_per_pack)
        return tf.distribute.get_replica_context().all_reduce("SUM", tape.gradient(x, weights), options)

    job = strategy.extended._job
    x = tf.fill([2 * RANK, 8], 0.1)  # the chief has no rows, and so another program
    with mock.patch.object(job, "start_sum", wraps=job.start_sum) as start_sum:
        whole = strategy.run(step, (x, 0))
        for function in step, tf.function(step, jit_compile=True):
            assert_allclose(strategy.run(function, (x, 300)), whole, 1e-4, 1e-5)
    assert [call.args[0].size for call in start_sum.call_args_list] == [128, 128, 64] * 2
    assert_array_equal(job.start_sum(np.ones(99), "ones").result(60), SIZE)  # it goes on with nobody waiting


def uneven_means(folder):
    with strategy.scope():
        checkpoint = tf.train.Checkpoint(weight=tf.Variable(1.0))

    def after_the_chief_saves(loss_of):
        """The others go on to ask for the counts, and must wait for the chief's."""
        return lambda each: (RANK or checkpoint.write(Path(folder, "alone")), loss_of(each))[1]

    for rows in 5, 1:
        assert_allclose(gradient_of_a_mean(strategy, rows, part_of_mean), np.arange(rows).mean() + 1, 1e-6)
    for loss_of in part_of_mean, tf.nn.compute_average_loss:
        assert_allclose(gradient_of_a_mean(strategy, 5, after_the_chief_saves(loss_of), traced=False), 3, 1e-6)


def datasets():
    def everyones(dataset):
        return [strategy.gather(batch, 0).numpy().tolist() for batch in dataset]

    batches = tf.data.Dataset.range(6).batch(5)
    assert everyones(strategy.experimental_distribute_dataset(batches)) == [[0, 1, 2, 3, 4], [5]]
    shuffled = strategy.experimental_distribute_dataset(tf.data.Dataset.range(40).shuffle(40).batch(8).prefetch(1))
    first, second = (np.ravel(everyones(shuffled)).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(40)) and first != second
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
    packs()
    uneven_means(folder)
    variables(folder)
    saved_models(folder)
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
        gradients = tf.distribute.get_replica_context().all_reduce("SUM", tape.gradient(loss, weights), SMALL_PACKS)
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


def other_model():
    with strategy.scope():
        tf.Variable(tf.zeros([3 + RANK]))


def fault(kind):
    """The last worker fails in one way or another, while the others wait for it."""
    strategy.reduce("SUM", 1, None)
    if RANK == SIZE - 1:
        if kind.startswith("hang"):
            time.sleep(300)
        sys.exit() if kind == "leave" else int("a mistake")
    strategy.extended._job.timeout = 2 if kind.startswith("hang") else 300  # only now, as the start may be slow
    pairs = [(tf.ones(16), None)] * (2 if kind == "hang in packs" else 1)
    strategy.extended.batch_reduce_to("SUM", pairs, SMALL_PACKS)


def unwritable(folder):
    with strategy.scope():
        checkpoint = tf.train.Checkpoint(weight=tf.Variable(1.0))
    try:
        checkpoint.save(Path(folder, "file", "ckpt"))
    except tf.errors.OpError as error:
        print(f"{RANK} {type(error).__name__}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
