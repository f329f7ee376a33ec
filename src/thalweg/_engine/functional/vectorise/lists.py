"""Batching rules for TensorLists. A batched list is one list whose elements are batched, so its length is shared."""

from typing import Any

from thalweg._engine.autodiff.batching import Call, Value, rule
from thalweg._engine.autodiff.batching.arrays import adjust, shared, sized, stacked
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def _element_shape(call: Call, shape: Value) -> Tensor:
    """The role of a shape that may be -1, for an unknown rank. Lists within a list stay scalars."""
    return shape.shared if shape.rank == 0 or call.op.attrs["element_dtype"] is dtypes.variant else sized(call, shape)


def _swapped(x: Tensor) -> Tensor:
    return raw.Transpose(x, raw.ConcatV2([[1, 0], raw.Range(2, raw.Rank(x), 1)], 0))


def _rows(call: Call, x: Value) -> Tensor:
    """The role of a tensor with a row for each of some elements of a list."""
    return _swapped(stacked(call, x))


adjust("EmptyTensorList TensorListReserve", _element_shape, shared)
adjust("TensorListGetItem", stacked, shared, _element_shape)
adjust("TensorListSetItem", stacked, shared, stacked)
adjust("TensorListPushBack", stacked, stacked)
adjust("TensorListPopBack", stacked, _element_shape)
adjust("TensorListResize", stacked, shared)
adjust("TensorListFromTensor", _rows, _element_shape)
adjust("TensorListScatter TensorListScatterV2", _rows, shared, _element_shape, shared)
adjust("TensorListScatterIntoExistingList", stacked, _rows, shared)


@rule("TensorListStack TensorListGather")
def _stack(call: Call, items: Value, *rest: Value) -> Tensor:
    return _swapped(call(stacked(call, items), *(x.shared for x in rest[:-1]), _element_shape(call, rest[-1])))


@rule("TensorListLength")
def _length(call: Call, items: Value) -> Any:
    return Value(call(items.tensor), False)
