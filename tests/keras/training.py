"""Seeded Keras runs. `training.py LIBRARY CASE...` prints each one's losses, some weights and predictions, as JSON."""

import json
import sys

import numpy as np

if sys.argv[1] == "thalweg":
    import thalweg

    thalweg.install()

import keras
import tensorflow as tf
from keras import layers, optimizers

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
_random = np.random.default_rng(0)
IMAGES = _random.normal(size=(20, 6, 6, 2)).astype("float32")
ROWS = IMAGES[:, 0, :, 0]
TOKENS = _random.integers(0, 9, (20, 4))
LABELS = _random.integers(0, 3, 20)


def classifier(inputs, *hidden, optimizer="adam", **options):
    model = keras.Sequential([inputs, *hidden, layers.Dense(3)])
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options)
    return model


def perceptron(**options):
    return classifier(keras.Input([6]), layers.Dense(5, "relu"), layers.Dropout(0.3), **options)


def trained(model, x, y=LABELS, **options):
    """Arrays come in shuffled batches, the last of which is short."""
    options |= {"shuffle": False} if y is None else {"batch_size": 8}
    history = model.fit(x, y, epochs=2, verbose=0, **options).history
    return {"history": history, "weights": [w.ravel()[:2].tolist() for w in model.get_weights()]}


def arrays():
    model = perceptron(metrics=["accuracy"])
    result = trained(model, ROWS, sample_weight=np.linspace(0, 2, 20), validation_split=0.2)
    return result | {"predictions": model.predict(ROWS, batch_size=8, verbose=0)[-1].tolist()}


def dataset_in_several_steps_a_call():
    batches = tf.data.Dataset.from_tensor_slices((ROWS, LABELS)).shuffle(10).batch(4)
    return trained(perceptron(steps_per_execution=2), batches, None, class_weight={0: 1.0, 1: 2.0, 2: 0.5})


def generator_run_eagerly():
    batches = ((ROWS[i : i + 4], LABELS[i : i + 4]) for i in range(12))
    return trained(perceptron(run_eagerly=True), batches, None, steps_per_epoch=3)


def convolution():
    hidden = layers.Conv2D(3, 3, use_bias=False), layers.BatchNormalization(), layers.MaxPool2D(), layers.Flatten()
    return trained(classifier(keras.Input([6, 6, 2]), *hidden, optimizer="sgd"), IMAGES)


def recurrence_with_sparse_gradients():
    hidden = layers.Embedding(9, 3, mask_zero=True), layers.LSTM(3, dropout=0.2)
    return trained(classifier(keras.Input([4], dtype="int32"), *hidden, optimizer="rmsprop"), TOKENS)


def sparse_inputs():
    return trained(classifier(keras.Input([6], sparse=True)), tf.sparse.from_dense(np.maximum(ROWS, 0)))


def strategy_and_optimiser_options():
    strategy = tf.distribute.OneDeviceStrategy("/cpu:0")
    with strategy.scope():
        inner = optimizers.AdamW(0.01, use_ema=True, ema_overwrite_frequency=2, gradient_accumulation_steps=2)
        model = perceptron(optimizer=optimizers.LossScaleOptimizer(inner, dynamic_growth_steps=3))
    batches = tf.data.Dataset.from_tensor_slices((ROWS, LABELS)).batch(5)
    return trained(model, strategy.experimental_distribute_dataset(batches), None)


def _mirrored(strategy, build, x):
    """Batches of 8, 8 and 4 rows, all of which two replicas share evenly."""
    with strategy.scope():
        model = build()
    result = trained(model, x, shuffle=False)
    scores = model.evaluate(x, LABELS, batch_size=8, verbose=0)
    return result | {"scores": scores, "predictions": model.predict(x[:17], batch_size=8, verbose=0)[:, 0].tolist()}


def _normalised():
    hidden = layers.Dense(5, use_bias=False, kernel_regularizer="l2"), layers.BatchNormalization(synchronized=True)
    optimizer = optimizers.AdamW(optimizers.schedules.ExponentialDecay(0.05, 2, 0.5), use_ema=True)
    return classifier(keras.Input([6]), *hidden, optimizer=optimizer, metrics=["accuracy"])


def _embedding():
    hidden = layers.Embedding(9, 3), layers.Flatten()
    return classifier(keras.Input([4], dtype="int32"), *hidden, optimizer="sgd")


def one_replica(devices=("CPU:0",)):
    strategy = tf.distribute.MirroredStrategy(devices)
    return [_mirrored(strategy, _normalised, ROWS), _mirrored(strategy, _embedding, TOKENS)]


def two_replicas():
    return one_replica(("CPU:0", "CPU:1"))


def _run(name):
    keras.utils.set_random_seed(1)
    return globals()[name]()


print(json.dumps({name: _run(name) for name in sys.argv[2:]}))
