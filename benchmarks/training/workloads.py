"""The models, each written once over a few layers (`ops`) that every framework supplies in its own best way."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

LEARNING_RATE, BETA_1, BETA_2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-7
NORM_EPSILON = 1e-5
TABLE_RATE = 10.0  # large enough for a missed update to show in the checked losses


class Workload(NamedTuple):
    layers: dict[str, tuple[np.ndarray, np.ndarray]]  # each layer's initial weight and bias
    inputs: np.ndarray
    targets: np.ndarray
    loss: Callable  # (ops, layers, inputs, targets) -> scalar
    # Embeddings. The inputs are then ids, `loss` gets their rows, and only those rows change, by gradient descent.
    table: np.ndarray | None = None


def tiny(batch=256, sizes=(2, 64, 64, 1)):
    rng = np.random.default_rng(0)
    inputs = normal(rng, batch, sizes[0])
    targets = np.sin(inputs @ normal(rng, sizes[0], sizes[-1]))

    def loss(ops, layers, x, y):
        return ops.mean_squared_error(_perceptron(ops, layers, x, ops.tanh), y)

    return Workload(_dense_stack(rng, sizes), inputs, targets, loss)


def mlp(batch=128, sizes=(784, 512, 256, 10)):
    rng = np.random.default_rng(0)

    def loss(ops, layers, x, y):
        return ops.cross_entropy(_perceptron(ops, layers, x, ops.relu), y)

    return Workload(_dense_stack(rng, sizes), normal(rng, batch, sizes[0]), labels(rng, batch, sizes[-1]), loss)


def cnn(batch=128, side=28, channels=(1, 32, 64), kernel=3, classes=10):
    rng = np.random.default_rng(0)
    layers = {f"conv{i}": linear(rng, kernel, kernel, *pair) for i, pair in enumerate(pairwise(channels))}
    depth = len(layers)
    features = (side >> depth) ** 2 * channels[-1]
    layers["head"] = linear(rng, features, classes)

    def loss(ops, layers, x, y):
        for i in range(depth):
            x = ops.max_pool(ops.relu(ops.conv(x, *layers[f"conv{i}"])))
        return ops.cross_entropy(ops.dense(ops.reshape(x, (-1, features)), *layers["head"]), y)

    return Workload(layers, normal(rng, batch, side, side, channels[0]), labels(rng, batch, classes), loss)


def lstm(batch=32, steps=50, features=64, hidden=128, classes=10):
    rng = np.random.default_rng(0)
    layers = {"input": linear(rng, features, 4 * hidden), "state": linear(rng, hidden, 4 * hidden)}
    layers["head"] = linear(rng, hidden, classes)

    def loss(ops, layers, x, y):
        return ops.cross_entropy(ops.dense(ops.lstm(x, layers["input"], layers["state"]), *layers["head"]), y)

    return Workload(layers, normal(rng, steps, batch, features), labels(rng, batch, classes), loss)


def transformer(batch=16, tokens=64, width=128, heads=4, hidden=512, depth=2, classes=10):
    rng = np.random.default_rng(0)
    layers = {"head": linear(rng, width, classes)}
    for i in range(depth):
        for name in ("attention_norm", "feed_norm"):
            layers[f"{name}{i}"] = np.ones(width, np.float32), np.zeros(width, np.float32)
        for name in ("query", "key", "value", "mix"):
            layers[f"{name}{i}"] = linear(rng, width, width)
        layers[f"expand{i}"] = linear(rng, width, hidden)
        layers[f"project{i}"] = linear(rng, hidden, width)
    rows, by_head = (batch * tokens, width), (batch, tokens, heads, width // heads)

    def loss(ops, layers, x, y):
        x = ops.reshape(x, rows)
        for i in range(depth):
            h = ops.layer_norm(x, *layers[f"attention_norm{i}"])
            q, k, v = (ops.reshape(ops.dense(h, *layers[f"{name}{i}"]), by_head) for name in ("query", "key", "value"))
            x = x + ops.dense(ops.reshape(ops.attention(q, k, v), rows), *layers[f"mix{i}"])
            h = ops.layer_norm(x, *layers[f"feed_norm{i}"])
            x = x + ops.dense(ops.gelu(ops.dense(h, *layers[f"expand{i}"])), *layers[f"project{i}"])
        pooled = ops.mean(ops.reshape(x, (batch, tokens, width)), 1)
        return ops.cross_entropy(ops.dense(pooled, *layers["head"]), y)

    return Workload(layers, normal(rng, batch, tokens, width), labels(rng, batch, classes), loss)


BUILDERS = {"tiny": tiny, "mlp": mlp, "cnn": cnn, "lstm": lstm, "transformer": transformer}


def _perceptron(ops, layers, x, activation):
    for i in range(len(layers)):
        x = ops.dense(activation(x) if i else x, *layers[f"dense{i}"])
    return x


def _dense_stack(rng, sizes):
    return {f"dense{i}": linear(rng, *pair) for i, pair in enumerate(pairwise(sizes))}


def linear(rng, *shape):
    return normal(rng, *shape) / math.sqrt(math.prod(shape[:-1])), np.zeros(shape[-1], np.float32)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def labels(rng, batch, classes):
    return rng.integers(classes, size=batch, dtype=np.int32)
