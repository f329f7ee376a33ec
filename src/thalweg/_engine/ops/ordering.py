"""Ops that depend on the order of values. Whichever way they rank, NaN comes after every number."""

import math
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.gathering import ANY_INDICES, take
from thalweg._engine.ops.reductions import as_type, counting_type
from thalweg._engine.ops.rules import like_input, no_work, of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.routines.ordering import insertion_places, nth_elements, top_places


def _last_size(x: Value) -> sizes.Size:
    if not x.ndim:
        raise BadOperand("the input can't be a scalar")
    return x.shape[-1]


def _check_positions(length: sizes.Size, dtype: DType) -> None:
    if length > dtype.max:
        raise BadOperand(f"{dtype.name} can't hold positions along an axis of size {length}")


def _select_top(index_type: DType, x: Array, k: Array) -> tuple[Array, Array]:
    rows, shape = x.reshape(math.prod(x.shape[:-1]), x.shape[-1]), (*x.shape[:-1], int(k))
    places = top_places(rows, shape[-1])
    values = rows.take(places + np.arange(len(rows))[:, None] * x.shape[-1] if len(rows) > 1 else places)
    return values.reshape(shape), places.astype(index_type.numpy).reshape(shape)


def _top(x: Value, k: sizes.Size, index_type: DType = dtypes.int32) -> list[Value]:
    if k > _last_size(x) or k < 0:
        raise BadOperand(f"k is {k}, but must lie in [0, {x.shape[-1]}]")
    _check_positions(x.shape[-1] - 1, index_type)
    shape = (*x.shape[:-1], k)
    results = [(x.dtype, shape), (index_type.numpy, shape)]
    return p.host_call(partial(_select_top, index_type), [x, p.constant(k, np.int64)], results)


@raw_op(
    "TopKV2(input: T, k: Tk) -> values: T, indices: index_type",
    T=REALS,
    Tk=ANY_INDICES,
    index_type=ANY_INDICES,
    ranks={"k": 0},
    shape=lambda input, k, index_type: [input.shape[:-1].concatenate([None])] * 2,
    work=no_work,
    hints={"sorted": True},
)
def top_k_v2(input: Value, k: Value, *, index_type: DType = dtypes.int32) -> list[Value]:
    return _top(input, p.to_sizes(k), index_type)


@raw_op(
    "TopK(input: T) -> values: T, indices: int32",
    T=REALS,
    work=no_work,
    hints={"sorted": True},
    batching="leading axes",
)
def top_k(input: Value, *, k: int) -> list[Value]:
    return _top(input, k)


# The exact answer meets any target for recall.
@raw_op(
    "ApproxTopK(input: T) -> values: T, indices: int32",
    T=FLOATS - {dtypes.float64},
    work=no_work,
    hints={"reduction_input_size_override": -1, "aggregate_to_topk": True},
)
def approx_top_k(
    input: Value, *, k: int, reduction_dimension: int = -1, recall_target: float = 0.95, is_max_k: bool = True
) -> list[Value]:
    if not 0 < recall_target <= 1:
        raise BadOperand(f"recall_target must lie in (0, 1], but is {recall_target}")
    values, places = _top(p.move_axis(input if is_max_k else -input, reduction_dimension, -1), k)
    return [p.move_axis(x, -1, reduction_dimension) for x in (values if is_max_k else -values, places)]


@top_k.gradient
@top_k_v2.gradient
@approx_top_k.gradient
def _(op: Applied, grad: Tensor, _: Tensor) -> Tensor:
    axis, shape = op.attrs.get("reduction_dimension", -1), as_type(dtypes.int64, shape_of(op.inputs[0]))
    count, inner = raw.Prod(shape, 0), raw.Prod(shape[axis:][1:], 0)
    firsts = raw.Reshape(raw.Range(0, raw.Prod(shape[:axis], 0), 1) * (shape[axis] * inner), [-1, 1, 1])
    blocks = raw.Pack([raw.Prod(shape[:axis], 0), as_type(dtypes.int64, shape_of(grad)[axis]), inner])
    places = firsts + raw.Reshape(as_type(dtypes.int64, op.outputs[1]), blocks) * inner + raw.Range(0, inner, 1)
    return raw.Reshape(raw.UnsortedSegmentSum(raw.Reshape(grad, blocks), places, count), shape)


