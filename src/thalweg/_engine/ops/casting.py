"""Ops that change a tensor's dtype."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import NUMBERS, QUANTIZED, TINY_FLOATS, TINY_INTEGERS, DType, as_dtype
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, map_values
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building

_TINY = TINY_FLOATS | TINY_INTEGERS
_PLAIN_BITS = NUMBERS | QUANTIZED


def _truncated(x: Value, target: DType) -> Value:
    """Clears the digits that a narrower float has no room for, so that they are not rounded."""
    if x.dtype.kind == "c":
        return p.make_complex(_truncated(p.real(x), target), _truncated(p.imag(x), target))
    dropped = as_dtype(x.dtype)._range().nmant - target._range().nmant
    if dropped <= 0:
        return x
    return p.select(p.equal(x, x), p.bitcast(p.bitcast(x, f"i{x.dtype.itemsize}") & -(2**dropped), x.dtype), x)


@raw_op("Cast(x: SrcT) -> y: DstT", shape=like_input(0), batching="leading axes")
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    source = as_dtype(x.dtype)
    if source is DstT:
        return x
    if source.kind in "SO" or DstT.kind in "SO":
        p.require_eager()  # as in TensorFlow, a function that is traced but never run may hold such a cast
        raise Unsupported(f"only numbers and booleans can be cast, so {source.name} can't become {DstT.name}")
    if source.is_complex and not DstT.is_complex:
        x = p.real(x)
    if Truncate and source.kind in "fc" and DstT.kind in "fc":
        x = _truncated(x, DstT.real_dtype)
    if source in _TINY:  # ml_dtypes lacks most conversions between its own types
        x = p.cast(x, np.float32 if source.is_floating else np.int8)
    return p.cast(x, DstT.numpy)


@cast.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> Gradient:
    return map_values(grads[0], lambda grad: raw.Cast(grad, DstT=op.inputs[0].dtype))


@raw_op(
    "Bitcast(input: T) -> output: type",
    T=_PLAIN_BITS,
    type=_PLAIN_BITS,
    work=no_work,
    differentiable=False,
    batching="leading axes",
)
def bitcast(input: Value, *, type: DType) -> Value:
    old, new = input.dtype.itemsize, type.size
    if old == new:
        return p.bitcast(input, type.numpy)
    narrow, wide = sorted((old, new))
    if new > old and (not input.ndim or input.shape[-1] != new // old):
        raise BadOperand(f"the last axis must have size {new // old} to become {type.name}")
    if wide == 16 or building() is None:  # NumPy needs no copy, and no integer is as wide as complex128
        shape = input.shape[:-1] if new > old else (*input.shape, old // new)

        def view(x: Array) -> list[Array]:
            flat = np.ascontiguousarray(x).reshape(-1).view(type.numpy)
            return [np.require(flat, requirements="A").reshape(x.shape[:-1] if new > old else (*x.shape, old // new))]

        return p.host_call(view, [input], [(type.numpy, shape)])[0]
    # The pieces of a wide element lie along a last axis, least significant first.
    bits, shifts = p.bitcast(input, f"u{old}"), p.constant(np.arange(0, 8 * wide, 8 * narrow), f"u{wide}")
    if new > old:
        return p.bitcast(p.reduce_sum(p.cast(bits, shifts.dtype) << shifts, -1), type.numpy)
    return p.bitcast(p.cast(p.expand_dims(bits, -1) >> shifts, f"u{new}"), type.numpy)
