"""Checkpoints in folders that are reached through links, or that processes share."""

import os
import shutil

import pytest

import thalweg as tf
from thalweg._engine.formats import bundle, bundle_writer


@pytest.fixture
def real(tmp_path):
    """A folder that is also `link`, at another depth."""
    (folder := tmp_path / "far/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to(folder)
    return folder


@pytest.mark.parametrize("kept, number", [(1, 1), (2, 2)])
def test_a_manager_knows_a_checkpoint_under_another_name(real, tmp_path, kept, number):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(1))
    tf.train.CheckpointManager(checkpoint, real, 1).save(1)
    (state := real / "checkpoint").write_text(state.read_text().replace('"ckpt', f'"{real}/ckpt'))
    tf.train.CheckpointManager(checkpoint, tmp_path / "link", kept).save(number)
    paths = tf.train.get_checkpoint_state(tmp_path / "link").all_model_checkpoint_paths
    assert len(paths) == kept and all(map(tf.train.list_variables, paths))


def test_a_saver_knows_a_checkpoint_under_another_name(real, tmp_path):
    saver = tf.compat.v1.train.Saver({"v": tf.Variable(1)}, max_to_keep=1)
    saver.save(None, real / "model")
    assert tf.train.list_variables(saver.save(None, tmp_path / "link/model")) == [("v", [])]


def test_a_save_into_a_folder_of_links_leaves_their_targets(tmp_path):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(1))
    tf.train.CheckpointManager(checkpoint, cache := tmp_path / "cache", 1).save(1)
    before = {path: path.read_bytes() for path in cache.iterdir()}
    shutil.copytree(cache, tmp_path / "snapshot", copy_function=os.symlink)
    checkpoint.v.assign(2)
    prefix = tf.train.CheckpointManager(checkpoint, tmp_path / "snapshot", 1).save(1)
    assert tf.train.load_variable(prefix, "v/.ATTRIBUTES/VARIABLE_VALUE") == 2
    assert before == {path: path.read_bytes() for path in cache.iterdir()}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_processes_take_turns_at_one_prefix(tmp_path):
    values, children = [tf.fill([1000], i).numpy() for i in range(3)], []
    for value in values:
        if not (child := os.fork()):
            try:
                for _ in range(10):
                    bundle_writer.write_bundle(tmp_path / "shared", {"x": value})
                os._exit(0)
            finally:
                os._exit(1)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
    assert len(set(bundle.BundleReader(tmp_path / "shared").read("x"))) == 1 and len(os.listdir(tmp_path)) == 2
