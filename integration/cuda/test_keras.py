"""Keras, which takes other paths when it sees a GPU."""

import numpy as np
import pytest

import thalweg as tf

NETWORKS = {
    "images": lambda layers: [
        layers.Reshape([6, 4, 2]),
        layers.Conv2D(4, 3),
        layers.BatchNormalization(),
        layers.Flatten(),
    ],
    "lstm": lambda layers: [layers.Masking(), layers.LSTM(5)],
    "gru": lambda layers: [layers.Bidirectional(layers.GRU(3)), layers.Dropout(0.2)],
}


@pytest.fixture(autouse=True)
def always_compiled(monkeypatch):
    monkeypatch.setattr("thalweg._engine.runtime.program.repays_compiling", lambda nodes: True)


def history(name):
    keras, rng = tf.keras, np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([6, 8]), *NETWORKS[name](keras.layers), keras.layers.Dense(3, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    x, y = rng.standard_normal((20, 6, 8), np.float32), rng.integers(3, size=20)
    x[::3, 4:] = 0
    losses = model.fit(x, y, batch_size=8, epochs=2, shuffle=False, verbose=0).history["loss"]
    return model, [*losses, *model.predict(x[:2], verbose=0).ravel()]


@pytest.mark.filterwarnings("ignore:Layer .* mask")  # Keras's, on any device
@pytest.mark.parametrize("name", NETWORKS)
def test_fit_and_predict(name, monkeypatch):
    with tf.device("GPU"):
        model, got = history(name)
    assert all("GPU" in x.value.device for x in model.weights)
    monkeypatch.setattr(tf.config._devices._devices, "hidden", frozenset(tf.config.list_physical_devices("GPU")))
    np.testing.assert_allclose(got, history(name)[1], 1e-3)
