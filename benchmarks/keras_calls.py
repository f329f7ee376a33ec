"""Keras itself, unchanged, on its TensorFlow backend: `fit` and `predict`, from seeded weights."""

import gc

import numpy as np

from benchmarks import answers, frameworks, measure, models
from benchmarks.training import CHECKED_STEPS

BATCH, CLASSES = 32, 10
PREDICTIONS = 10_000


def _mlp(keras):
    return keras.Sequential([keras.Input((784,)), keras.layers.Dense(256, "relu"), keras.layers.Dense(CLASSES)])


def _cnn(keras):
    layers, stack = keras.layers, [keras.Input((28, 28, 1))]
    for width in (32, 64):
        stack += [layers.Conv2D(width, 3, padding="same"), layers.BatchNormalization(), layers.ReLU()]
        stack.append(layers.MaxPooling2D())
    return keras.Sequential([*stack, layers.Flatten(), layers.Dense(CLASSES)])


def _lstm(keras):
    return keras.Sequential([keras.Input((50, 64)), keras.layers.LSTM(128), keras.layers.Dense(CLASSES)])


def _transformer(keras):
    return models.encoder(keras, np.random.default_rng(0), depth=2, width=128, hidden=512, tokens=64)[0]


# name: (the model, its steps in an epoch)
FITS = {
    "fit, MLP, 625 steps of 32": (_mlp, 625),
    "fit, CNN with batch norm, 50 steps of 32": (_cnn, 50),
    "fit, LSTM, 50 steps of 32": (_lstm, 50),
    "fit, Transformer, 25 steps of 32": (_transformer, 25),
}


def _compiled(framework, make, count):
    """The model, and `count` samples with labels that it can learn."""
    if framework == frameworks.THALWEG:
        frameworks.load(framework).install()
    import keras

    keras.utils.set_random_seed(0)
    model = make(keras)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, jit_compile=framework == frameworks.TF_XLA or "auto")
    if framework == frameworks.TF_XLA and not model.jit_compile:
        raise ValueError("Keras declines to use XLA for this model")
    rng, shape = np.random.default_rng(0), model.inputs[0].shape[1:]
    labels = rng.integers(CLASSES, size=count, dtype=np.int32)
    hints = 0.02 * rng.standard_normal((CLASSES, *shape), np.float32)
    return model, hints[labels] + rng.standard_normal((count, *shape), np.float32), labels


def fit(framework, name):
    """Times an epoch. The answer is the losses of a few single steps, and then of a whole epoch."""
    make, steps = FITS[name]
    model, x, y = _compiled(framework, make, steps * BATCH)

    def losses(**options):
        return model.fit(x, y, BATCH, verbose=0, **options).history["loss"]

    return {
        "answer": losses(epochs=CHECKED_STEPS, steps_per_epoch=1) + losses(),
        "seconds": measure.median_seconds(losses, at_least=5),
    }


def predict(framework, _):
    model, x, _ = _compiled(framework, _mlp, 1)

    def call():
        return model.predict(x, verbose=0)

    return {"answer": answers.digest(call()), "seconds": measure.median_seconds(call)}


def growth(framework, _):
    """How much more memory is resident after many calls than after the first few hundred."""
    model, x, _ = _compiled(framework, _mlp, 1)
    resident = []
    for calls in (500, PREDICTIONS):
        for _ in range(calls):
            logits = model.predict(x, verbose=0)
        gc.collect()
        resident.append(measure.megabytes("VmRSS"))
    w1, b1, w2, b2 = model.get_weights()
    return {
        "correct": answers.agree(logits, np.maximum(x @ w1 + b1, 0) @ w2 + b2),
        "megabytes": None if None in resident else resident[1] - resident[0],
    }
