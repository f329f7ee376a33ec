"""Loops over the rows of tensors: `tf.map_fn`, `tf.scan`, `tf.foldl` and `tf.foldr`.

As for `tf.while_loop`, `parallel_iterations` and `swap_memory` have no effect.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw, registry
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec, TypeSpec, described, is_composite_or_spec, type_spec_from_value
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.type_spec import from_tensor_lists, to_tensor_lists
from thalweg._engine.functional.control.structures import check_alike
from thalweg._engine.functional.control.tensor_array import TensorArray
from thalweg._engine.functional.control.while_loop import while_loop

_ALIKE = "fn must return the structure of fn_output_signature, or else of elems."


class _Rows:
    """A nest of tensors, read along their first axis."""

    def __init__(self, function: Any, elems: Any) -> None:
        if not callable(function):
            raise TypeError(f"fn must be callable, not {function!r}.")
        leaves, self._structure = nest.split(elems)
        if not leaves:
            raise ValueError("elems must hold at least one tensor.")
        self.tensors = [convert_to_tensor(leaf) for leaf in leaves]
        if any(x.shape.rank == 0 for x in self.tensors):
            raise ValueError(
                "elems must have at least one axis, but holds a scalar. A list counts as a nest of tensors."
            )
        counts: set[Any] = {x.shape[0] for x in self.tensors} - {None}
        if len(counts) > 1:
            raise ValueError(f"The tensors in elems must have equally many rows, but have {sorted(counts)}.")
        self.count: Any = counts.pop() if counts else raw.Shape(self.tensors[0])[0]
        self._arrays = [TensorArray(x.dtype, self.count).unstack(x) for x in self.tensors]

    def __getitem__(self, index: Any) -> Any:
        return nest.join(self._structure, [array.read(index) for array in self._arrays])

    def start(self, initializer: Any, reverse: bool) -> tuple[int, Any]:
        """The first turn of a fold, and the state before it."""
        if initializer is None:
            return 1, self[self.position(0, reverse)]
        return 0, nest.map_structure(convert_to_tensor, initializer)

    def position(self, turn: Any, reverse: bool) -> Any:
        return self.count - 1 - turn if reverse else turn

    def loop(self, first: int, step: Callable[..., Any], state: Any, back_prop: bool) -> Any:
        """Replaces the state by `step(turn, state)`, up to the last row."""
        return while_loop(
            lambda turn, _: turn < self.count,
            lambda turn, state: (turn + 1, step(turn, state)),
            (first, state),
            back_prop=back_prop,
        )[1]


def _written(arrays: Sequence[TensorArray], index: Any, values: Any) -> list[TensorArray]:
    return [array.write(index, value) for array, value in zip(arrays, nest.flatten(values))]


def _map_composites(fn: Callable[[Any], Any], elems: Any, signature: Any, **options: Any) -> Any:
    """Carries each composite through the loop as the list of tensors that its spec makes of it."""
    elems, specs = described(elems)
    row_specs = nest.map_structure(lambda spec: spec._unbatch(), specs)
    if signature is None:
        signature = nest.map_structure(lambda x: x.dtype if type(x) is TensorSpec else x, row_specs)
    wanted = nest.map_structure(lambda x: x if isinstance(x, TypeSpec) else TensorSpec(None, x), signature)
    flat = nest.flatten(wanted)

    def on_rows(tensors: list[Tensor]) -> list[Tensor]:
        result = fn(from_tensor_lists(row_specs, tensors))
        check_alike(wanted, nest.map_structure(id, result), _ALIKE)  # which would open composites, and not specs
        for spec, y in zip(flat, nest.flatten(result)):
            if type(spec) is not TensorSpec and not spec.is_compatible_with(y):
                raise ValueError(f"fn returned a {type_spec_from_value(y)} for a {spec}. Set fn_output_signature.")
        return to_tensor_lists(wanted, result)

    inputs = to_tensor_lists(specs, elems, batched=True)
    stacked = map_fn(on_rows, inputs, fn_output_signature=[x for y in flat for x in y._flat_tensor_specs], **options)
    count = next((x.shape[0] for x in inputs if x.shape[0] is not None), None)
    return from_tensor_lists(nest.map_structure(lambda spec: spec._batch(count), wanted), stacked)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Calls `fn` on each row of a tensor, or of a nest of tensors, and stacks the results.

    `fn_output_signature`, a nest of dtypes or specs, is needed if the results differ from the rows in either.
    """
    signature = dtype if fn_output_signature is None else fn_output_signature
    fn = fn if context.graph is None or not callable(fn) else registry.autograph().convert(fn)
    if any(map(is_composite_or_spec, nest.flatten((elems, signature)))):
        return _map_composites(fn, elems, signature, back_prop=back_prop, infer_shape=infer_shape, name=name)
    with name_scope(name or "map"):
        rows = _Rows(fn, elems)
        if signature is None:
            signature = nest.join(nest.split(elems)[1], [x.dtype for x in rows.tensors])
        specs = [x if isinstance(x, TensorSpec) else TensorSpec(None, as_dtype(x)) for x in nest.flatten(signature)]

        def step(turn: Tensor, arrays: list[TensorArray]) -> list[TensorArray]:
            result = fn(rows[turn])
            check_alike(signature, result, _ALIKE)
            for spec, value in zip(specs, nest.flatten(result)):
                if isinstance(value, Tensor) and value.dtype is not spec.dtype:
                    raise ValueError(
                        f"fn returned {value.dtype.name} where {spec.dtype.name} is expected. Set fn_output_signature."
                    )
            return _written(arrays, turn, result)

        arrays = [TensorArray(x.dtype, rows.count, infer_shape=infer_shape, element_shape=x.shape) for x in specs]
        return nest.join(nest.split(signature)[1], [x.stack() for x in rows.loop(0, step, arrays, back_prop)])


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each `state = fn(state, row)`. Without an initializer, the first row is the first state."""
    with name_scope(name or "scan"):
        rows = _Rows(fn, elems)
        first, state = rows.start(initializer, reverse)
        leaves, structure = nest.split(state)
        shapes = [x.shape if infer_shape else TensorShape(None) for x in leaves]
        arrays = [
            TensorArray(x.dtype, rows.count, infer_shape=infer_shape, element_shape=s) for x, s in zip(leaves, shapes)
        ]
        if first:
            arrays = _written(arrays, rows.position(0, reverse), state)

        def step(turn: Tensor, carried: Any) -> Any:
            index = rows.position(turn, reverse)
            new = fn(carried[0], rows[index])
            check_alike(state, new, "fn must return the structure of the initializer, or else of elems.")
            return nest.join(structure, nest.flatten(new)), _written(carried[1], index, new)

        return nest.join(structure, [x.stack() for x in rows.loop(first, step, (state, arrays), back_prop)[1]])


def _fold(fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, back_prop: bool, reverse: bool) -> Any:
    rows = _Rows(fn, elems)
    first, state = rows.start(initializer, reverse)
    return rows.loop(first, lambda turn, state: fn(state, rows[rows.position(turn, reverse)]), state, back_prop)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `state = fn(state, row)`, from the first row on. Without an initializer, that row is the first state."""
    with name_scope(name or "foldl"):
        return _fold(fn, elems, initializer, back_prop, reverse=False)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Like `foldl`, from the last row back."""
    with name_scope(name or "foldr"):
        return _fold(fn, elems, initializer, back_prop, reverse=True)
