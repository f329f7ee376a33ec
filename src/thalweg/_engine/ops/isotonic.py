"""Isotonic regression."""

import math

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.routines.isotonic import fit_decreasing
from thalweg._engine.routines.routine import threads


def _fit(x: Array) -> list[Array]:
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    y, segments = arrays.empty(rows.shape, x.dtype), arrays.empty(rows.shape, np.dtype(np.int32))
    stacks = (np.empty((threads(), x.shape[-1] + 1), dtype) for dtype in (np.float64, np.int64))
    fit_decreasing(rows, *stacks, y, segments, items=len(rows), cycles=40 * x.shape[-1])
    return [y.reshape(x.shape), segments.reshape(x.shape)]


@raw_op(
    "IsotonicRegression(input: T) -> output: output_dtype, segments: int32",
    T=REALS,
    output_dtype=FLOATS,
    work=no_work,
    batching="leading axes",
)
def isotonic_regression(input: Value, *, output_dtype: DType = dtypes.float32) -> tuple[Value, Value]:
    if input.ndim == 0:
        raise BadOperand("the input must have rank 1 or more")
    x = p.widened(input) if p.is_float(input) and input.dtype == output_dtype.numpy else p.cast(input, np.float64)
    y, segments = p.host_call(_fit, [x], [(x.dtype, x.shape), (np.dtype(np.int32), x.shape)])
    return p.cast(y, output_dtype.numpy), segments


@isotonic_regression.gradient
def _(op: Applied, grad: Tensor, _: Tensor) -> Tensor:
    # Each output is the mean of its run. Adding where its row begins gives each run a number of its own.
    shape, count = shape_of(grad), raw.Size(grad)
    places = raw.Range(0, count, 1)
    runs = raw.Reshape(op.outputs[1], [-1]) + places - places % raw.Maximum(shape[-1], 1)
    flat = raw.Reshape(grad, [-1])
    sums, lengths = (raw.GatherV2(raw.UnsortedSegmentSum(x, runs, count), runs, 0) for x in (flat, raw.OnesLike(flat)))
    return raw.Cast(raw.Reshape(sums / lengths, shape), DstT=op.inputs[0].dtype)
