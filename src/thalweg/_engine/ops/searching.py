"""Ops whose results have sizes that depend on values. They run on NumPy, between a function's compiled segments."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value


@raw_op(
    "Where(input: T) -> index: int64",
    T=NUMBERS | {dtypes.bool},
    shape=lambda input: [None, input.shape.rank],
    work=no_work,
    differentiable=False,
)
def where(input: Value) -> Value:
    array = p.to_array(input)
    if array.ndim == 0:
        return np.argwhere(array)
    (places,) = array.reshape(-1).nonzero()  # several times faster than `nonzero` at a higher rank
    return places[:, None] if array.ndim == 1 else np.stack(np.unravel_index(places, array.shape), 1)


@raw_op(
    "Unique(x: T) -> y: T, idx: out_idx",
    out_idx=INDICES,
    ranks={"x": 1},
    shape=lambda x, out_idx: ([None], x.shape.with_rank(1)),
    work=no_work,
)
def unique(x: Value, *, out_idx: DType = dtypes.int32) -> tuple[Value, Value]:
    array = p.to_array(x)
    comparable = array.astype(np.float32) if array.dtype.kind == "V" else array  # NumPy can't sort bfloat16's NaNs
    _, firsts, groups = np.unique(comparable, return_index=True, return_inverse=True, equal_nan=False)
    order = firsts.argsort()
    return array[firsts[order]], order.argsort()[groups]
