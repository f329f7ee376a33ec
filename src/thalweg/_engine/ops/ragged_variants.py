"""Ragged tensors boxed in variants, so that lists and datasets can hold them like scalars."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.ragged import nested_lengths, splits_of
from thalweg._engine.ops.rules import given_by_input, no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value


@dataclasses.dataclass(frozen=True, eq=False)
class Boxed:
    """The row splits, of which there may be none, and the flat values."""

    nested: Sequence[Array]
    values: Array

    def adapted(self) -> Boxed:
        p.require_eager()
        return self

    def zeros_like(self) -> Boxed:
        return Boxed(self.nested, np.zeros_like(self.values))

    def plus(self, other: Boxed) -> Boxed:
        return Boxed(self.nested, self.values + other.values)

    def rows(self, start: int, limit: int) -> Boxed:
        nested = []
        for splits in self.nested:
            nested.append(splits[start : limit + 1] - splits[start])
            start, limit = splits[start], splits[limit]
        return Boxed(nested, self.values[start:limit])


def _contents(encoded: Value, dtype: DType) -> list[Boxed]:
    p.require_eager()
    items = list(encoded.flat)
    if not all(type(x) is Boxed and x.values.dtype == dtype.numpy for x in items):
        raise BadOperand(f"the variants must hold ragged tensors of {dtype.name}")
    if len({(len(x.nested), x.values.ndim, x.values.shape[1:]) for x in items}) > 1:
        raise BadOperand("the ragged tensors must have one ragged rank and one inner shape")
    return items


def _encoded_shape(nested: list[Tensor], values: Tensor, batched_input: bool) -> list[int | None]:
    if not batched_input:
        return []
    count = (nested[0] if nested else values).shape.with_rank_at_least(1)[0]
    return [None if count is None else count - bool(nested)]


@raw_op(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues)"
    " -> encoded_ragged: variant",
    hints={"Tsplits": dtypes.int64},
    Tsplits=INDICES,
    shape=_encoded_shape,
    work=no_work,
)
def to_variant(nested: list[Value], values: Value, *, batched_input: bool) -> Value:
    p.require_eager()
    if nested or batched_input:
        nested_lengths(nested, values)
    if not batched_input:
        return np.array(Boxed(nested, values), object)
    if not nested:
        return np.fromiter((Boxed([], values[i, ...]) for i in range(len(values))), object)
    return np.fromiter(itertools.starmap(Boxed(nested[1:], values).rows, itertools.pairwise(nested[0])), object)


@to_variant.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    *nested, values = op.inputs
    splits = nested[0] if nested and op.attrs["batched_input"] else np.zeros(0, np.int64)
    for inner in nested[1:]:
        splits = raw.GatherV2(inner, splits, 0)
    return *[None] * len(nested), raw.RaggedTensorToVariantGradient(
        grad, splits, shape_of(values), Tvalues=values.dtype
    )


@raw_op(
    "RaggedTensorToVariantGradient(encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: int32)"
    " -> dense_values_grad: Tvalues",
    Tsplits=INDICES,
    ranks={"dense_values_shape": 1},
    shape=given_by_input(2),
    work=no_work,
    differentiable=False,
)
def to_variant_gradient(encoded: Value, splits: Value, shape: Value, *, Tvalues: DType) -> Value:
    joined = np.concatenate([np.zeros(0, Tvalues.numpy), *[x.values.reshape(-1) for x in _contents(encoded, Tvalues)]])
    if joined.size != math.prod(p.checked_shape(shape.tolist())):
        raise BadOperand(f"the variants hold {joined.size} values, which don't fill the shape {shape.tolist()}")
    return joined.reshape(shape)


@raw_op(
    "RaggedTensorFromVariant(encoded_ragged: variant)"
    " -> output_nested_splits: output_ragged_rank * Tsplits, output_dense_values: Tvalues",
    Tsplits=INDICES,
    shape=lambda encoded, output_ragged_rank, **attrs: [*[[None]] * output_ragged_rank, None],
    work=no_work,
)
def from_variant(
    encoded: Value, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType = dtypes.int64
) -> tuple[Any, ...]:
    items, depth = _contents(encoded, Tvalues), output_ragged_rank - encoded.ndim
    stacks_dense = output_ragged_rank == 0 and encoded.ndim == 1
    depth += stacks_dense
    if depth < 0 or input_ragged_rank not in (-1, depth) or (items and len(items[0].nested) != depth):
        raise BadOperand("output_ragged_rank must be the variants' rank plus the ragged rank of what they hold")
    if not encoded.ndim:
        return items[0].nested, items[0].values
    values = [x.values for x in items] or [np.zeros(0, Tvalues.numpy)]
    if stacks_dense and len({x.shape for x in values}) == 1:
        return [], np.stack(values)[: len(items)]
    if stacks_dense or not values[0].ndim:
        raise BadOperand("the values must be of one shape to be stacked, and not scalars to be joined")
    every = [np.full(math.prod(encoded.shape[:i]), encoded.shape[i]) for i in range(1, encoded.ndim)]
    every.append(np.array([len(x.nested[0]) - 1 if depth else len(x.values) for x in items], np.int64))
    every += [np.concatenate([np.zeros(0, np.int64), *[np.diff(x.nested[i]) for x in items]]) for i in range(depth)]
    return [splits_of(lengths, Tsplits.numpy) for lengths in every], np.concatenate(values)


@from_variant.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    (encoded,), nested = op.inputs, op.outputs[:-1]
    rank = encoded.shape.rank
    if rank is None:
        if op.attrs["input_ragged_rank"] < 0:
            raise ValueError("The gradient of RaggedTensorFromVariant needs input_ragged_rank, or a known rank.")
        rank = len(nested) - op.attrs["input_ragged_rank"]
    boxes = raw.RaggedTensorToVariant(list(nested[max(rank - 1, 0) :]), grads[-1], batched_input=rank > 0)
    return raw.Reshape(boxes, shape_of(encoded)) if rank > 1 else boxes
