"""The untuned training steps: builders like those in `benchmarks/training/workloads.py`."""

from functools import partial

import numpy as np

from benchmarks.training import workloads
from benchmarks.training.workloads import Workload, labels, linear, normal


def small():
    layers, inputs, targets, loss, _ = workloads.tiny(batch=200, sizes=(3, 50, 50, 50, 2))
    layers = {name: tuple(array.astype(np.float64) for array in arrays) for name, arrays in layers.items()}
    return Workload(layers, inputs.astype(np.float64), targets.astype(np.float64), loss)


def residual_cnn(batch=20, size=(44, 36), narrow=24, wide=56, classes=17):
    rng = np.random.default_rng(0)
    layers = {
        "stem": linear(rng, 5, 5, 3, narrow),
        "residual": linear(rng, 3, 3, narrow, narrow),
        "widen": linear(rng, 3, 3, narrow, wide),
        "mix": linear(rng, 1, 1, wide, 2 * wide),
        "head": linear(rng, 2 * wide, classes),
    }

    def loss(ops, layers, x, y):
        x = ops.max_pool(ops.relu(ops.conv(x, *layers["stem"])))
        x = ops.relu(x + ops.conv(x, *layers["residual"]))
        x = ops.max_pool(ops.relu(ops.conv(x, *layers["widen"])))
        x = ops.mean(ops.relu(ops.conv(x, *layers["mix"])), (1, 2))
        return ops.cross_entropy(ops.dense(x, *layers["head"]), y)

    return Workload(layers, normal(rng, batch, *size, 3), labels(rng, batch, classes), loss)


def embeddings(batch=384, fields=13, vocabulary=200_003, width=36, hidden=90, classes=5):
    rng = np.random.default_rng(0)
    head = workloads.mlp(batch, (fields * width, hidden, classes))
    # As in real data, a few ids are common, so a batch updates some rows many times.
    ids = (vocabulary * rng.random((batch, fields)) ** 4).astype(np.int32)

    def loss(ops, layers, rows, y):
        return head.loss(ops, layers, ops.reshape(rows, (batch, fields * width)), y)

    return Workload(head.layers, ids, head.targets, loss, table=normal(rng, vocabulary, width))


BUILDERS = {
    "small_float64": small,
    "deep_mlp": partial(workloads.mlp, batch=512, sizes=(321, 600, 250, 100, 47)),
    "residual_cnn": residual_cnn,
    "recurrent": partial(workloads.lstm, batch=11, steps=80, features=40, hidden=200, classes=6),
    "attention": partial(workloads.transformer, batch=3, tokens=150, width=168, heads=7, hidden=600, depth=3),
    "embeddings": embeddings,
}
