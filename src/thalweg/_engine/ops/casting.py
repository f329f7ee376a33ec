"""Ops that change a tensor's dtype."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INEXACT, NUMBERS, DType, as_dtype
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, map_values
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.primitives import Value


@raw_op("Cast(x: SrcT) -> y: DstT", batching="leading axes")
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    source = as_dtype(x.dtype)
    if source is DstT:
        return x
    if source.kind in "SO" or DstT.kind in "SO":
        raise Unsupported(f"only numbers and booleans can be cast, so {source.name} can't become {DstT.name}")
    if Truncate and source in INEXACT and DstT in INEXACT:
        raise Unsupported("Truncate=True is not supported between floating-point types")
    if source.is_complex and not DstT.is_complex:
        x = p.cast(x, source.real_dtype.numpy)
    return p.cast(x, DstT.numpy)


@cast.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> Gradient:
    return map_values(grads[0], lambda grad: raw.Cast(grad, DstT=op.inputs[0].dtype))


@raw_op("Bitcast(input: T) -> output: type", T=NUMBERS, type=NUMBERS, differentiable=False, batching="leading axes")
def bitcast(input: Value, *, type: DType) -> Value:
    old, new = input.dtype.itemsize, type.size
    if old == new:
        return p.bitcast(input, type.numpy)
    narrow, wide = sorted((old, new))
    if wide > 8:
        raise Unsupported("complex128 can't be bitcast to or from another dtype")
    if new > old and (not input.ndim or input.shape[-1] != new // old):
        raise BadOperand(f"the last axis must have size {new // old} to become {type.name}")
    # The pieces of a wide element lie along a last axis, least significant first.
    bits, shifts = p.bitcast(input, f"u{old}"), p.constant(np.arange(0, 8 * wide, 8 * narrow), f"u{wide}")
    if new > old:
        return p.bitcast(p.reduce_sum(p.cast(bits, shifts.dtype) << shifts, -1), type.numpy)
    return p.bitcast(p.cast(p.expand_dims(bits, -1) >> shifts, f"u{new}"), type.numpy)
