"""Assigning to a slice of a variable, as in `variable[1:].assign(value)`."""

from functools import partial
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES, as_dtype
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops import slicing
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variables import by_reference, storage_of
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
        p.write(storage, slicing.with_slice(p.read(storage), begin, end, strides, value, *masks))


by_reference(assign_slice)


def _assign(variable: Variable, key: Any, val: Any, name: str | None = None) -> Any:
    bounds, masks = slicing.encode_key(key)
    return variable._update(assign_slice.name, val, name, True, *bounds, **masks)


def getitem(variable: Variable, key: Any) -> Tensor:
    """`variable[key]`: a tensor, whose `assign(value)` sets that part of the variable."""
    part: Any = slicing.getitem(variable, key)
    part.assign = partial(_assign, variable, key)
    return part
