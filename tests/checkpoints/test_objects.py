"""tf.train.Checkpoint. What TensorFlow does alike is compared in conformance/."""

import copy
import gc
import os
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import thalweg as tf


def module(**attributes):
    made = tf.Module()
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def keys(prefix):
    return [key.partition("/.ATTRIBUTES")[0] for key, _ in tf.train.list_variables(prefix) if key[0] != "_"]


class Text(tf.train.experimental.PythonState):
    def __init__(self, text=""):
        self.text = text

    def serialize(self):
        return self.text

    def deserialize(self, string_value):
        self.text = string_value.decode()


def test_containers_stay_themselves(tmp_path):
    layers = []
    model = module(layers=layers, gone=tf.Variable(1), deleted=tf.Variable(1))
    layers.append({"w": tf.Variable(1.0)})
    model.gone = None
    del model.deleted
    prefix = tf.train.Checkpoint(model).write(tmp_path / "c")
    tf.train.Checkpoint(model).read(prefix).assert_consumed()
    assert keys(prefix) == ["layers/0/w"]
    assert model.layers is layers
    assert type(layers[0]) is dict


def test_a_shallow_copy_has_its_own_dependencies():
    model = module(w=tf.Variable(1))
    copy.copy(model).w = tf.Variable(2)
    assert tf.train.TrackableView.children(model)["w"] is model.w


def test_untracked_attributes_and_bad_keys(tmp_path):
    class Cached(tf.Module):
        @tf.__internal__.tracking.no_automatic_dependency_tracking
        def fill(self):
            self.cache = [tf.Variable(0)]

    model = Cached()
    model.fill()
    model.sizes = {1: [2]}
    assert keys(tf.train.Checkpoint(model).write(tmp_path / "c")) == []
    model.sizes[1].append(tf.Variable(0))
    with pytest.raises(ValueError, match="keys are strings"):
        tf.train.Checkpoint(model).write(tmp_path / "c")


def test_a_waiting_container_passes_for_itself(tmp_path):
    saved = module(pair=([tf.Variable(1), tf.Variable(2)], {"a": [tf.Variable(3)]}))
    prefix = tf.train.Checkpoint(saved).write(tmp_path / "c")
    model = module(pair=(items := [], {}))
    status = tf.train.Checkpoint(model).read(prefix)
    waiting, named = model.pair
    assert isinstance(waiting, list)
    assert isinstance(named, dict)
    assert (waiting == [], [0] + waiting, dict(named), repr(waiting)) == (True, [0], {}, "[]")  # noqa: RUF005
    assert type(pickle.loads(pickle.dumps(model)).pair[0]) is type(copy.copy(waiting)) is list
    waiting += [tf.Variable(0)]
    waiting.append(tf.Variable(0))
    named.setdefault("a", []).append(tf.Variable(0))
    status.assert_consumed()
    assert [int(x) for x in (*items, *model.variables)] == [1, 2, 1, 2, 3]
    assert int(tf.function(lambda pair: tf.add_n(pair[0]) + pair[1]["a"][0])(model.pair)) == 6


def test_items_that_come_through_an_older_reference(tmp_path, caplog):
    prefix = tf.train.Checkpoint(module(slots={"m": [tf.Variable(x) for x in (1, 2, 3)]})).write(tmp_path / "c")
    model = module(slots={"m": (items := [])})
    status = tf.train.Checkpoint(model).read(prefix)
    items.append(tf.Variable(0))
    model.built = True
    assert int(items[0]) == 1
    items += [tf.Variable(0, name="trained").assign(7), tf.Variable(0)]
    status.assert_consumed()
    assert [int(x) for x in items] == [1, 7, 3]
    assert "trained:0 is not restored" in caplog.text


class Weight(tf.__internal__.tracking.Trackable):
    """It stands for a variable, which may come later."""

    _should_act_as_resource_variable = True

    def __init__(self, variable=None):
        self.variable = variable

    def _serialize_to_tensors(self):
        raise AssertionError("This might give only a cast of the value.")


