"""A program that converts small Keras models, and writes each file with inputs and Keras's answers beside it."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def mobilenet():
    whole = keras.applications.MobileNetV2((32, 32, 3), 0.35, weights=None, include_top=False)
    last = whole.get_layer("block_4_add").output
    model = keras.Model(whole.input, layers.Dense(10)(layers.GlobalAveragePooling2D()(last)))
    for layer in model.layers:
        layer.momentum = 0.0
    model(keras.random.uniform((8, 32, 32, 3), -1, 1), training=True)  # without statistics, the signal would fade
    return model


def lstm():
    recurrent = layers.Bidirectional(layers.LSTM(16, return_sequences=True))
    return keras.Sequential(
        [keras.Input((6,), dtype="int32"), layers.Embedding(50, 32), recurrent, layers.GRU(8), layers.Dense(3)]
    )


def transformer():
    tokens = keras.Input((6,), dtype="int32")
    x = layers.Embedding(50, 32)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True))
    x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, "gelu")(x)))
    return keras.Model(tokens, layers.Dense(5, "softmax")(layers.Dropout(0.5)(x)))


def main():
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    for build in (mobilenet, lstm, transformer):
        model, name = build(), build.__name__
        for weight in model.weights:
            if weight.ndim == 1:  # biases and scales start out as if they weren't there
                weight.assign(weight * random.uniform(0.8, 1.2, weight.shape) + 0.05)
        shape = (8, *model.input_shape[1:])
        x = (
            random.uniform(-1, 1, shape).astype("float32")
            if build is mobilenet
            else random.integers(0, 50, shape, "i4")
        )
        np.savez(name, x=x, y=model(x))
        model.export(f"{name}.float.tflite", format="litert", verbose=False)
        for mode in ("float16", "dynamic", "int8"):
            converter = tf.lite.TFLiteConverter.from_keras_model(model)
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.target_spec.supported_types = [tf.float16] if mode == "float16" else []
            converter.representative_dataset = (lambda x=x: [[x]]) if mode == "int8" else None
            with open(f"{name}.{mode}.tflite", "wb") as file:
                file.write(converter.convert())


if __name__ == "__main__":
    main()
