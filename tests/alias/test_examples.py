"""The examples that are ordinary TensorFlow programs. conformance/ compares their losses with TensorFlow's."""

import numpy as np

import thalweg as tf
from tests.alias.examples import losses_of


def test_they_train_log_and_export(tmp_path):
    losses = losses_of(["fashion_cnn", "heat_pinn", "text_lstm"], tmp_path, "-m", "thalweg", "run")
    assert np.isfinite(losses["fashion_cnn"]).all()
    assert all(losses[name][-1] < losses[name][0] for name in ("heat_pinn", "text_lstm"))
    assert {path.parent.name for path in tmp_path.glob("logs/*/events.*")} == {"train", "validation"}
    assert tf.saved_model.load(str(tmp_path / "saved_model")).serve(tf.zeros([3, 28, 28, 1])).shape == (3, 10)
