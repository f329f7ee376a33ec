"""Keras programs that every worker of a job runs: `python -m tests.distribute.keras_programs NAME ARGUMENTS`."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import thalweg as tf
from tests.distribute.worker_programs import BATCH, RANK, examples, strategy as workers

tf.install()
import keras  # noqa: E402  (it needs the alias)
from keras import layers  # noqa: E402

EACH = keras.losses.sparse_categorical_crossentropy


class Penalty(layers.Layer):
    def call(self, x):
        self.add_loss(0.1 * keras.ops.mean(x**2))
        return x


def classifier(*hidden, loss=EACH, **options):
    model = keras.Sequential([keras.Input([5]), *hidden, layers.Dense(3, "softmax")])
    model.compile(keras.optimizers.SGD(0.05, 0.5), loss, metrics=["sparse_categorical_accuracy"], **options)
    return model


def normalised():
    return classifier(layers.Dense(8, "tanh", use_bias=False), layers.BatchNormalization(synchronized=True))


def regularised():
    return classifier(layers.Dense(8, "tanh", kernel_regularizer="l2", activity_regularizer="l2"), Penalty())


def summed():
    return classifier(loss=keras.losses.SparseCategoricalCrossentropy(reduction="sum"))


def weighted():
    return classifier(loss=keras.losses.SparseCategoricalCrossentropy(reduction="mean_with_sample_weight"))


def averaged_globally():
    def loss(*pair):
        each = EACH(*pair)  # Keras first calls it outside the replicas, for the shapes
        return tf.reduce_sum(each) if tf.distribute.in_cross_replica_context() else tf.nn.compute_average_loss(each)

    return classifier(loss=loss)


def masked():
    """A loss for each of five tokens, of which those that are 0 don't count."""
    return classifier(layers.Embedding(4, 3, mask_zero=True))


def eager():
    return classifier(layers.Dense(8, "tanh"), run_eagerly=True)


def fit(folder, replicas=1):
    """Batches of 15 rows, and a last of one. With `replicas`, they are those of a MirroredStrategy."""
    devices = [f"CPU:{number}" for number in range(int(replicas))]
    strategy = tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else workers
    (x, y), results = examples(46), []
    tokens, weights = np.abs(2 * x).astype(int) % 3, np.linspace(0.1, 2, len(x))
    for build, inputs, labels, sample_weight in (
        *((build, x, y, None) for build in (normalised, regularised, summed, averaged_globally, eager)),
        (weighted, x, y, weights),
        (masked, tokens, tokens, None),
        (masked, tokens, tokens, np.abs(x)),
    ):
        keras.utils.set_random_seed(RANK)  # only the chief's values count
        with strategy.scope():
            model = build()
        history = model.fit(inputs, labels, 15, epochs=2, verbose=0, sample_weight=sample_weight).history
        results += model.get_weights()
        if build in (normalised, regularised):
            results += [history["loss"], model.evaluate(x, y, 15, 0), model.predict(x, 15, 0)]
    with strategy.scope():
        model = classifier(layers.Dense(8), layers.BatchNormalization())
    assert np.isfinite(model.fit(x, y, 15, verbose=0).history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    np.save(Path(folder, f"{RANK}.npy"), np.concatenate([np.ravel(result) for result in results]))


def resumed(folder, fatal_epoch=None):
    """Four epochs, with Keras's files written in the ways that the manual gives."""

    def end_epoch(epoch, logs):
        print(f"epoch {epoch}")
        if str(epoch) == fatal_epoch and RANK == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    keras.utils.set_random_seed(0)
    with workers.scope():
        model = normalised()
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=end_epoch),
        keras.callbacks.BackupAndRestore(f"file://{folder}/backup", delete_checkpoint=False),
    ]
    if RANK == 0:
        callbacks.append(keras.callbacks.ModelCheckpoint(f"{folder}/model.keras"))
    x, y = examples(32)
    model.fit(x, y, BATCH, epochs=4, verbose=0, shuffle=False, callbacks=callbacks)
    model.export(f"{folder}/export", verbose=False)
    expected = model.predict(x, BATCH, 0)
    assert_allclose(tf.saved_model.load(f"{folder}/export").serve(x), expected, 1e-4)
    assert_allclose(keras.models.load_model(f"{folder}/model.keras")(x), expected, 1e-4)
    np.save(Path(folder, f"{RANK}.npy"), expected)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
