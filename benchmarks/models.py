"""The Keras models that are exported. A builder takes `keras` and a generator, and gives a model and two batches."""

import numpy as np


def images(rng, count, height, width):
    """Noise over coloured blocks. Noise alone would look alike in every image once pooled."""
    blocks = rng.uniform(-0.5, 0.5, (count, -(-height // 32), -(-width // 32), 3))
    blocks = blocks.repeat(32, axis=1).repeat(32, axis=2)[:, :height, :width]
    return (blocks + rng.uniform(-0.5, 0.5, blocks.shape)).astype(np.float32)


def calibrated(keras, rng, model, batch):
    """An image model with its batch norms set, because with their initial statistics the signal dies away."""
    size = model.inputs[0].shape[1:3]
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0  # so that one batch sets them
    model([images(rng, 16, *size)], training=True)
    return model, images(rng, 2 * batch, *size).reshape(2, batch, *size, 3)


def application(keras, rng, architecture, side=224, batch=1, **options):
    inputs = keras.Input((side, side, 3), name="inputs")
    make = getattr(keras.applications, architecture)
    return calibrated(keras, rng, make(weights=None, classifier_activation=None, input_tensor=inputs, **options), batch)


def encoder(keras, rng, depth=4, width=256, heads=4, hidden=1024, tokens=128, classes=10, batch=1):
    layers = keras.layers
    x = inputs = keras.Input((tokens, width), name="inputs")
    for _ in range(depth):
        h = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(heads, width // heads)(h, h)
        h = layers.LayerNormalization()(x)
        x = x + layers.Dense(width)(layers.Dense(hidden, activation="gelu")(h))
    logits = layers.Dense(classes)(layers.GlobalAveragePooling1D()(x))
    return keras.Model(inputs, logits), rng.standard_normal((2, batch, tokens, width), np.float32)


def gru(keras, rng, depth=2, features=64, width=128, steps=100, classes=10):
    x = inputs = keras.Input((steps, features), name="inputs")
    for layer in range(depth):
        x = keras.layers.GRU(width, return_sequences=layer < depth - 1)(x)
    logits = keras.layers.Dense(classes)(x)
    return keras.Model(inputs, logits), rng.standard_normal((2, 1, steps, features), np.float32)
