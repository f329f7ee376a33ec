"""Builds small TFLite models, and runs them on any interpreter."""

from typing import NamedTuple

import numpy as np

from thalweg._engine.formats import tflite
from thalweg._engine.formats.tflite_schema import SCHEMA
from thalweg._engine.formats.tflite_values import type_of


class Fed(NamedTuple):
    """An operand that is an input of the model. Other operands are constants."""

    value: np.ndarray


class State(NamedTuple):
    """An operand that is a float32 variable tensor."""

    shape: tuple[int, ...]


def as_array(value):
    """Python's numbers become 32 bits wide."""
    array = np.asarray(value)
    narrow = not hasattr(value, "dtype") and array.dtype.kind in "if"
    return array.astype(array.dtype.kind + "4") if narrow else array


class Builder:
    """A subgraph in the making. An operand is `Fed`, `State`, None, a constant, or a tensor of the subgraph."""

    def __init__(self):
        self.subgraph, self.feeds = tflite.Subgraph([], [], [], []), []

    def tensor(self, type, shape=(), **fields):
        self.subgraph.tensors.append(tflite.Tensor(f"t{len(self.subgraph.tensors)}", type, tuple(shape), **fields))
        return self.subgraph.tensors[-1]

    def input(self, type, shape=(), **fields):
        self.subgraph.inputs.append(self.index(tensor := self.tensor(type, shape, **fields)))
        return tensor

    def index(self, operand):
        if operand is None:
            return tflite.ABSENT
        if isinstance(operand, Fed):
            self.feeds.append(value := as_array(operand.value))
            operand = self.input(type_of(value.dtype), value.shape)
        elif isinstance(operand, State):
            operand = self.tensor("FLOAT32", operand.shape, is_variable=True)
        elif not isinstance(operand, tflite.Tensor):
            value = as_array(operand)
            operand = self.tensor(type_of(value.dtype), value.shape, data=value)
        return self.subgraph.tensors.index(operand)

    def op(self, code, *operands, out="FLOAT32", shape=(), version=1, custom=b"", **options):
        """Adds an operator, whose outputs have the types in `out`, and returns its one output or a list."""
        inputs, results = list(map(self.index, operands)), [self.tensor(type, shape) for type in out.split()]
        operator = tflite.Operator(code, inputs, list(map(self.index, results)), options, version, custom)
        self.subgraph.operators.append(operator)
        return results[0] if len(results) == 1 else results

    def giving(self, *outputs):
        self.subgraph.outputs = list(map(self.index, outputs))
        return self.subgraph

    def case(self, *outputs, others=()):
        """The file of a model whose first subgraph this is, and its inputs."""
        return tflite.write(tflite.Model([self.giving(*outputs), *others])), self.feeds


def single(code, *operands, **options):
    """The file of a model of one operator, and its inputs."""
    builder = Builder()
    results = builder.op(code, *operands, **options)
    return builder.case(*(results if isinstance(results, list) else [results]))


def sparse_model():
    """The file of a model that gives a block-sparse constant, and that constant."""
    blocks, dense = np.arange(1, 13, dtype=np.float32).reshape(3, 2, 2), np.zeros((4, 6), np.float32)
    dense[:2, :2], dense[:2, 4:], dense[2:, 2:4] = blocks
    root = SCHEMA.read("Model", single("DENSIFY", blocks)[0], b"TFL3")
    columns = {"is_sparse": True, "segments": (1, {"values": [0, 2, 3]}), "indices": (3, {"values": [0, 2, 1]})}
    levels = [{"dense_size": 2}, columns, {"dense_size": 2}, {"dense_size": 2}]
    sparsity = {"traversal_order": [0, 1, 2, 3], "block_map": [0, 1], "dim_metadata": levels}
    root["subgraphs"][0]["tensors"][0] |= {"shape": dense.shape, "sparsity": sparsity}
    return SCHEMA.write("Model", root, b"TFL3"), dense


def run(interpreter, feeds, times=1):
    """The outputs of each of some runs on the same inputs."""
    interpreter.allocate_tensors()
    results = []
    for _ in range(times):
        for details, value in zip(interpreter.get_input_details(), feeds, strict=True):
            interpreter.set_tensor(details["index"], value)
        interpreter.invoke()
        results += [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
    return results


def assert_same(found, expected):
    """Compares two lists of results."""
    for x, y in zip(found, expected, strict=True):
        if y.dtype.kind in "fc":
            np.testing.assert_allclose(x, y, rtol=1e-4, atol=2e-5, strict=True)
        else:
            np.testing.assert_array_equal(x, y, strict=True)
