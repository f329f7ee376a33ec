"""V1 code as a function that keeps V1's rule: only what the results need is run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core import pruning
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.core.lowering import has_effects
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.tracing.concrete import ConcreteFunction, trace

_ANY_CALL = inspect.signature(lambda *args, **kwargs: None)


class WrappedFunction(ConcreteFunction):
    """A concrete function whose graph may hold more than a call runs, and from which others can be cut."""

    def __init__(
        self, graph: FuncGraph, signature: inspect.Signature, arguments: Any, results: Any, targets: Sequence[Operation]
    ) -> None:
        """`targets` are the ops that a call runs besides those that the graph's outputs need."""
        super().__init__(graph, signature, arguments, results)
        self._targets = targets
        self._needed: ConcreteFunction | None = None

    def call_flat(self, tensors: Sequence[Any]) -> Any:
        """Runs the part of the graph that is needed."""
        if self._needed is None:
            body = pruning.prune(self.graph, self.graph.inputs, self.graph.outputs, self._targets, self.name)
            self._needed = ConcreteFunction(body, self._signature, self._pattern, self.structured_outputs)
        return self._needed.call_flat(tensors)

    def prune(self, feeds: Any, fetches: Any, name: str | None = None, input_signature: Any = None) -> WrappedFunction:
        """A function from some of the graph's tensors to others.

        Args:
            feeds: a nest of tensors or their names. The function takes them flat, by position or by name.
            fetches: a nest of tensors, ops or their names. The function returns that nest, with None for each op.
            name: the function's name.
            input_signature: `(args, kwargs)` with a TensorSpec for each feed, if it should take them like that.
        """
        return cut(self.graph, pruning.copy_operation, feeds, fetches, name, input_signature)


def cut(
    graph: Graph,
    copy: Callable[..., Any],
    feeds: Any,
    fetches: Any,
    name: str | None = None,
    input_signature: Any = None,
) -> WrappedFunction:
    """`WrappedFunction.prune` for any graph. `copy` adds one of its ops to the new function."""
    inputs = [graph.as_graph_element(x, allow_operation=False) for x in nest.flatten(feeds)]
    leaves, structure = nest.split(fetches, expand_composites=True)
    elements = [None if x is None else graph.as_graph_element(x) for x in leaves]
    targets = [x for x in elements if isinstance(x, Operation)]
    outputs = [x for x in elements if not isinstance(x, Operation | None)]
    body = pruning.prune(graph, inputs, outputs, targets, name or "pruned", copy)
    copies = iter(body.outputs)
    results = nest.join(structure, [None if isinstance(x, Operation | None) else next(copies) for x in elements])
    arguments: Any = input_signature or (tuple(TensorSpec(x.shape, x.dtype, x.op.name) for x in inputs), {})
    effects = list(filter(has_effects, body.get_operations()))
    return WrappedFunction(body, _ANY_CALL, arguments, results, effects)


def wrap_function(fn: Callable[..., Any], signature: Sequence[Any], name: str | None = None) -> WrappedFunction:
    """Traces V1 code once, on arguments in which TensorSpecs stand for tensors.

    Unlike with tf.function, an op runs only if the results need it, and `prune` can cut out other functions.
    """
    targets: list[Operation] = []

    def call(*args: Any) -> Any:
        context.graph.orders_effects = False
        results = fn(*args)
        targets.extend(x for x in nest.flatten(results) if isinstance(x, Operation))
        return results

    traced = trace(name or "wrapped_function", call, _ANY_CALL, (tuple(signature), {}))
    return WrappedFunction(
        traced.graph, _ANY_CALL, traced.structured_input_signature, traced.structured_outputs, targets
    )