def test_a_stand_in_is_saved_as_its_variable(tmp_path):
    model = module(w=Weight(tf.Variable(3.0)))
    model.f = tf.function(lambda: 2 * model.w.variable, input_signature=[])
    tf.saved_model.save(model, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert float(loaded.f()) == 6 and float(loaded.w.assign(4.0)) == 4 and float(loaded.f()) == 8

    fresh = module(w=Weight())
    tf.train.Checkpoint(fresh).restore(tmp_path)
    fresh.w.variable = tf.Variable(0.0)
    module(built=True)
    assert float(fresh.w.variable) == 3


def test_waiting_outlasts_the_files_and_yields_to_later_restores(tmp_path):
    old = tf.train.Checkpoint(a=tf.Variable(1), b=tf.Variable(1)).write(tmp_path / "old" / "c")
    new = tf.train.Checkpoint(a=tf.Variable(2)).write(tmp_path / "new")
    checkpoint, a = tf.train.Checkpoint(), tf.Variable(0)
    checkpoint.read(old)
    shutil.rmtree(tmp_path / "old")
    tf.train.Checkpoint(a=a).read(new)
    checkpoint.a, checkpoint.b = a, tf.Variable(0)
    assert (int(a), int(checkpoint.b)) == (2, 1)


def test_repeated_partial_restores_hold_no_more_files(tmp_path):
    prefix, checkpoint = tf.train.Checkpoint(a=tf.Variable(1)).write(tmp_path / "c"), tf.train.Checkpoint()
    checkpoint.read(prefix).expect_partial()
    before = len(os.listdir("/dev/fd"))
    for _ in range(20):
        checkpoint.read(prefix).expect_partial()
    assert len(os.listdir("/dev/fd")) <= before


def test_a_copied_variable_can_be_restored_in_any_process(tmp_path):
    prefix, variable = tf.train.Checkpoint(a=tf.Variable(1)).write(tmp_path / "c"), tf.Variable(0)
    tf.train.Checkpoint(a=variable).read(prefix)
    assert pickle.loads(pickle.dumps(variable))._self_waiting.restored_by == 0


def test_failed_restore_changes_nothing(tmp_path):
    class Refusing(tf.__internal__.tracking.Trackable):
        def _serialize_to_tensors(self):
            return {"x": tf.constant(1)}

        def _restore_from_tensors(self, restored_tensors):
            raise KeyError("refused")

    def build(value, last):
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int32, -1)
        table.insert([value], [value])
        return tf.train.Checkpoint(a=tf.Variable(value), table=table, z=last)

    for saved, last, error in [
        (tf.Variable([1, 2]), tf.Variable([1]), ValueError),
        (tf.Variable(1.0), tf.Variable(1), tf.errors.InvalidArgumentError),
        (Refusing(), Refusing(), KeyError),
    ]:
        checkpoint = build(0, last)
        with pytest.raises(error):
            checkpoint.read(build(1, saved).write(tmp_path / "c"))
        assert (int(checkpoint.a), checkpoint.table[[0, 1]].numpy().tolist()) == (0, [0, -1])