def _select_nth(reverse: bool, x: Array, n: Array) -> Array:
    return np.array(nth_elements(x, int(n), not reverse), x.dtype)


@raw_op("NthElement(input: T, n: int32) -> values: T", T=REALS, ranks={"n": 0}, work=no_work)
def nth_element(input: Value, n: Value, *, reverse: bool = False) -> Value:
    p.check_indices(n, _last_size(input), "n")
    return p.host_value(partial(_select_nth, reverse), [input, n], input.dtype, input.shape[:-1])


@nth_element.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x = op.inputs[0]
    winners = as_type(counting_type(x), raw.Equal(x, raw.ExpandDims(op.output, -1)))  # ties share the gradient
    return as_type(x.dtype, winners / raw.Sum(winners, -1, keep_dims=True)) * raw.ExpandDims(grad, -1)


def _in_top(predictions: Value, targets: Value, k: Value) -> Value:
    """A row with a prediction that isn't finite, or with a target out of range, has no hit."""
    (rows,) = sizes.merge(predictions.shape[:1], targets.shape, "the numbers of predictions and targets")
    if predictions.shape[1] == 0:
        return p.full((rows,), False, bool)
    targets, classes = p.cast(targets, np.int64), p.constant(predictions.shape[1], np.int64)
    own = take(p.reshape(predictions, (predictions.size,)), p.iota(rows, np.int64) * classes + targets, 0)
    better = p.reduce_sum(p.cast(predictions > p.expand_dims(own, 1), np.int32), 1)
    finite = p.reduce_max(p.absolute(predictions), 1) < math.inf
    return finite & (targets >= 0) & (targets < classes) & (p.cast(better, np.int64) < p.cast(k, np.int64))


_IN_TOP: dict[str, Any] = {"T": INDICES, "shape": of_rank(1), "differentiable": False}


@raw_op(
    "InTopKV2(predictions: float32, targets: T, k: T) -> precision: bool",
    ranks={"predictions": 2, "targets": 1, "k": 0},
    **_IN_TOP,
)
def in_top_k_v2(predictions: Value, targets: Value, k: Value) -> Value:
    return _in_top(predictions, targets, k)


@raw_op(
    "InTopK(predictions: float32, targets: T) -> precision: bool", ranks={"predictions": 2, "targets": 1}, **_IN_TOP
)
def in_top_k(predictions: Value, targets: Value, *, k: int) -> Value:
    return _in_top(predictions, targets, p.constant(k, np.int64))


def _bound(name: str, right: bool) -> None:
    @raw_op(
        f"{name}(sorted_inputs: T, values: T) -> output: out_type",
        T=REALS | {dtypes.string},
        out_type=INDICES,
        ranks={"sorted_inputs": 2, "values": 2},
        work=no_work,
        differentiable=False,
    )
    def _(sorted_inputs: Value, values: Value, *, out_type: DType = dtypes.int32) -> Value:
        sizes.merge(sorted_inputs.shape[:1], values.shape[:1], "the numbers of rows")
        _check_positions(sorted_inputs.shape[1], out_type)
        search = partial(insertion_places, right=right, dtype=out_type.numpy)
        return p.host_value(search, [sorted_inputs, values], out_type.numpy, values.shape)


_bound("LowerBound", right=False)
_bound("UpperBound", right=True)


@raw_op(
    "Bucketize(input: T) -> output: int32",
    T=INDICES | {dtypes.float32, dtypes.float64},
    shape=like_input(0),
    work=no_work,
    differentiable=False,
    batching="leading axes",
)
def bucketize(input: Value, *, boundaries: tuple[float, ...]) -> Value:
    edges = np.array([boundaries], np.float32)  # as a graph stores them
    if not (edges[:, :-1] <= edges[:, 1:]).all():
        raise BadOperand(f"the boundaries {list(boundaries)} are not in rising order")
    row = p.reshape(input if p.is_float(input) else p.cast(input, np.float64), (1, input.size))
    search = partial(insertion_places, edges.astype(row.dtype), right=True, dtype=dtypes.int32.numpy)
    return p.reshape(p.host_value(search, [row], dtypes.int32.numpy, row.shape), input.shape)
