"""What a Session may be fed: which tensors, and which values for them."""

from __future__ import annotations

import copy
import reprlib
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.core.conversion import to_array
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Operand, SymbolicTensor


def check_feedable(tensor: SymbolicTensor) -> None:
    """Refuses a tensor whose value was known while the graph was built, if the graph took any shape from that."""
    if tensor.dtype is dtypes.resource:
        raise ValueError(f"{tensor.name} can't be fed: it is a variable's handle. Assign to the variable instead.")
    if not tensor.graph.is_feedable(tensor):
        raise ValueError(f"{tensor.name} can't be fed: prevent_feeding was called for it.")
    if (user := _relying_on(tensor)) is not None:
        raise ValueError(
            f"{tensor.name} can't be fed: its constant value was built into the graph at {user.name!r}, made at "
            f"{user.origin}. Make it a tf.compat.v1.placeholder or placeholder_with_default."
        )


def _relying_on(tensor: SymbolicTensor) -> Operation | None:
    """An op that would have been built otherwise if the tensor's value had been unknown."""
    derived = {id(tensor)}
    waiting = [] if tensor._known is None else [tensor]
    while waiting:
        x = waiting.pop()
        if x.relied_on:
            return x.op
        for user in x.consumers():
            unknown = [_forgotten(y) if id(y) in derived else y for y in user.inputs]
            inferred = zip(user.outputs, user.bound.infer(user.inputs), user.bound.infer(unknown))
            for output, (shape, _), (shape_without, known_without) in inferred:
                if shape._dims != shape_without._dims:
                    return user
                if output._known is not None and not _same(output._known, known_without) and id(output) not in derived:
                    derived.add(id(output))
                    waiting.append(output)
    return None


def _same(known: Array, other: Array | None) -> bool:
    return other is not None and known.tolist() == other.tolist()


def _forgotten(tensor: SymbolicTensor) -> SymbolicTensor:
    twin = copy.copy(tensor)
    twin._known = None
    return twin


def fed_array(tensor: SymbolicTensor, value: Any) -> Array:
    """A copy of a value, cast to the tensor's dtype as NumPy would, and checked against its shape."""
    dtype = tensor._dtype
    if value is None or isinstance(value, Operand):
        raise TypeError(f"The value fed to {tensor.name} must be a number, string, list or array, not {value!r}.")
    try:
        array = to_array(value, dtype)[0] if dtype is dtypes.string else np.array(value, dtype.numpy, order="C")
    except (TypeError, ValueError, OverflowError) as problem:
        error = ValueError if isinstance(problem, ValueError) else TypeError
        raise error(f"Can't feed {reprlib.repr(value)} to {tensor.name}, of dtype {dtype.name}: {problem}") from None
    return check_fed_shape(tensor, array)


def check_fed_shape(tensor: SymbolicTensor, array: Array) -> Array:
    """The array, if it fits the tensor's shape."""
    shape, dims = array.shape, tensor._shape._dims
    if dims is None or shape == dims:
        return array
    if len(shape) != len(dims) or [size for size, wanted in zip(shape, dims) if wanted not in (None, size)]:
        raise ValueError(f"Can't feed a value of shape {shape} to {tensor.name}, which has shape {tensor.shape}.")
    return array
