"""The untuned exports: builders like those in `benchmarks/models.py`."""

from functools import partial

import numpy as np

from benchmarks import models


def conv1d(keras, rng, batch=4, samples=1500, features=13, width=44, classes=29):
    """Gated causal convolutions, with residual and skip connections, as in WaveNet."""
    layers = keras.layers
    inputs = keras.Input((samples, features), name="inputs")
    x, skips = layers.Conv1D(width, 9, strides=2, padding="same")(inputs), []
    for rate in (1, 2, 4, 8, 16, 32):
        causal = partial(layers.Conv1D, width, 3, dilation_rate=rate, padding="causal")
        skips.append(layers.Conv1D(width, 1)(causal(activation="tanh")(x) * causal(activation="sigmoid")(x)))
        x = x + skips[-1]
    logits = layers.Conv1D(classes, 1)(layers.ReLU()(layers.Add()(skips)))
    return keras.Model(inputs, logits), rng.standard_normal((2, batch, samples, features), np.float32)


def dilated(keras, rng, batch=2, size=(180, 244), classes=21):
    """A segmenter: a strided stem, then dilated convolutions side by side, as in DeepLab."""
    layers = keras.layers

    def block(x, width, kernel=3, **options):
        x = layers.Conv2D(width, kernel, padding="same", use_bias=False, **options)(x)
        return layers.ReLU()(layers.BatchNormalization()(x))

    inputs = keras.Input((*size, 3), name="inputs")
    x = block(block(block(inputs, 20, 5, strides=2), 36), 72, strides=2)
    x = layers.Concatenate()([block(x, 56, dilation_rate=rate) for rate in (1, 2, 5)])
    logits = layers.Conv2D(classes, 1)(block(x, 100, 1))
    return models.calibrated(keras, rng, keras.Model(inputs, logits), batch)


def recurrent(keras, rng, batch=9, steps=70, features=39, width=100, classes=45):
    layers = keras.layers
    inputs = keras.Input((steps, features), name="inputs")
    x = layers.Bidirectional(layers.LSTM(width, return_sequences=True))(inputs)
    logits = layers.Dense(classes)(layers.LSTM(width)(x))
    return keras.Model(inputs, logits), rng.standard_normal((2, batch, steps, features), np.float32)


BUILDERS = {
    "mobilenet_v3": partial(models.application, architecture="MobileNetV3Large", side=192, include_preprocessing=False),
    "xception": partial(models.application, architecture="Xception", side=139, batch=2),
    "conv1d": conv1d,
    "dilated": dilated,
    "text_encoder": partial(models.encoder, depth=3, width=312, heads=12, hidden=1200, tokens=45, classes=3, batch=6),
    "bidirectional_lstm": recurrent,
}
