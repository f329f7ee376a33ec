"""Strategies use the GPU only if they name it."""

import numpy as np
import pytest

import thalweg as tf

ON_THE_GPU = {
    "one device": lambda: tf.distribute.OneDeviceStrategy("/gpu:0"),
    "mirrored": lambda: tf.distribute.MirroredStrategy(["GPU:0"]),
}


def trained(strategy):
    """The weights after an epoch of Keras's, and the kinds of device that the strategy has used."""
    keras, x = tf.keras, np.linspace(0, 1, 28, dtype=np.float32).reshape(7, 4)
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(4)])
        model.compile("adam", "mse")
    model.fit(x, x, batch_size=4, shuffle=False, verbose=0)
    placed = [strategy.run(lambda: tf.constant(x) + 1), *(v.value for v in model.weights + model.optimizer.variables)]
    names = [*strategy.extended.worker_devices, *(value.device for value in placed)]
    return model.get_weights()[0], {tf.DeviceSpec.from_string(name).device_type for name in names}


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_a_strategy_that_names_the_gpu_trains_there(name, monkeypatch):
    monkeypatch.setattr("thalweg._engine.runtime.program.repays_compiling", lambda nodes: True)
    (got, kinds), (expected, default_kinds) = trained(ON_THE_GPU[name]()), trained(tf.distribute.MirroredStrategy())
    assert (kinds, default_kinds) == ({"GPU"}, {"CPU"})
    np.testing.assert_allclose(got, expected, 1e-4)


@pytest.mark.parametrize("other", ["GPU:1", "CPU:0"])
def test_replicas_cannot_share_the_gpu(other):
    with pytest.raises(tf.errors.UnimplementedError, match="one GPU"):
        tf.distribute.MirroredStrategy(["GPU:0", other])
