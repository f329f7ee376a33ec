"""`tf.while_loop`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.spec import is_composite, type_spec_from_value
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.type_spec import split_specs
from thalweg._engine.functional.control import bodies, structures
from thalweg._engine.functional.control.cond import as_condition
from thalweg._engine.functional.control.loops import while_op


def flat_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Iterable[Tensor]],
    initial: Sequence[Tensor],
    shapes: Sequence[TensorShape],
    name: str = "while",
) -> list[Tensor]:
    """Traces a While over a list of tensors, which have these shapes in every turn. It checks nothing."""
    graphs = []
    for role, function in (("cond", lambda *values: [cond(*values)]), ("body", body)):
        graph = FuncGraph(f"{name.strip('/').replace('/', '_')}_{role}")
        for tensor, shape in zip(initial, shapes, strict=True):
            bodies.add_input(graph, tensor, shape)
        graphs.append(bodies.trace(graph, function))
    return while_op(graphs[0], graphs[1], initial, name)


def _paired(value: Any, given: Any) -> list[tuple[Any, Any]]:
    """Each tensor or composite in a loop variable, with its part of `shape_invariants`."""
    if isinstance(value, Mapping) and isinstance(given, Mapping) and value.keys() == given.keys():
        return [pair for key in sorted(value) for pair in _paired(value[key], given[key])]
    if isinstance(value, Sequence) and isinstance(given, Sequence) and nest.is_nested(value):
        if len(value) == len(given):
            return [pair for items in zip(value, given) for pair in _paired(*items)]
    elif nest.is_nested(value):
        if type(value) is type(given) and not isinstance(value, Mapping):
            return _paired(nest.flatten(value), nest.flatten(given))
    else:
        return [(value, given)]
    raise ValueError(f"shape_invariants must have the structure of loop_vars, but has {given!r} for {value!r}.")


def _leaf_shapes(value: Any, given: Any) -> list[TensorShape]:
    if not is_composite(value):
        return [] if value is None else [as_shape(getattr(given, "shape", given))]
    tensors = structures.present(nest.flatten(value, expand_composites=True))
    specs = structures.present(split_specs(getattr(given, "_component_specs", None))[0])
    if len(specs) == len(tensors):
        return [spec.shape for spec in specs]
    return [TensorShape(None if x.shape.rank is None else [None] * x.shape.rank) for x in tensors]


def invariant_shapes(value: Any, given: Any) -> list[TensorShape]:
    """A shape for each tensor in a loop variable, from its part of `shape_invariants`."""
    return [shape for pair in _paired(value, given) for shape in _leaf_shapes(*pair)]


def implied_invariants(value: Any) -> list[tuple[Any, Any]]:
    """The composites in a loop variable whose specs let some sizes vary, such as the number of values; with those."""
    specs = [(x, type_spec_from_value(x)) for x in nest.flatten(value) if is_composite(x)]
    return [(x, spec) for x, spec in specs if hasattr(spec, "_component_specs")]


def loosened(value: Any, invariants: Iterable[tuple[Any, Any]]) -> Any:
    """The form of a loop variable, whose composites claim no more of their own shapes than their invariants do."""
    given = {id(x): part for pair in invariants for x, part in _paired(*pair) if hasattr(x, "__tf_loosened__")}
    return nest.map_structure(lambda x: x.__tf_loosened__(given[id(x)]) if id(x) in given else x, value)


def check_composite_shapes(before: Any, after: Any) -> None:
    """Raises ValueError if a turn plainly changes the shape that the body was traced for."""
    for x, y in zip(nest.flatten(before), nest.flatten(after)):
        if not hasattr(x, "__tf_loosened__") or type(y) is not type(x):
            continue
        old, new = (z.__tf_spec__() if hasattr(z, "__tf_spec__") else z.shape for z in (x, y))
        if not old.is_compatible_with(new):
            raise ValueError(
                f"A {type(x).__name__} is like {old!r} before a loop, but {new!r} after one turn. "
                "If that may change, give it a spec with a partial shape in shape_invariants."
            )


def _as_loop_vars(result: Any, loop_vars: Sequence[Any]) -> list[Any]:
    """What the body returned, as a list. The one variable of a loop may come bare."""
    bare = not isinstance(result, list | tuple) or (len(loop_vars) == 1 and len(result) != 1)
    values = [result] if bare else list(result)
    structures.check_alike(list(loop_vars), values, "The body of a loop must return the structure of its loop_vars.")
    return values


def _traced(cond: Any, body: Any, loop_vars: list[Any], shape_invariants: Any, limit: Any, name: str) -> list[Any]:
    initial = structures.as_tensors(loop_vars, "loop_vars")
    places = [index for index, x in enumerate(initial) if x is not None]
    tensors = structures.present(initial)
    if shape_invariants is None:
        pairs = [zip(nest.flatten(x, True), invariant_shapes(x, spec)) for x, spec in implied_invariants(loop_vars)]
        implied = {id(x): shape for x, shape in itertools.chain(*pairs)}
        shapes = [implied.get(id(x), x.shape) for x in tensors]
    else:
        shapes, loop_vars = (
            invariant_shapes(loop_vars, shape_invariants),
            loosened(loop_vars, [(loop_vars, shape_invariants)]),
        )
    for index, tensor, shape in zip(places, tensors, shapes):
        if not tensor.shape.is_subtype_of(shape):
            raise ValueError(
                f"loop_vars{structures.place_of(loop_vars, index)} starts with shape {tensor.shape}, "
                f"which doesn't fit its shape invariant {shape}."
            )
    count, alternatives = len(tensors), [loop_vars]

    def test(*values: Tensor) -> Tensor:
        result = as_condition(cond(*structures.rebuilt([loop_vars], values[:count])), "The result of a loop's cond")
        return result if limit is None else raw.LogicalAnd(values[count] < limit, result)

    def turn(*values: Tensor) -> list[Tensor]:
        alternatives.append(result := _as_loop_vars(body(*structures.rebuilt([loop_vars], values[:count])), loop_vars))
        check_composite_shapes(loop_vars, result)
        new = structures.as_tensors(result, "body()", initial)
        for index, kinds in enumerate(zip(map(structures.kind_of, initial), map(structures.kind_of, new))):
            if kinds[0] != kinds[1]:
                raise TypeError(
                    f"loop_vars{structures.place_of(loop_vars, index)} is {kinds[0]} before the loop, but {kinds[1]} "
                    "after one turn. Start it with the dtype that the body gives, or use tf.cast in the body."
                )
        for index, after, shape in zip(places, structures.present(new), shapes):
            if not after.shape.is_subtype_of(shape):
                raise ValueError(
                    f"loop_vars{structures.place_of(loop_vars, index)} must have shape {shape} in every turn, but has "
                    f"{after.shape} after the first. If it may change, give it the entry "
                    f"tf.{shape.most_specific_compatible_shape(after.shape)!r} in shape_invariants. "
                    "If it doesn't change, say so with set_shape."
                )
        return [*structures.present(new), *(counter + 1 for counter in values[count:])]

    counter = [] if limit is None else [convert_to_tensor(0, limit.dtype)]
    results = flat_loop(test, turn, tensors + counter, shapes + [x.shape for x in counter], name)
    return structures.rebuilt(alternatives, results[:count])


def _run(cond: Any, body: Any, loop_vars: list[Any], limit: Any) -> list[Any]:
    turns, most = 0, None if limit is None else int(limit)
    while (most is None or turns < most) and cond(*loop_vars):
        loop_vars, turns = _as_loop_vars(body(*loop_vars), loop_vars), turns + 1
    return nest.map_structure(
        lambda x: x if x is None or hasattr(x, "__tf_flatten__") else convert_to_tensor(x), loop_vars
    )


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and returns the last values.

    Args:
        cond: gives a bool scalar.
        body: gives the next values, with the same structure and dtypes.
        loop_vars: a list or tuple of tensors, composites and nests of them.
        shape_invariants: in a graph, a partial shape for each variable, if any changes its shape.
        parallel_iterations: has no effect: turns run in order, and the ops within them use the threads.
        back_prop: if false, gradients stop at the results.
        swap_memory: has no effect.
        maximum_iterations: a scalar that limits the number of turns.
        name: the op's name.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("The cond and body of a loop must be functions.")
    if parallel_iterations < 1:
        raise TypeError(f"parallel_iterations must be at least 1, not {parallel_iterations}.")
    limit = None if maximum_iterations is None else convert_to_tensor(maximum_iterations)
    if limit is not None and (limit.shape.rank or not limit.dtype.is_integer):
        raise ValueError(f"maximum_iterations must be an integer scalar, not {limit!r}.")
    if not isinstance(loop_vars, list | tuple):
        invariants = None if shape_invariants is None else [shape_invariants]
        return while_loop(cond, body, [loop_vars], invariants, 1, back_prop, swap_memory, limit, name)[0]
    if context.graph is None:
        results = _run(cond, body, list(loop_vars), limit)
    else:
        results = _traced(cond, body, list(loop_vars), shape_invariants, limit, name or "while")
    if not back_prop:
        results = structures.rebuilt(
            [results], [raw.StopGradient(x) for x in structures.present(nest.flatten(results, True))]
        )
    return getattr(loop_vars, "_make", list if isinstance(loop_vars, list) else tuple)(results)
