"""A save may be stopped at any step, and a file may be damaged anywhere."""

import errno
import itertools
import os
import shutil
import signal
import threading
import warnings

import numpy as np
import pytest

import thalweg as tf
from tests.checkpoints.steps import before_each_step
from thalweg._engine.formats import bundle, bundle_writer


def store(prefix, version, shards=1):
    arrays = [{f"x{i}": np.full(4, version) for i in range(shard, 2, shards)} for shard in range(shards)]
    bundle_writer.write_bundle(prefix, *arrays)


def version_at(prefix):
    reader = bundle.BundleReader(prefix)
    (version,) = {*reader.read("x0"), *reader.read("x1")}
    return version


def killed_at(step, action):
    """Runs an action in a child that gets SIGKILL at a step. Returns whether there were that many."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            steps = itertools.count()
            with before_each_step(lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)):
                action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


@pytest.mark.parametrize(("old", "new"), [(1, 1), (2, 1), (2, 2)])
def test_kill_at_every_step_of_an_overwrite_and_of_the_next(tmp_path, old, new):
    seen = []
    for step in itertools.count():
        store(prefix := str(tmp_path / str(step) / "ckpt"), 1, old)
        killed = killed_at(step, lambda: store(prefix, 2, new))
        seen.append(version_at(prefix))
        with before_each_step(lambda _: seen[-1] == version_at(prefix) or version_at(prefix) == 3 or 1 / 0):
            store(prefix, 3, new)
        names = [name for name in os.listdir(tmp_path / str(step)) if not name.endswith(".tmp")]
        assert (version_at(prefix), len(names)) == (3, new + 1), names
        if not killed:
            break
    assert seen == sorted(seen)
    assert set(seen) == {1, 2}


def test_full_disk_at_every_step(tmp_path):
    outcomes = set()
    for step in range(40):
        store(prefix := str(tmp_path / str(step) / "ckpt"), 1)
        steps = itertools.count()

        def fail(name):
            if next(steps) >= step and name != "remove":  # noqa: B023
                full = OSError(errno.ENOSPC, "No space left on device")
                raise tf.errors.ResourceExhaustedError(None, None, str(full)) if name == "write" else full

        try:
            with before_each_step(fail):
                store(prefix, 2)
            outcomes.add(("returned", version_at(prefix)))
        except tf.errors.ResourceExhaustedError:
            outcomes.add(("raised", version_at(prefix)))
        if version_at(prefix) == 1:
            assert sorted(os.listdir(tmp_path / str(step))) == ["ckpt.data-00000-of-00001", "ckpt.index"]
    assert {("raised", 1), ("returned", 2)} <= outcomes
    assert ("returned", 1) not in outcomes


def test_data_is_synced_before_the_index_names_it(tmp_path):
    steps = []
    with before_each_step(steps.append):
        store(tmp_path / "ckpt", 1)
    order = [name for name, _ in itertools.groupby(steps) if name != "remove"]
    assert order == ["write", "fsync", "write", "fsync", "replace", "fsync"]


def test_manager_recovers_from_a_kill_at_every_step(tmp_path):
    def resume(folder):
        step = tf.Variable(0)
        manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), folder, max_to_keep=1)
        manager.restore_or_initialize()
        step.assign_add(1)
        manager.save()
        return int(step)

    resume(tmp_path / "first")
    for step in itertools.count():
        folder = shutil.copytree(tmp_path / "first", tmp_path / str(step))
        killed = killed_at(step, lambda: resume(folder))  # noqa: B023
        assert (last := resume(folder)) in (2, 3)
        assert [x.name for x in folder.glob("*.index")] == [f"ckpt-{last}.index"]
        assert [x.name for x in folder.glob("*.data*")] == [f"ckpt-{last}.data-00000-of-00001"]
        if not killed:
            break


def test_reading_while_another_thread_overwrites(tmp_path):
    store(prefix := str(tmp_path / "ckpt"), 0)
    writers = [threading.Thread(target=lambda: [store(prefix, i) for i in range(40)]) for _ in range(2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        reader = tf.train.load_checkpoint(prefix)
        assert len({*reader.get_tensor("x0"), *reader.get_tensor("x1")}) == 1
    assert version_at(prefix) == 39


def test_snapshot_is_consistent_while_another_thread_trains(tmp_path):
    weights = [tf.Variable(tf.zeros([2000])) for _ in range(12)]
    step, stop = tf.function(lambda: [w.assign_add(tf.ones([2000])) for w in weights] and None), threading.Event()
    step()
    trainer = threading.Thread(target=lambda: [step() for _ in iter(stop.is_set, True)])
    trainer.start()
    keys, versions = [f"w/{i}/.ATTRIBUTES/VARIABLE_VALUE" for i in range(12)], set()
    try:
        while len(versions) < 8 and trainer.is_alive():
            reader = tf.train.load_checkpoint(tf.train.Checkpoint(w=weights).write(tmp_path / "c"))
            versions.add(tuple(np.unique([reader.get_tensor(key) for key in keys])))
    finally:
        stop.set()
        trainer.join()
    assert list(map(len, versions)) == [1] * 8


def test_damage_changes_no_variable(tmp_path):
    sharded = tf.train.CheckpointOptions(experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(16))
    weights = [tf.Variable(tf.ones([3, 2])), tf.Variable(["one"]), tf.Variable(1)]
    checkpoint, random = tf.train.Checkpoint(w=weights), np.random.default_rng(0)
    prefix = checkpoint.write(tmp_path / "ckpt", sharded)
    for variable, value in zip(weights, blank := [tf.zeros([3, 2]), ["none"], 0]):
        variable.assign(value)
    refused = 0
    for path in sorted(tmp_path.iterdir()):
        good = path.read_bytes()
        for spot in random.integers(0, len(good), 12):
            for bad in (good[:spot], good[:spot] + bytes([good[spot] ^ 16]) + good[spot + 1 :]):
                path.write_bytes(bad)
                try:
                    checkpoint.read(prefix)
                except tf.errors.DataLossError as error:
                    assert f"{path} is damaged at offset" in error.message
                    refused += 1
                    assert (weights[0].numpy().sum(), weights[1].numpy(), int(weights[2])) == (0, [b"none"], 0)
                else:  # only the footer has bytes that don't matter
                    assert (weights[0].numpy().sum(), weights[1].numpy(), int(weights[2])) == (6, [b"one"], 1)
                    for variable, value in zip(weights, blank):
                        variable.assign(value)
        path.write_bytes(good)
    assert refused > 80


def test_mutated_object_graphs_with_valid_checksums(tmp_path):
    def build():
        return tf.train.Checkpoint(a=[tf.Variable(1.0), {"b": (tf.Variable(2),)}])

    reader, random = bundle.BundleReader(build().write(tmp_path / "good")), np.random.default_rng(0)
    arrays, refused = {key: reader.read(key) for key in reader.keys()}, 0  # noqa: SIM118
    good = arrays["_CHECKPOINTABLE_OBJECT_GRAPH"].item()
    for _ in range(150):
        bad = bytearray(good)
        bad[random.integers(len(bad))] = random.integers(8 if random.random() < 0.5 else 256)
        bundle_writer.write_bundle(
            tmp_path / "bad", arrays | {"_CHECKPOINTABLE_OBJECT_GRAPH": np.array(bytes(bad), object)}
        )
        try:
            build().read(tmp_path / "bad").expect_partial()
        except (tf.errors.DataLossError, tf.errors.NotFoundError, tf.errors.InvalidArgumentError):
            refused += 1
    assert refused > 30
