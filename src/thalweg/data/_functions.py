"""Traces the functions that transformations take, and calls the ops that hold them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import thalweg as tf
from thalweg._engine.base import dtypes, settings
from thalweg._engine.core import registry
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.lifting import TracedGraph
from thalweg._engine.core.raw_op import FAULTS, RawOp, dispatch, explain
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.control import bodies
from thalweg.data._elements import Layout, normalised


class Traced(NamedTuple):
    """A function of an element's flat tensors and then of the tensors that it captures."""

    graph: FuncGraph
    captured: list[Tensor]
    layout: Layout  # of what it returns


def converted(function: Any, role: str) -> Callable[..., Any]:
    """A user's function, with AutoGraph."""
    if not callable(function):
        raise TypeError(f"{role} must be a function, not {function!r}.")
    return registry.autograph().convert(function)


def spread(function: Callable[..., Any], element: Any) -> Any:
    """Calls a function on an element, which gives several arguments if it is a plain tuple."""
    return function(*element) if type(element) is tuple else function(element)


def trace(function: Any, layout: Layout, role: str) -> Traced:
    """Traces a function of an element. In debug mode that only finds its results' layout, and it is called eagerly."""
    traced = _trace(function, layout, role)
    if not settings.PROCESS.debug_datasets or context.graph is not None:
        return traced
    results = traced.layout

    def eagerly(*tensors: Tensor) -> list[Tensor]:
        returned = spread(function, layout.decode(tensors))
        return results.encode(normalised(tuple(returned) if type(returned) is list else returned))

    flat = Layout(tuple(map(TensorSpec, layout.shapes, layout.dtypes)))
    called = _trace(lambda *tensors: tf.py_function(eagerly, tensors, list(results.dtypes)), flat, role)
    return called._replace(layout=results)


def _trace(function: Any, layout: Layout, role: str) -> Traced:
    name = re.sub(r"\W", "", getattr(function, "__name__", "")) or role
    function, graph = converted(function, role), TracedGraph(name)
    graph.inputs = [graph.placeholder(*typed, "args") for typed in zip(layout.dtypes, layout.shapes)]
    with graph.as_default():
        returned = spread(function, layout.decode(graph.inputs))
        try:
            element = normalised(tuple(returned) if type(returned) is list else returned)
        except (TypeError, ValueError) as problem:
            raise TypeError(
                f"{role} must return tensors, composites or None, in tuples and dicts, but returned {returned!r}."
            ) from problem
        results = Layout.of(element)
        graph.outputs = list(map(graph.capture, results.encode(element)))
    captured = bodies.close([graph])
    graph.enclosing = None
    return Traced(graph, captured, results)


def trace_scalar(function: Any, layout: Layout, role: str, dtype: dtypes.DType) -> Traced:
    """Traces a function that must return one scalar of this dtype."""
    traced = trace(function, layout, role)
    spec = traced.layout.spec
    if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(TensorSpec([], dtype)):
        raise ValueError(f"{role} must return a scalar of dtype {dtype.name}, but returns {spec!r}.")
    return traced


def trace_with_state(
    function: Any, state: Layout, element: Layout, role: str, new_state: Callable[[Any], Any]
) -> tuple[Traced, Layout]:
    """Traces `function(state, element)`, with the state's shapes widened until they hold for the next state too."""
    while True:
        traced = trace(function, Layout((state.spec, element.spec)), role)
        after = Layout(new_state(traced.layout.spec))
        wider = state.joined(after, f"The state must keep its structure and dtypes through {role}")
        if all(a.is_subtype_of(b) for a, b in zip(wider.leaves, state.leaves)):
            return traced, wider
        state = wider


def count(value: Any, default: int | None = None) -> Tensor:
    """An argument as int64, as the ops take their counts."""
    tensor = convert_to_tensor(default if value is None else value, dtype_hint=dtypes.int64)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Expected an integer, but got {value!r}.")
    return tensor if tensor.dtype is dtypes.int64 else registry.op("Cast")(tensor, DstT=dtypes.int64)


def call(op: str | RawOp, inputs: Sequence[Any], layout: Layout | None, name: str | None = None, **attrs: Any) -> Any:
    """Calls an op whose elements have this layout. It goes past the op's cache, which would keep functions alive."""
    op = registry.op(op) if isinstance(op, str) else op
    signature = op.signature
    described = {**(layout.attrs if layout else {}), "metadata": _metadata(name)}
    attrs |= {key: x for key, x in described.items() if key in signature.parameters or key in signature.defaults}
    tensors, counts = signature.convert(inputs)
    try:
        bound = bodies.bind(op, tensors, counts, **attrs)
    except FAULTS as fault:
        raise explain(fault, op.name, tensors) from None
    return bound.results(dispatch(bound, tensors))


def _metadata(name: str | None) -> bytes:
    if not name:
        return b""
    if not name.isidentifier():
        raise ValueError(f"A transformation's name must be an identifier, unlike {name!r}.")
    return registry.interchange().schemas.message("data.Metadata")(name=name.encode()).SerializeToString()


def determinism(deterministic: bool | None) -> str:
    """The attribute `deterministic`."""
    return "default" if deterministic is None else str(bool(deterministic)).lower()
