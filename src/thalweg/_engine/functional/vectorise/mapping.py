"""`tf.vectorized_map`, and the loop that stands in where batching can't."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.autodiff.batching import Batch, Call, NoRule, Value, trace
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.spec import described
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.type_spec import from_tensor_lists, to_tensor_lists
from thalweg._engine.functional import autograph
from thalweg._engine.functional.control.while_loop import flat_loop


def looped(
    function: Callable[[list[Tensor]], Sequence[Tensor]], size: Any, inputs: Sequence[Value], like: Sequence[Tensor]
) -> list[Value]:
    """Calls a function on one element at a time. Its results have the types of the tensors in `like`."""
    rows = [raw.TensorListFromTensor(x.tensor, -1) if x.batched else x.tensor for x in inputs]

    def element(x: Value, items: Tensor, position: Tensor) -> Tensor:
        row = raw.TensorListGetItem(items, position, -1, element_dtype=x.tensor.dtype)
        row.set_shape(x.shape)
        return row

    def turn(position: Tensor, *lists: Tensor) -> list[Tensor]:
        results = function([element(x, items, position) if x.batched else items for x, items in zip(inputs, rows)])
        return [position + 1, *(raw.TensorListSetItem(items, position, y) for items, y in zip(lists, results))]

    def stacked(items: Tensor, y: Tensor) -> Value:
        pattern = -1 if y.shape.rank is None else [-1 if length is None else length for length in y.shape]
        result = raw.TensorListStack(items, convert_to_tensor(pattern, dtypes.int32), element_dtype=y.dtype)
        result.set_shape(TensorShape([size if isinstance(size, int) else None]).concatenate(y.shape))
        return Value(result, True)

    initial = [convert_to_tensor(0), *(raw.TensorListReserve(-1, size, element_dtype=y.dtype) for y in like)]
    final = flat_loop(lambda position, *_: position < size, turn, initial, [x.shape for x in initial])
    return list(map(stacked, final[1:], like))


class _OnlyAsAWhole(Exception):
    """An op with no rule takes or gives batched lists. A loop over just that op couldn't split or stack them."""


def run_batched(
    body: FuncGraph, size: Any, arguments: Sequence[Value], may_loop: bool = True, warn: bool = True
) -> list[Tensor]:
    """The stacked results of a graph on each element. What has no rule runs in a loop, or else is refused."""
    warned: set[str] = set()

    def fallback(call: Call, reason: NoRule) -> list[Value]:
        problem = f"The op {call.op.type} at {call.op.origin} can't be vectorised, because {reason}."
        if not may_loop:
            raise ValueError(f"{problem} To run it in a loop, pass fallback_to_while_loop=True.")
        if warn and call.op.type not in warned:
            warned.add(call.op.type)
            logging.getLogger("thalweg").warning("%s It runs in a loop, which is slower.", problem)
        if any(x.dtype is dtypes.variant for x in (*call.op.outputs, *(x.tensor for x in call.inputs if x.batched))):
            raise _OnlyAsAWhole
        return looped(call.unchanged, size, call.inputs, call.op.outputs)

    def run() -> list[Tensor]:
        batch = Batch(size, fallback)
        return [batch.stacked(y) for y in batch.run(body, arguments)]

    if not any(map(_is_structural, body.get_operations())):
        return run()
    try:  # traced first, so that nothing has happened if it must be given up
        return lowering.replay(trace(run, ()), ())
    except _OnlyAsAWhole:
        return [y.tensor for y in looped(functools.partial(lowering.replay, body), size, arguments, body.outputs)]


def _is_structural(operation: Operation) -> bool:
    """Whether it involves lists or control flow, whose rules build graphs."""
    holds_graphs = not {"body", "then_branch", "branches"}.isdisjoint(operation.attrs)
    return holds_graphs or any(y.dtype is dtypes.variant for y in operation.outputs)


def trace_nest(function: Callable[..., Any], values: Sequence[Value]) -> tuple[FuncGraph, Callable[..., Any]]:
    """Traces a function that returns any nest. Also gives what puts tensors, one for each output, in that nest."""
    returned: list[Any] = []

    def flat(*tensors: Tensor) -> list[Tensor]:
        returned[:] = nest.split(function(*tensors))
        return [convert_to_tensor(leaf) for leaf in returned[0] if leaf is not None]

    def pack(tensors: Sequence[Tensor]) -> Any:
        (leaves, structure), remaining = returned, iter(tensors)
        return nest.join(structure, [None if leaf is None else next(remaining) for leaf in leaves])

    return trace(flat, values), pack


def _elements(tensors: list[Tensor]) -> tuple[Any, list[Value]]:
    """The batch's size and values. A first axis of size 1 broadcasts against the others."""
    if not tensors or any(x.shape.rank == 0 for x in tensors):
        raise ValueError("tf.vectorized_map needs at least one tensor to map over, and no scalars.")
    static = {x.shape[0] for x in tensors} - {1} or {1}
    if len(static - {None}) > 1:
        raise ValueError(f"The first sizes of elems must be equal or 1, but are {[x.shape[0] for x in tensors]}.")
    size: Any = next(iter(static - {None}), None)
    if size is None:
        lengths = [raw.Shape(x)[0] for x in tensors if x.shape[0] is None]
        size = functools.reduce(lambda a, b: raw.Maximum(a, b) * raw.Minimum(raw.Minimum(a, b), 1), lengths)

    def value(x: Tensor) -> Value:
        if x.shape[0] == 1 and static != {1}:
            return Value(x[0], False)
        if x.shape[0] is None and len(tensors) > 1:
            shape, x = x.shape[1:], raw.BroadcastTo(x, raw.ConcatV2([[size], raw.Shape(x)[1:]], 0))
            x.set_shape([None, *shape] if shape.rank is not None else None)
        return Value(x, True)

    return size, list(map(value, tensors))


def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """Stacks the results of `fn` on each slice of `elems`, along their first axes, with each op run once for all.

    Args:
        fn: a function of one element, which has the structure of `elems`. It is traced once. Each op acts for all the
            elements before the next op does, which matters if the function both reads and writes a variable.
        elems: a tensor, a composite that can be batched, or a nest of them.
        fallback_to_while_loop: whether to loop over an op that has no batching rule, or else raise ValueError.
        warn: whether to log such loops.
    """
    elems, specs = described(elems)
    size, values = _elements(to_tensor_lists(specs, elems, batched=True))
    converted, row_specs, found = autograph.convert(fn), nest.map_structure(lambda x: x._unbatch(), specs), []

    def flat(*element: Tensor) -> list[Tensor]:
        results, result_specs = described(converted(from_tensor_lists(row_specs, element)))
        found.append(nest.map_structure(lambda x: x._batch(size if isinstance(size, int) else None), result_specs))
        return to_tensor_lists(result_specs, results)

    stacked = run_batched(trace(flat, values), size, values, fallback_to_while_loop, warn)
    return from_tensor_lists(found[0], stacked)
