"""Small models for the commands' tests."""

import numpy as np

import thalweg as tf
from thalweg._engine.formats import tflite

WEIGHTS = np.arange(6, dtype=np.float32).reshape(3, 2)


def save(folder, function, *kept, **specs):
    module = tf.Module()
    module.kept = list(kept)
    tf.saved_model.save(module, str(folder), tf.function(function, autograph=False).get_concrete_function(**specs))
    return folder


def freeze(path, function, **specs):
    """Writes a GraphDef whose output is called y."""
    with tf.Graph().as_default() as graph:
        tf.identity(function(*(tf.compat.v1.placeholder(x.dtype, x.shape, name) for name, x in specs.items())), "y")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def one_operator(path, code, type="FLOAT32", shape=(1, 2), **fields):
    tensors = [tflite.Tensor(name, type, shape, **fields) for name in "xy"]
    path.write_bytes(
        tflite.write(tflite.Model([tflite.Subgraph(tensors, [0], [1], [tflite.Operator(code, [0], [1])])]))
    )
    return path