def test_warning_about_unused_values(tmp_path, caplog):
    prefix = tf.train.Checkpoint(a=tf.Variable(1), unused=tf.Variable(1)).write(tmp_path / "c")
    tf.train.Checkpoint(a=tf.Variable(0)).read(prefix).expect_partial()
    gc.collect()
    assert prefix not in caplog.text
    program = f"import thalweg as tf; c = tf.train.Checkpoint(a=tf.Variable(0)); c.read({prefix!r})"
    assert (
        "unused/.ATTRIBUTES" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


def test_write_in_a_function_sees_each_call(tmp_path):
    checkpoint = tf.train.Checkpoint(step=tf.Variable(0), note=Text(), w=tf.Variable(tf.range(10.0)))
    sharded = tf.train.CheckpointOptions(experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(16))

    @tf.function
    def step(prefix):
        checkpoint.step.assign_add(1)
        written = checkpoint.write(prefix, sharded)
        checkpoint.step.assign_add(10)
        return written

    for expected in (1, 12):
        checkpoint.note.text = f"step {expected}"
        loaded = tf.train.Checkpoint(step=tf.Variable(0), note=Text(), w=tf.Variable(tf.zeros(10)))
        loaded.read(step(tf.constant(str(tmp_path / "c")))).assert_consumed()
        assert (int(loaded.step), loaded.note.text, float(loaded.w[9])) == (expected, f"step {expected}", 9)
    assert not (tmp_path / "c_temp").exists()
    with pytest.raises(NotImplementedError):
        tf.function(lambda: checkpoint.save(tmp_path / "c"))()


def test_async_save_takes_the_values_at_once(tmp_path):
    variable, release = tf.Variable([1.0]), threading.Event()
    options = tf.train.CheckpointOptions(enable_async=True, experimental_write_callbacks=[lambda: release.wait(10)])
    checkpoint = tf.train.Checkpoint(v=variable)
    prefix = checkpoint.save(tmp_path / "c", options)
    variable.assign_add([1.0])
    release.set()
    checkpoint.restore(prefix)
    assert (variable.numpy(), tf.train.latest_checkpoint(tmp_path)) == ([1], prefix)
    checkpoint.write(tmp_path / "checkpoint" / "under a file", options)
    with pytest.raises(tf.errors.FailedPreconditionError):
        checkpoint.sync()


def test_a_sharding_callback_may_not_lose_tensors(tmp_path):
    class Lossy(tf.train.experimental.ShardByTaskPolicy):
        def __call__(self, shardable_tensors):
            return super().__call__(shardable_tensors[1:])

    with pytest.raises(RuntimeError, match="VARIABLE_VALUE"):
        options = tf.train.CheckpointOptions(experimental_sharding_callback=Lossy())
        tf.train.Checkpoint(v=tf.Variable(1)).write(tmp_path / "c", options)


def test_skipping_slots(tmp_path):
    def build(gradient):
        checkpoint = tf.train.Checkpoint(w=tf.Variable(1.0), o=tf.compat.v1.train.MomentumOptimizer(0.1, 0.9))
        checkpoint.o.apply_gradients([(tf.constant(gradient), checkpoint.w)])
        return checkpoint

    loaded, options = build(2.0), tf.train.CheckpointOptions(experimental_skip_slot_variables=True)
    loaded.read(build(1.0).write(tmp_path / "c"), options)
    assert (loaded.w.numpy(), float(loaded.o.get_slot(loaded.w, "momentum"))) == (np.float32(0.9), 2)


def test_restore_from_a_saved_model(tmp_path):
    tf.saved_model.save(module(w=tf.Variable(3.0)), str(tmp_path))
    model = module(w=tf.Variable(0.0))
    tf.train.Checkpoint(model).restore(tmp_path)
    assert float(model.w) == 3


@pytest.mark.parametrize("url", [False, True])
def test_manager_in_a_moved_folder(tmp_path, url):
    old, new = (f"{'ram:/' * url}{tmp_path}/{name}" for name in ("old", "new"))
    checkpoint = tf.train.Checkpoint(v=tf.Variable(5))
    manager = tf.train.CheckpointManager(checkpoint, old, 2)
    for number in (1, 2, 3, 3):
        manager.save(number)
    tf.io.gfile.rename(old, new)
    manager = tf.train.CheckpointManager(checkpoint, new, 2)
    assert manager.restore_or_initialize() == f"{new}/ckpt-3"
    assert manager.save() == tf.train.latest_checkpoint(new) == f"{new}/ckpt-5"
    assert tf.io.gfile.glob(f"{new}/*.index") == [f"{new}/ckpt-{i}.index" for i in (3, 5)]
    assert len(tf.io.gfile.listdir(new)) == 5


def test_absolute_paths_in_a_moved_or_copied_folder(tmp_path):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(5))
    prefix = checkpoint.write(tmp_path / "old" / "ckpt-9")
    tf.compat.v1.train.update_checkpoint_state(str(tmp_path / "old"), prefix, [prefix], None, [10.0], 1.0)
    tf.train.CheckpointManager(checkpoint, shutil.copytree(tmp_path / "old", tmp_path / "copy"), 1).save()
    (tmp_path / "old").rename(tmp_path / "new")
    assert tf.train.latest_checkpoint(tmp_path / "new") == str(tmp_path / "new" / "ckpt-9")


def test_damaged_state_file_is_not_taken_for_a_fresh_start(tmp_path):
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "ckp')
    with pytest.raises(tf.errors.DataLossError, match="checkpoint is damaged"):
        tf.train.latest_checkpoint(tmp_path)


def test_checkpoints_iterator(tmp_path):
    checkpoint, saved = tf.train.Checkpoint(), []

    def save_or_stop():
        return len(saved) == 2 or saved.append(checkpoint.save(tmp_path / "c"))

    assert list(tf.train.checkpoints_iterator(tmp_path, timeout=0.01, timeout_fn=save_or_stop)) == saved
    assert len(saved) == 2


def test_copies_share_what_can_not_be_copied():
    model = module(w=tf.Variable(1), table=tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0))
    other = copy.deepcopy(model)
    assert other.w is not model.w and copy.copy(model.w) is model.w
    del model
    assert int(other.table[tf.constant(1)]) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="can't be pickled"):
        pickle.dumps(other.table.resource_handle)
