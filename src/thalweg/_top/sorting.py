"""Sorting, and searching what is sorted. In either direction, NaN comes after every number."""

from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import EagerTensor, Tensor, static_value
from thalweg._engine.ops.shapes import shape_of, size_of


def _flipped(x: Any) -> Any:
    """A tensor or an array whose elements sort in the opposite order."""
    return ~x if dtypes.as_dtype(x.dtype).is_integer else -x


def _checked(values: Any, axis: Any, direction: str) -> tuple[Tensor, int, bool]:
    x = convert_to_tensor(values)
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"The direction must be ASCENDING or DESCENDING, not {direction!r}.")
    if type(axis) is not int:
        axis = static_value(convert_to_tensor(axis))
        if axis is None or axis.ndim:
            raise ValueError("The axis to sort along must be a constant scalar.")
    if x.ndim is not None and not -x.ndim <= axis < x.ndim:
        raise ValueError(f"The axis {axis} is out of range for rank {x.ndim}.")
    return x, int(axis), direction == "ASCENDING"


def _ranked(x: Tensor, axis: int, rising: bool, output: int, name: str | None) -> Tensor:
    """One output of a TopKV2 of everything along the axis."""
    count, keys = size_of(x, axis), _flipped(x) if rising else x
    if axis == -1 or axis + 1 == x.ndim:
        return raw.TopKV2(keys, count, name=name)[output]
    rank = raw.Rank(x)
    axes = raw.Range(0, rank, 1)
    swap = raw.SelectV2(raw.Equal(axes, axis % rank), rank - 1, raw.SelectV2(axes < rank - 1, axes, axis % rank))
    return raw.Transpose(raw.TopKV2(raw.Transpose(keys, swap), count)[output], swap, name=name)


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """The values in order along an axis."""
    x, axis, rising = _checked(values, axis, direction)
    if context.plain and type(x) is EagerTensor and x.dtype in dtypes.REALS and x.dtype is not dtypes.bfloat16:
        # Nothing needs the positions, which take most of the time.
        return EagerTensor(np.sort(x._array, axis) if rising else _flipped(np.sort(_flipped(x._array), axis)), x.dtype)
    result = _ranked(x, axis, rising, 0, name)
    return _flipped(result) if rising else result


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The int32 positions that would sort an axis. Equal values keep their order, with or without `stable`."""
    return _ranked(*_checked(values, axis, direction), 1, name)


def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Where each value would go in the rising last axis of its sequence: on this side of any that equal it."""
    if side not in ("left", "right"):
        raise ValueError(f'The side must be "left" or "right", not {side!r}.')
    sequences = convert_to_tensor(sorted_sequence)
    values = convert_to_tensor(values, dtype_hint=sequences.dtype)
    shapes = shape_of(sequences), shape_of(values)
    rows = (raw.Reshape(x, [raw.Prod(shape[:-1], 0), shape[-1]]) for x, shape in zip((sequences, values), shapes))
    search = raw.LowerBound if side == "left" else raw.UpperBound
    return raw.Reshape(search(*rows, out_type=out_type), shapes[1], name=name)


def approx_top_k(
    input: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """The `values` and `indices` of the `k` largest or smallest elements along an axis. Here they are exact."""
    return raw.ApproxTopK(
        input,
        k=k,
        reduction_dimension=reduction_dimension,
        recall_target=recall_target,
        is_max_k=is_max_k,
        reduction_input_size_override=reduction_input_size_override,
        aggregate_to_topk=aggregate_to_topk,
        name=name,
    )
