"""The TensorList ops. The gradient of a list is a list of the same length."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value
from thalweg._engine.functional.lists.elements import Elements, pattern_in
from thalweg._engine.functional.lists.loose import LooseList
from thalweg._engine.functional.lists.packed import PackedList
from thalweg._engine.ops.rules import no_work, shape_held_by
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.variants import boxed, leave_shapes_to_rule, unboxed
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building

_ANY_SHAPE = TensorShape(None)


def _list_op(text: str, shape: Any = lambda *inputs, **attrs: [], **options: Any) -> Any:
    return raw_op(text, shape=shape, work=no_work, **options)


def _kind() -> Any:
    leave_shapes_to_rule()
    return LooseList if building() is None else PackedList


def blank_list(elements: Elements, count: Size = 0) -> Any:
    """A list of elements that were never written."""
    return LooseList(elements, count) if _kind() is LooseList else PackedList.blank(elements, count)


def _holding(handle: Value, dtype: DType, shape: Any = None) -> Any:
    items = unboxed(handle)
    items.elements.check(dtype, shape)
    return items


def _row_shape(tensor: Value, indices: Value = None) -> Any:
    if not tensor.ndim:
        raise BadOperand("a scalar has no rows to make elements of")
    if indices is not None and indices.shape[0] != tensor.shape[0]:
        raise BadOperand(f"there are {indices.shape[0]} indices for {tensor.shape[0]} rows")
    return tensor.shape[1:]


def _static(element_shape: Tensor) -> TensorShape:
    return TensorShape(shape_held_by(element_shape) if element_shape.shape.rank == 1 else None)


def _cut_back(grad: Tensor, handle: Tensor) -> Tensor:
    """The gradient of a list that has since grown. The minimum tells the lowering that no room is needed."""
    return raw.TensorListResize(grad, raw.Minimum(raw.TensorListLength(handle), raw.TensorListLength(grad)))


@_list_op(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> handle: variant",
    shape_type=INDICES,
    ranks={"max_num_elements": 0},
)
def empty(element_shape: Value, max_num_elements: Value, *, element_dtype: DType) -> Value:
    return boxed(blank_list(Elements(element_dtype, pattern_in(element_shape), p.to_sizes(max_num_elements))))


@_list_op(
    "TensorListReserve(element_shape: shape_type, num_elements: int32) -> handle: variant",
    shape_type=INDICES,
    ranks={"num_elements": 0},
)
def reserve(element_shape: Value, num_elements: Value, *, element_dtype: DType) -> Value:
    (count,) = p.checked_shape([p.to_sizes(num_elements)])
    return boxed(blank_list(Elements(element_dtype, pattern_in(element_shape)), count))


@_list_op("TensorListLength(input_handle: variant) -> length: int32", differentiable=False)
def length(input_handle: Value) -> Value:
    return unboxed(input_handle).length


def _shape_of_pattern(handle: Any, **attrs: Any) -> TensorShape | None:
    """The static shape of the `element_shape` that a list was made with, if list ops alone lead back to that."""
    while isinstance(handle, SymbolicTensor) and "TensorList" in handle.op.type:
        given = dict(zip((x.name for x in handle.op.bound.op.signature.inputs), handle.op.inputs))
        if "input_handle" not in given:
            return given["element_shape"].shape
        handle = given["input_handle"]
    return None


@_list_op(
    "TensorListElementShape(input_handle: variant) -> element_shape: shape_type",
    shape=_shape_of_pattern,
    shape_type=INDICES,
    differentiable=False,
)
def element_shape_(input_handle: Value, *, shape_type: DType) -> Value:
    pattern = unboxed(input_handle).elements.pattern
    return p.constant(-1, shape_type.numpy) if pattern is None else p.from_sizes(pattern, shape_type.numpy)


@_list_op(
    "TensorListGetItem(input_handle: variant, index: int32, element_shape: Tshape) -> item: element_dtype",
    shape=lambda handle, index, element_shape, **attrs: _static(element_shape),
    Tshape=INDICES,
    ranks={"index": 0},
)
def get_item(input_handle: Value, index: Value, element_shape: Value, *, element_dtype: DType) -> Value:
    return _holding(input_handle, element_dtype).get(index, element_shape)


@get_item.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    handle, index, _ = op.inputs
    zeros = raw.TensorListReserve(-1, raw.TensorListLength(handle), element_dtype=grad.dtype)
    return raw.TensorListSetItem(zeros, index, grad)


@_list_op(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype) -> output_handle: variant",
    ranks={"index": 0},
)
def set_item(
    input_handle: Value, index: Value, item: Value, *, element_dtype: DType, resize_if_index_out_of_bounds: bool = False
) -> Value:
    return boxed(_holding(input_handle, element_dtype, item.shape).set(index, item, resize_if_index_out_of_bounds))


@set_item.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    handle, index, item = op.inputs
    own = raw.TensorListGetItem(grad, index, shape_of(item), element_dtype=item.dtype)

    def others() -> Tensor:
        rest = raw.TensorListSetItem(grad, index, raw.ZerosLike(own))
        return _cut_back(rest, handle) if op.attrs["resize_if_index_out_of_bounds"] else rest

    return others, None, own


@_list_op("TensorListPushBack(input_handle: variant, tensor: element_dtype) -> output_handle: variant")
def push_back(input_handle: Value, tensor: Value, *, element_dtype: DType) -> Value:
    return boxed(_holding(input_handle, element_dtype, tensor.shape).push(tensor))


@push_back.gradient
def _(op: Applied, grad: Tensor) -> tuple[Tensor, ...]:
    item = op.inputs[1]
    return tuple(raw.TensorListPopBack(grad, shape_of(item), element_dtype=item.dtype))


@_list_op(
    "TensorListPopBack(input_handle: variant, element_shape: int32) -> output_handle: variant, tensor: element_dtype",
    shape=lambda handle, element_shape, **attrs: [[], _static(element_shape)],
)
def pop_back(input_handle: Value, element_shape: Value, *, element_dtype: DType) -> tuple[Value, Value]:
    rest, item = _holding(input_handle, element_dtype).pop(element_shape)
    return boxed(rest), item


@pop_back.gradient
def _(op: Applied, grad: Tensor, item_grad: Tensor) -> Tensor:
    return raw.TensorListPushBack(grad, item_grad)


@_list_op("TensorListResize(input_handle: variant, size: int32) -> output_handle: variant", ranks={"size": 0})
def resize(input_handle: Value, size: Value) -> Value:
    items = unboxed(input_handle)
    p.check(size >= 0, "a list can't have {} elements", size)
    return boxed(items.resize(size))


@resize.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.TensorListResize(grad, raw.TensorListLength(op.inputs[0]))


@_list_op(
    "TensorListFromTensor(tensor: element_dtype, element_shape: shape_type) -> output_handle: variant",
    shape_type=INDICES,
)
def from_tensor(tensor: Value, element_shape: Value, *, element_dtype: DType) -> Value:
    kind, elements = _kind(), Elements(element_dtype, pattern_in(element_shape))
    elements.check(element_dtype, _row_shape(tensor))
    return boxed(kind.of_rows(elements, tensor))


@from_tensor.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    tensor = op.inputs[0]
    shape = shape_of(tensor)
    return raw.TensorListStack(raw.TensorListResize(grad, shape[0]), shape[1:], element_dtype=tensor.dtype)


def _stacked_shape(handle: Tensor, element_shape: Tensor, element_dtype: DType, num_elements: int) -> TensorShape:
    return TensorShape([num_elements if num_elements >= 0 else None]) + _static(element_shape)


@_list_op("TensorListStack(input_handle: variant, element_shape: int32) -> tensor: element_dtype", _stacked_shape)
def stack(input_handle: Value, element_shape: Value, *, element_dtype: DType, num_elements: int = -1) -> Value:
    items = _holding(input_handle, element_dtype)
    if num_elements >= 0:
        p.check(p.equal(items.length, num_elements), f"the list has {{}} elements, not {num_elements}", items.length)
    return items.stack(element_shape, num_elements)


@stack.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.TensorListFromTensor(grad, -1)


@_list_op(
    "TensorListGather(input_handle: variant, indices: int32, element_shape: int32) -> values: element_dtype",
    shape=lambda handle, indices, element_shape, **attrs: indices.shape.with_rank(1) + _static(element_shape),
    ranks={"indices": 1},
)
def gather(input_handle: Value, indices: Value, element_shape: Value, *, element_dtype: DType) -> Value:
    return _holding(input_handle, element_dtype).gather(indices, element_shape)


@gather.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    handle, indices, _ = op.inputs
    count, known = raw.TensorListLength(handle), static_value(indices)
    if known is None or len(np.unique(known)) < len(known):  # an element that was read twice gets the sum
        grad = raw.GatherV2(raw.UnsortedSegmentSum(grad, indices, count), indices, 0)
    return raw.TensorListScatterV2(grad, indices, -1, count)


@_list_op(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype, indices: int32)"
    " -> output_handle: variant",
    ranks={"indices": 1},
)
def scatter_into(input_handle: Value, tensor: Value, indices: Value, *, element_dtype: DType) -> Value:
    return boxed(_holding(input_handle, element_dtype, _row_shape(tensor, indices)).scatter(indices, tensor, True))


def _rows_at(grad: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
    return raw.TensorListGather(grad, indices, shape_of(tensor)[1:], element_dtype=tensor.dtype)


@scatter_into.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    handle, tensor, indices = op.inputs
    own = _rows_at(grad, tensor, indices)
    return lambda: _cut_back(raw.TensorListScatterIntoExistingList(grad, raw.ZerosLike(own), indices), handle), own


@_list_op(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32)"
    " -> output_handle: variant",
    shape_type=INDICES,
    ranks={"indices": 1, "num_elements": 0},
)
def scatter_v2(
    tensor: Value, indices: Value, element_shape: Value, num_elements: Value, *, element_dtype: DType
) -> Value:
    count = p.to_sizes(num_elements)
    items = blank_list(Elements(element_dtype, pattern_in(element_shape)), max(count, 0))
    if count >= 0:
        p.check_indices(indices, count, "index")
    items.elements.check(element_dtype, _row_shape(tensor, indices))
    return boxed(items.scatter(indices, tensor, count < 0))


@_list_op(
    "TensorListScatter(tensor: element_dtype, indices: int32, element_shape: shape_type) -> output_handle: variant",
    shape_type=INDICES,
    ranks={"indices": 1},
)
def scatter(tensor: Value, indices: Value, element_shape: Value, *, element_dtype: DType) -> Value:
    return scatter_v2.meaning(tensor, indices, element_shape, p.constant(-1, np.int32), element_dtype=element_dtype)


@scatter.gradient
@scatter_v2.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return _rows_at(grad, *op.inputs[:2])


def _concatenated_shapes(element_shape: TensorShape) -> list[Any]:
    return [TensorShape([None]) + element_shape[1:], [None]]


@_list_op(
    "TensorListConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64)"
    " -> tensor: element_dtype, lengths: int64",
    shape=lambda handle, element_shape, leading_dims, **attrs: _concatenated_shapes(_static(element_shape)),
    shape_type=INDICES,
    ranks={"leading_dims": 1},
)
def concat_v2(input_handle: Value, element_shape: Value, leading_dims: Value, *, element_dtype: DType) -> Value:
    return _holding(input_handle, element_dtype).concat(pattern_in(element_shape), leading_dims)


@_list_op(
    "TensorListConcat(input_handle: variant) -> tensor: element_dtype, lengths: int64",
    shape=lambda handle, element_shape, **attrs: _concatenated_shapes(element_shape),
)
def concat(input_handle: Value, *, element_dtype: DType, element_shape: TensorShape = _ANY_SHAPE) -> Value:
    pattern = element_shape._dims and tuple(-1 if size is None else size for size in element_shape._dims)
    return _holding(input_handle, element_dtype).concat(pattern, p.constant([], np.int64))


@concat.gradient
@concat_v2.gradient
def _(op: Applied, grad: Tensor, unused: Tensor) -> Tensor:
    return raw.TensorListSplit(grad, -1, op.outputs[1])


@_list_op(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> output_handle: variant",
    shape_type=INDICES,
    ranks={"lengths": 1},
)
def split(tensor: Value, element_shape: Value, lengths: Value, *, element_dtype: DType) -> Value:
    kind, elements, counts = _kind(), Elements(element_dtype, pattern_in(element_shape)), p.to_sizes(lengths)
    elements.check(element_dtype, (-1, *_row_shape(tensor)))
    if sum(counts) != tensor.shape[0] or any(count < 0 for count in counts):
        raise BadOperand(f"the lengths {counts} don't share out {tensor.shape[0]} rows")
    return boxed(kind.of_pieces(elements, tensor, counts))


@split.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    tensor, _, lengths = op.inputs
    pattern = raw.ConcatV2([[-1], shape_of(tensor)[1:]], 0)
    return raw.TensorListConcatV2(grad, pattern, lengths, element_dtype=tensor.dtype)[0]
