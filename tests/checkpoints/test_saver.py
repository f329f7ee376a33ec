"""Checkpoints in graphs and sessions."""

import numpy as np
import pytest

import thalweg as tf

v1 = tf.compat.v1


def test_failed_restore_leaves_the_session_as_it_was(tmp_path):
    prefix = v1.train.Saver({"a": tf.Variable(1.0), "b": tf.Variable([1, 2])}).save(None, tmp_path / "c")
    with tf.Graph().as_default(), v1.Session() as session:
        variables = tf.Variable(0.0, name="a"), tf.Variable([0], name="b")
        session.run(v1.global_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError):
            v1.train.Saver().restore(session, prefix)
        assert session.run(variables) == (0, [0])
        v1.train.Saver(variables[:1]).restore(session, prefix)
        assert session.run(variables[0]) == 1


def test_saving_objects_again_adds_no_ops(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        checkpoint = v1.train.Checkpoint(w=tf.Variable(1.0))
        checkpoint.restore(None).initialize_or_restore()
        checkpoint.save(tmp_path / "c", session)
        graph.finalize()
        prefix = checkpoint.save(tmp_path / "c")
    assert tf.train.load_variable(prefix, "save_counter/.ATTRIBUTES/VARIABLE_VALUE") == 2


def test_one_meta_graph_under_two_scopes(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.Variable(1.0, name="w")
        first, second = v1.train.Saver(), v1.train.Saver()
        session.run(v1.global_variables_initializer())
        prefix = first.save(session, tmp_path / "c")
        lean = second.export_meta_graph(tmp_path / "text", as_text=True, clear_extraneous_savers=True)
        assert [node.name for node in lean.graph_def.node if node.op == "SaveV2"] == ["save_1/SaveV2"]
    with tf.Graph().as_default(), v1.Session() as session:
        for scope, path in {"a": f"{prefix}.meta", "b": tmp_path / "text"}.items():
            v1.train.import_meta_graph(path, import_scope=scope).restore(session, prefix)
        a, b = v1.trainable_variables()
        session.run(a.assign_add(1.0))
        assert (a.name, session.run([a, b])) == ("a/w:0", [2, 1])
        part = v1.train.export_meta_graph(export_scope="b")
    with tf.Graph().as_default():
        v1.train.import_meta_graph(part)
        assert [variable.name for variable in v1.global_variables()] == ["w:0"]


def test_damaged_meta_graphs(tmp_path):
    with tf.Graph().as_default():
        v1.add_to_collection("out", tf.Variable(1.0) * 2)
        good = v1.train.Saver().export_meta_graph().SerializeToString()
    random, refused = np.random.default_rng(0), 0
    for spot in random.integers(0, len(good), 60):
        for bad in (good[:spot], good[:spot] + bytes([good[spot] ^ 4]) + good[spot + 1 :]):
            (tmp_path / "bad").write_bytes(bad)
            try:
                with tf.Graph().as_default():
                    v1.train.import_meta_graph(tmp_path / "bad")
            except (tf.errors.OpError, ValueError):
                refused += 1
    assert refused > 60
