"""Asking for shapes, and rearranging axes."""

from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors, sizes
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.bound_op import to_sizes, to_static_shape
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The sizes of the axes, as a vector. Unlike `tensor.shape`, it is complete inside a `tf.function`."""
    return raw.Shape(input, out_type=out_type, name=name)


def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements, as a scalar."""
    return raw.Size(input, out_type=out_type, name=name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes, as a scalar."""
    return raw.Rank(input, name=name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, and is then worked out."""
    return raw.Reshape(tensor, shape, name=name)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Inserts an axis of size 1, which has position `axis` in the result."""
    return raw.ExpandDims(input, axis, name=name)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Removes the given axes, which must have size 1; by default, all such axes."""
    return raw.Squeeze(input, squeeze_dims=None if axis is None else np.ravel(axis).tolist(), name=name)


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = "transpose") -> Tensor:
    """Makes axis `perm[i]` the result's axis `i`. By default it reverses the order of the axes."""
    a = convert_to_tensor(a)
    if perm is None:
        perm = raw.Range(raw.Rank(a) - 1, -1, -1) if a.ndim is None else list(range(a.ndim))[::-1]
    return (raw.ConjugateTranspose if conjugate and a.dtype.is_complex else raw.Transpose)(a, perm, name=name)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats along new leading axes and axes of size 1, without copying."""
    return raw.BroadcastTo(input, shape, name=name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same value with more of its shape known. Unlike `set_shape`, it checks the shape when the graph runs."""
    return raw.EnsureShape(x, shape=as_shape(shape), name=name)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each tensor in a list."""
    return raw.ShapeN(input, out_type=out_type, name=name)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape that two shapes broadcast to, all as vectors."""
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The TensorShape that two TensorShapes broadcast to."""
    x, y = to_sizes(as_shape(shape_x)), to_sizes(as_shape(shape_y))
    try:
        return TensorShape(None) if x is None or y is None else to_static_shape(sizes.broadcast(x, y))
    except errors.BadOperand as fault:
        raise ValueError(f"The {fault}.") from None
