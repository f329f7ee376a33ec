"""Assigning to a slice of a variable, as in `variable[1:].assign(value)`."""

from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops import slicing
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variables import storage_of
from thalweg._engine.primitives import Value


@raw_op(
    "ResourceStridedSliceAssign(ref: resource, begin: Index, end: Index, strides: Index, value: T) ->",
    Index=INDICES,
    ranks={"begin": 1, "end": 1, "strides": 1},
    work=no_work,
)
def assign_slice(
    ref: Value,
    begin: Value,
    end: Value,
    strides: Value,
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> None:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    storage = storage_of(ref, as_dtype(value.dtype))
    with storage.lock:
        old = p.read(storage)
        count = old.size
        everywhere = p.reshape(p.iota(count, np.int64), old.shape)
        places = slicing.strided_slice.meaning(everywhere, begin, end, strides, **dict(zip(slicing.MASKS, masks)))
        if value.ndim > places.ndim and all(size == 1 for size in value.shape[: value.ndim - places.ndim]):
            value = p.reshape(value, value.shape[value.ndim - places.ndim :])
        if value.ndim > places.ndim or any(a != 1 and a != b for a, b in zip(value.shape[::-1], places.shape[::-1])):
            raise BadOperand(f"a value of shape {list(value.shape)} doesn't fit a slice of shape {list(places.shape)}")
        rows = p.reshape(p.broadcast_to(value, places.shape), (places.size, 1))
        new = p.scatter(p.reshape(old, (count, 1)), p.reshape(places, (places.size,)), rows, add=False)
        p.write(storage, p.reshape(new, old.shape))


def _assign(variable: Variable, key: Any, val: Any, name: str | None = None) -> Any:
    bounds, masks = slicing.encode_key(key)
    return variable._update(assign_slice.name, val, name, True, *bounds, **masks)


def getitem(variable: Variable, key: Any) -> Tensor:
    """`variable[key]`: a tensor, whose `assign(value)` sets that part of the variable."""
    part: Any = slicing.getitem(variable, key)
    part.assign = partial(_assign, variable, key)
    return part
