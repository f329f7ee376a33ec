"""Subclasses of list and dict, as Keras's models have. TensorFlow silently leaves what they hold out of checkpoints."""

import thalweg as tf


class Layers(list):
    pass


def model(value):
    made = tf.Module()
    made.bias = tf.Variable(value)
    made._all = Layers([made.bias, tf.Variable(value)])
    made.layers = Layers([Layers(made._all)])
    made.layers.append(made.layers)
    return made


def test_only_what_would_be_lost_is_added(tmp_path):
    path = tf.train.Checkpoint(model(1.0)).write(tmp_path / "checkpoint")
    assert [key.partition("/.")[0] for key, _ in tf.train.list_variables(path)[1:]] == ["bias", "layers/0/1"]
    tf.train.Checkpoint(other := model(2.0)).read(path).assert_consumed()
    assert [float(x) for x in other._all] == [1, 1]


def test_a_checkpoint_without_them_is_warned_of(tmp_path, caplog):
    path = tf.train.Checkpoint(bias=tf.Variable(1.0)).write(tmp_path / "checkpoint")
    tf.train.Checkpoint(model(2.0)).read(path).assert_consumed()
    assert "has no values for layers/0/1" in caplog.text
