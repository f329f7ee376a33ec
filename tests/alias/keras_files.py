"""A Keras program for either library. `read=FOLDER` checks the files that `write=FOLDER` has made."""

import copy
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

RANDOM = np.random.default_rng(0)
TARGETS = np.ones((4, 2), "float32")


def cnn():
    stack = [
        layers.Conv2D(3, 3),
        layers.BatchNormalization(),
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dropout(0.2),
    ]
    return keras.Sequential([keras.Input((6, 6, 1)), *stack, layers.Dense(2)])


def lstm():
    return keras.Sequential(
        [keras.Input((None,), dtype="int32"), layers.Embedding(9, 4, mask_zero=True), layers.LSTM(2)]
    )


def attention():
    x = keras.Input((None, 4))
    mixed = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    return keras.Model(x, layers.Dense(2)(layers.GlobalAveragePooling1D()(mixed)))


def text():
    words = layers.TextVectorization(output_sequence_length=4)
    words.adapt(["a b c", "b c d", "c"])
    return keras.Sequential(
        [keras.Input((), dtype="string"), words, layers.Embedding(9, 2), layers.GlobalAveragePooling1D()]
    )


INPUTS = {
    cnn: RANDOM.normal(size=(4, 6, 6, 1)).astype("float32"),
    lstm: np.array([[1, 2, 3], [4, 5, 0], [6, 0, 0], [8, 7, 1]], "int32"),
    attention: RANDOM.normal(size=(4, 5, 4)).astype("float32"),
    text: np.array(["a b", "C z!", "d c b a a", ""]),
}


def compiled(make, seed):
    keras.utils.set_random_seed(seed)
    model = make()
    model.compile("adam", "mse", jit_compile=False, run_eagerly=True)
    return model


def write(make, x, folder):
    folder.mkdir(parents=True)
    model = compiled(make, 1)
    model.train_on_batch(tf.constant(x), TARGETS)
    np.savez(folder / "answers", *model.optimizer.variables, x=x, y=model(tf.constant(x)))
    model.save(folder / "model.keras")
    model.save_weights(folder / "model.weights.h5")
    tf.train.Checkpoint(model).write(folder / "checkpoint")
    if make is cnn:
        model.save(folder / "model.h5")
        tf.saved_model.save(model, folder / "saved")
    model.export(folder / "export", verbose=False)


def read(make, x, folder):
    answers = np.load(folder / "answers.npz")
    weighted, restored = compiled(make, 2), compiled(make, 3)
    weighted.optimizer.build(weighted.trainable_variables)
    weighted.load_weights(folder / "model.weights.h5")
    status = tf.train.Checkpoint(restored).read(str(folder / "checkpoint"))
    restored.optimizer.build(restored.trainable_variables)  # its slots are restored as they appear
    status.assert_consumed()
    trained = [weighted, restored, keras.saving.load_model(folder / "model.keras")]
    for model in trained:
        for index, variable in enumerate(model.optimizer.variables):
            np.testing.assert_array_equal(variable.numpy(), answers[f"arr_{index}"])
    others = [layers.TFSMLayer(folder / "export")]
    if make is cnn:
        others += keras.saving.load_model(folder / "model.h5", compile=False), copy.deepcopy(restored)
    for model in trained + others:
        np.testing.assert_allclose(model(tf.constant(x)), answers["y"], rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    for action, folder in (argument.split("=", 1) for argument in sys.argv[1:]):
        for make, x in INPUTS.items():
            {"read": read, "write": write}[action](make, x, Path(folder, make.__name__))
