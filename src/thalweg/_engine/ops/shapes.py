"""Ops that ask for a shape, or give elements a new one."""

import math

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import given_by_input, no_work, of_rank
from thalweg._engine.primitives import Value


def shape_of(x: Tensor) -> Tensor:
    """For gradients: the shape as an int32 vector. It doesn't keep `x` alive if the shape is static."""
    if x.shape.is_fully_defined():
        return raw.Const(value=np.array(x.shape.as_list(), np.int32), dtype=dtypes.int32)
    return raw.Shape(x)


@raw_op("Shape(input: T) -> output: out_type", out_type=INDICES, shape=of_rank(1), work=no_work)
def shape(input: Value, *, out_type: DType = dtypes.int32) -> Value:
    return p.from_sizes(input.shape, out_type.numpy)


@raw_op("Reshape(tensor: T, shape: Tshape) -> output: T", Tshape=INDICES, shape=given_by_input(1), work=no_work)
def reshape(tensor: Value, shape: Value) -> Value:
    if shape.ndim > 1:
        raise BadOperand(f"the shape must be a vector, but has rank {shape.ndim}")
    target = p.to_sizes(shape) if shape.ndim else [p.to_sizes(shape)]
    free = [axis for axis, size in enumerate(target) if type(size) is int and size == -1]
    if len(free) > 1:
        raise BadOperand(f"only one size of the shape {target} may be -1")
    if free:
        others = p.checked_shape(target[: free[0]] + target[free[0] + 1 :])
        rest = math.prod(others)
        if rest == 0:  # any size would do, so the axes that aren't empty decide
            target[free[0]] = _nonzero_product(tensor.shape) // _nonzero_product(others)
        elif sizes.is_known((tensor.size, rest)) and tensor.size % rest != 0:
            raise BadOperand(f"the {tensor.size} elements of shape {list(tensor.shape)} don't fit shape {target}")
        else:
            target[free[0]] = tensor.size // rest
    return p.reshape(tensor, p.checked_shape(target))


def _nonzero_product(shape: sizes.Shape) -> sizes.Size:
    return math.prod(1 if size == 0 else size for size in shape)


@reshape.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.Reshape(grad, shape_of(op.inputs[0]))
