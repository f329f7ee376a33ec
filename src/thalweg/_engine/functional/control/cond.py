"""`tf.cond`, `tf.switch_case` and `tf.case`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Reference, Tensor
from thalweg._engine.functional.control import structures
from thalweg._engine.functional.control.branches import branch_op

Branch = Callable[[], Any]


def _check_callable(functions: Mapping[str, Any]) -> None:
    for role, function in functions.items():
        if not callable(function):
            raise TypeError(f"{role} must be a function of no arguments, such as a lambda, not {function!r}.")


def as_condition(value: Any, role: str) -> Tensor:
    """A bool scalar, for a tensor of one element."""
    tensor = convert_to_tensor(value)
    if any(size not in (1, None) for size in tensor.shape._dims or ()):
        raise ValueError(f"{role} must be a scalar, but has shape {tensor.shape}. Use tf.reduce_all or tf.reduce_any.")
    if tensor.shape.rank != 0:
        tensor = raw.Reshape(tensor, convert_to_tensor([], dtypes.int32))
    return tensor if tensor.dtype is dtypes.bool else raw.NotEqual(tensor, raw.ZerosLike(tensor))


def _mixed_indices(results: Sequence[Any]) -> set[int]:
    """The leaves at which all branches give IndexedSlices, but not with indices of one dtype."""
    return {
        place
        for place, leaves in enumerate(zip(*map(nest.flatten, results)))
        if all(isinstance(x, IndexedSlices) for x in leaves) and len({first_dtype(x.indices) for x in leaves}) > 1
    }


def _widened(result: Any, places: set[int]) -> Any:
    leaves, structure = nest.split(result)
    for place in places:
        rows = leaves[place]
        leaves[place] = IndexedSlices(rows.values, raw.Cast(rows.indices, DstT=dtypes.int64), rows.dense_shape)
    return nest.join(structure, leaves) if places else result


def _traced(selector: Tensor, functions: Mapping[str, Branch], name: str) -> Any:
    graphs, results, columns = [], [], []
    for number, function in enumerate(functions.values()):
        graphs.append(graph := FuncGraph(f"{name.strip('/').replace('/', '_')}_{number}"))
        with graph.as_default():
            results.append(function())
    mixed = _mixed_indices(results)
    for role, graph, result in zip(functions, graphs, results):
        with graph.as_default():
            columns.append(structures.as_tensors(_widened(result, mixed), f"{role}()"))
            graph.outputs = [graph.capture(x) for x in structures.present(columns[-1])]
    first, *others = functions
    for role, result, column in zip(others, results[1:], columns[1:]):
        structures.check_alike(results[0], result, f"{first} and {role} must return the same structure.")
        for index, kinds in enumerate(zip(*(map(structures.kind_of, x) for x in (columns[0], column)))):
            if kinds[0] != kinds[1]:
                where = structures.place_of(result, index)
                raise TypeError(
                    f"{first}(){where} is {kinds[0]}, but {role}(){where} is {kinds[1]}. "
                    + ("Return a tensor from both." if "None" in kinds else "Give them one dtype, with tf.cast.")
                )
    return structures.rebuilt(results, branch_op(selector, graphs, name=name))


def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    """`true_fn()` if the scalar `pred` is true, or else `false_fn()`. In a graph, both are traced and one is run."""
    functions = {"true_fn": true_fn, "false_fn": false_fn}
    _check_callable(functions)
    if context.graph is None:
        return true_fn() if pred else false_fn()
    return _traced(as_condition(pred, "The pred of tf.cond"), functions, name or "cond")


def switch_case(branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str = "switch_case") -> Any:
    """Calls the function that an int32 scalar picks. Any other index picks `default`, or else the last function.

    `branch_fns` is a list of functions, a list of (index, function) pairs, or a dict.
    """
    if not isinstance(branch_fns, list | tuple | dict):
        raise TypeError(f"branch_fns must be a list, tuple or dict, not {branch_fns!r}.")
    if not branch_fns:
        raise ValueError("branch_fns must hold at least one function.")
    items = branch_fns.items() if isinstance(branch_fns, dict) else branch_fns
    pairs: list[Any] = list(enumerate(items) if all(map(callable, items)) else items)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], int) for pair in pairs):
        raise TypeError(f"branch_fns must hold functions or (int, function) pairs, but is {branch_fns!r}.")
    if (keys := sorted(key for key, _ in pairs)) != list(range(len(pairs))):
        raise ValueError(f"The indices in branch_fns must be 0 to {len(pairs) - 1}, once each, but are {keys}.")
    functions = {f"branch_fns[{key}]": dict(pairs)[key] for key in keys}
    functions |= {} if default is None else {"default": default}
    _check_callable(functions)
    index = convert_to_tensor(branch_index)
    if not index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer, not {index.dtype.name}.")
    if context.graph is None:
        return list(functions.values())[int(index) if 0 <= int(index) < len(functions) else -1]()
    if index.dtype is not dtypes.int32:
        wide = raw.Cast(index, DstT=dtypes.int64)
        index = raw.Cast(raw.Maximum(raw.Minimum(wide, len(functions)), -1), DstT=dtypes.int32)
    return _traced(index, functions, name)


def case(
    pred_fn_pairs: Any, default: Branch | None = None, exclusive: bool = False, strict: bool = False, name: str = "case"
) -> Any:
    """Calls the function of the first (predicate, function) pair whose predicate is true, or else `default`.

    With `exclusive`, it is an error if more than one is true. Unless `strict`, a list of one result is unpacked.
    """
    if isinstance(pred_fn_pairs, Mapping):
        pred_fn_pairs = [(k.deref() if isinstance(k, Reference) else k, f) for k, f in pred_fn_pairs.items()]
    if not isinstance(pred_fn_pairs, Sequence) or not all(isinstance(x, tuple) and len(x) == 2 for x in pred_fn_pairs):
        raise TypeError(f"pred_fn_pairs must be a list of (predicate, function) tuples, not {pred_fn_pairs!r}.")
    if not pred_fn_pairs and default is None:
        raise ValueError("tf.case needs at least one pair, or a default.")
    predicates = [convert_to_tensor(pred) for pred, _ in pred_fn_pairs]
    if any(pred.dtype is not dtypes.bool for pred in predicates):
        raise TypeError("Each predicate of tf.case must be a bool scalar.")
    functions = [function for _, function in pred_fn_pairs] + ([] if default is None else [default])
    _check_callable({f"Function {number} of tf.case": function for number, function in enumerate(functions)})
    flags = raw.Pack([*(as_condition(pred, "A predicate of tf.case") for pred in predicates), True])
    count = raw.Sum(raw.Cast(flags[:-1], DstT=dtypes.int32), 0)
    if exclusive:
        raw.Assert(count <= 1, ["More than one predicate of an exclusive tf.case is true:", flags[:-1]], summarize=-1)
    if default is None:
        raw.Assert(count > 0, ["No predicate of tf.case is true, and it has no default."])

    def unpacked(function: Branch) -> Branch:
        def call() -> Any:
            result = function()
            return result[0] if not strict and type(result) in (list, tuple) and len(result) == 1 else result

        return call

    first_true = raw.Min(raw.SelectV2(flags, list(range(len(predicates) + 1)), len(predicates)), 0)
    return switch_case(first_true, list(map(unpacked, functions)), name=name)
