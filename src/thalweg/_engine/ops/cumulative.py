"""Running sums and products along an axis."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import FLOATS, INDICES, NUMBERS, DType
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.reductions import as_type, doubled
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.ops.shapes import axis_in
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Node, fill_value
from thalweg._engine.routines.folding import scan


def _repeated_integer(x: Value) -> Any:
    """The one integer that a node is known to be filled with, or None."""
    return fill_value(x) if type(x) is Node and x.dtype.kind in "iu" else None


def _cumulative(name: str, combine: Any, identity: float, allowed: Collection[DType]) -> RawOp:
    @raw_op(
        f"{name}(x: T, axis: Tidx) -> out: T",
        T=allowed,
        Tidx=INDICES,
        ranks={"axis": 0},
        shape=like_input(0),
        work=no_work,
    )
    def op(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
        index = axis_in(axis, x.ndim)
        blocks = p.reshape(p.widened(x), (math.prod(x.shape[:index]), x.shape[index], math.prod(x.shape[index + 1 :])))
        if combine is p.add and (step := _repeated_integer(x)) is not None:  # as in a causal mask; no host call
            counts = p.iota(length := x.shape[index], np.int64)
            counts = p.constant(length - int(exclusive), np.int64) - counts if reverse else counts + int(not exclusive)
            totals = p.reshape(p.cast(counts, x.dtype) * step, (1, length, 1))
            return p.reshape(p.broadcast_to(totals, blocks.shape), x.shape)
        function = partial(scan, combine, identity, exclusive, reverse)
        return p.cast(p.reshape(p.host_value(function, [blocks], blocks.dtype, blocks.shape), x.shape), x.dtype)

    return op


cumsum = _cumulative("Cumsum", p.add, 0, NUMBERS)
cumprod = _cumulative("Cumprod", p.multiply, 1, NUMBERS)
cumulative_logsumexp = _cumulative("CumulativeLogsumexp", np.logaddexp, -math.inf, FLOATS)


def _backwards(op: Applied, terms: Tensor, total: RawOp = cumsum) -> Tensor:
    """For each input, the total of the terms of the outputs that it is part of."""
    return total(terms, op.inputs[1], exclusive=op.attrs["exclusive"], reverse=not op.attrs["reverse"])


cumsum.gradient(lambda op, grad: _backwards(op, grad))


@cumprod.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    def weighted(factors: Tensor) -> Tensor:
        products = cumprod(factors, axis, **op.bound.parameters)
        # Finite factors only make NaN when a zero follows an overflow, and then the true product is zero.
        products = raw.SelectV2(all_finite & raw.NotEqual(products, products), raw.ZerosLike(products), products)
        return _backwards(op, raw.MulNoNan(products, wide))

    x, axis, wide = doubled(op.inputs[0]), op.inputs[1], doubled(grad)
    not_finite = raw.NotEqual(x - x, 0)  # unlike IsFinite, this takes complex numbers
    all_finite = raw.Equal(cumsum(as_type(dtypes.int32, not_finite), axis, **op.bound.parameters), 0)
    if x.dtype.is_complex:
        x = raw.Conj(x)
        is_special, unit = raw.Equal(x, 0), 1
    else:
        is_special, unit = raw.Equal(x, 0) | not_finite, raw.SelectV2(x < 0, -raw.OnesLike(x), 1)
    # Zero and infinity can't be divided out, so the first two along the axis are left out instead. Any later one is
    # hidden behind those, up to the second derivative.
    slope = weighted(x) / raw.SelectV2(is_special, unit, x)
    number = cumsum(as_type(dtypes.int32, is_special), axis, reverse=op.attrs["reverse"])
    for nth in (1, 2):
        left_out = is_special & raw.Equal(number, nth)
        slope = raw.SelectV2(left_out, weighted(raw.SelectV2(left_out, 1, x)), slope)
    return as_type(grad.dtype, slope)


@cumulative_logsumexp.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    def pulled_back(positive: Tensor) -> Tensor:
        terms = raw.SelectV2(raw.Equal(y, -math.inf), -math.inf, raw.Log(positive) - y)
        return raw.Exp(x + _backwards(op, terms, cumulative_logsumexp))

    # The sum of grad[j] * exp(x[i] - y[j]) only stays in range as logarithms, so `grad` is split into positives.
    x, wide = doubled(op.inputs[0]), doubled(grad)
    y = op.output if x.dtype is grad.dtype else cumulative_logsumexp(x, op.inputs[1], **op.bound.parameters)
    offset = raw.StopGradient(2 * raw.Abs(wide) + 1e-100)
    return as_type(grad.dtype, pulled_back(wide + offset) - pulled_back(offset))
