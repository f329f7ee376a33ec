"""Reductions."""

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES, NUMBERS
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.primitives import Value


@raw_op("Sum(input: T, reduction_indices: Tidx) -> output: T", T=NUMBERS, Tidx=INDICES)
def sum_(input: Value, reduction_indices: Value, *, keep_dims: bool = False) -> Value:
    return p.reduce_sum(input, p.to_array(reduction_indices).reshape(-1).tolist(), keep_dims)
