"""The raw ops by name. They are defined in a later layer, which is imported on first need."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

from thalweg._engine.base import errors

INDEX_FILE = os.path.join(os.path.dirname(__file__), "op_index.txt")  # scripts/index_ops.py writes it
OPS: dict[str, Any] = {}  # those that are defined so far
USER_OPS: set[str] = set()  # the names of those that users have added
GRADIENTS: dict[str, Any] = {}  # those that users have registered


def load() -> None:
    """Defines all raw ops."""
    importlib.import_module("thalweg._engine.ops.everything")
    importlib.import_module("thalweg._engine.functional.everything")
    importlib.import_module("thalweg._engine.pipelines.everything")


def load_operators() -> None:
    """Gives tensors their Python operators."""
    importlib.import_module("thalweg._engine.ops.operators")


@functools.cache
def load_sparse_handlers() -> None:
    """Makes the ordinary functions take SparseTensors. Programs that have none don't pay for that."""
    importlib.import_module("thalweg.sparse._dispatch")


@functools.cache
def homes() -> dict[str, str]:
    """The module that defines each of our ops. A program imports only the families that it uses."""
    with open(INDEX_FILE, encoding="ascii") as index:
        return {name: module for module, *names in map(str.split, index) for name in names}


@functools.cache
def _imported(module: str) -> Any:
    return importlib.import_module(f"thalweg._engine.{module}")


def find(name: str) -> Any:
    """The `RawOp` that TensorFlow calls by this name, or None."""
    if name in homes():
        _imported(homes()[name])
    return OPS.get(name)


def graph_variable_class() -> Any:
    """The class of the variables that are declared in a Graph."""
    return importlib.import_module("thalweg._engine.functional.graph_variable").GraphVariable


def op(name: str) -> Any:
    """The `RawOp` that TensorFlow calls by this name."""
    if find(name) is None:
        load()  # an op that is being written is not in the index yet
        if name not in OPS:
            raise errors.UnimplementedError(None, None, f"Thalweg doesn't have the op {name}.")
    return OPS[name]


def gradient(name: str) -> Any:
    """The gradient function of the op with this name, or else the one that a user registers under it, now or later."""
    if find(name) and name not in GRADIENTS and OPS[name].gradient_function is not None:
        return OPS[name].gradient_function

    def registered(op: Any, *grads: Any) -> Any:
        if name in GRADIENTS:
            return GRADIENTS[name](op, *grads)
        if name in OPS and not OPS[name].differentiable:
            return ()
        raise LookupError(f"No gradient is registered as {name!r}. Define one with tf.RegisterGradient.")

    return registered


def interchange() -> Any:
    """The module that turns graphs into protobuf messages and back."""
    return importlib.import_module("thalweg._engine.functional.interchange")


def saved_specs() -> tuple[Any, Any]:
    """The functions that turn a spec into a TypeSpecProto, and back. They know the public spec classes."""
    writing, reading = (importlib.import_module(f"thalweg.saved_model.{name}") for name in ("_encoding", "_structures"))
    return writing.encode_type_spec, reading.decode_type_spec


def coordinates() -> Any:
    """The module of the ops that name elements by their coordinates."""
    return importlib.import_module("thalweg._engine.ops.coordinates")


def jacobians() -> Any:
    """The module behind a tape's Jacobians, which need tracing and loops."""
    return importlib.import_module("thalweg._engine.functional.vectorise.jacobians")


def autograph() -> Any:
    """The module whose `convert` rewrites a Python function's control flow for tracing."""
    return importlib.import_module("thalweg._engine.functional.autograph.conversion")
