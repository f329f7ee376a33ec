"""What a Session works out once for each combination of fetches and feeds."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.pruning import needed_operations, prune
from thalweg._engine.core.sparse_tensor import SparseTensor, SparseTensorValue, parts_of
from thalweg._engine.core.tensor import SymbolicTensor
from thalweg._engine.functional.feeding import check_feedable, fed_array
from thalweg._engine.functional.session_state import DECLARATIONS, SessionState, declaration_of
from thalweg._engine.tracing.concrete import ConcreteFunction


class IndexedSlicesValue(NamedTuple):
    """A fetched IndexedSlices."""

    values: Any
    indices: Any
    dense_shape: Any


def find(graph: Graph, item: Any, role: str, allow_operation: bool = True) -> Any:
    """The tensor or operation that a fetch or a feed's key stands for."""
    try:
        return graph.as_graph_element(item, allow_operation=allow_operation)
    except (TypeError, ValueError, KeyError) as problem:
        error = TypeError if isinstance(problem, TypeError) or not allow_operation else ValueError
        raise error(f"Can't {role} {item!r} in this session. {problem.args[0]}") from None


class Plan:
    """A function from the values of the feeds to those of the fetches, with what it needs of the graph."""

    def __init__(self, graph: Graph, state: SessionState, fetches: Sequence[Any], feeds: Sequence[Any]) -> None:
        self._graph, self._state = graph, state
        # Feeding a variable feeds the read that its ordinary uses share.
        self._feeds = [find(graph, getattr(key, "snapshot", key), "feed", allow_operation=False) for key in feeds]
        self._fed_variables = {
            declaration: key for key in feeds if (declaration := find(graph, key, "feed").op).type in DECLARATIONS
        }
        for tensor in self._feeds:
            check_feedable(tensor)
        self._tensors: list[SymbolicTensor] = []
        self._targets: list[Operation] = []
        self._getters = [self._getter(fetch) for fetch in fetches]
        self._check_fed_variables()
        body = prune(graph, self._feeds, self._tensors, self._targets, "session", state.copy)
        self._function = ConcreteFunction(body, inspect.Signature(), ((), {}), list(body.outputs))

    def _getter(self, fetch: Any) -> Callable[[list[Any]], Any]:
        """Notes what a fetch needs, and says how to get its value from the function's results."""
        if isinstance(fetch, IndexedSlices):
            parts = [x if x is None else self._getter(x) for x in (fetch.values, fetch.indices, fetch.dense_shape)]
            return lambda results: IndexedSlicesValue(*[part and part(results) for part in parts])
        if isinstance(fetch, SparseTensor):
            getters = list(map(self._getter, parts_of(fetch)))
            return lambda results: SparseTensorValue(*[get(results) for get in getters])
        if hasattr(fetch, "__tf_fetched__"):
            getters = list(map(self._getter, fetch.__tf_flatten__()[1]))
            return lambda results: fetch.__tf_fetched__([get(results) for get in getters])
        element = find(self._graph, fetch, "fetch")
        if not self._graph.is_fetchable(element):
            raise ValueError(f"{element.name} can't be fetched: prevent_fetching was called for its op.")
        if isinstance(element, Operation):
            self._targets.append(element)
            return lambda results: None
        if element.op in self._fed_variables:
            key = self._fed_variables[element.op]
            element = getattr(key, "snapshot", element)
        elif element.op.type in DECLARATIONS:
            variable = self._state.variable(element.op)

            def read(results: list[Any]) -> Array:  # after the run, and so after its updates
                variable.require(variable.ready.read())
                with variable.lock:
                    return variable.current().copy()[()]

            return read
        if element.dtype in (dtypes.resource, dtypes.variant):
            raise TypeError(f"Can't fetch {element.name}: a tensor of dtype {element.dtype.name} has no NumPy value.")
        index = len(self._tensors)
        self._tensors.append(element)
        return lambda results: results[index].numpy()

    def _check_fed_variables(self) -> None:
        """Refuses a run that would use both a variable's fed value and its stored one."""
        if not self._fed_variables:
            return
        fed = set(map(id, self._feeds))
        for operation in needed_operations(self._graph, self._feeds, self._tensors, self._targets):
            for x in operation.inputs:
                by_value = id(x) in fed and not operation.bound.op.effects
                if not by_value and declaration_of(x) in self._fed_variables:
                    raise ValueError(f"Can't feed the variable {x.name}, because {operation.name!r} uses it directly.")

    def run(self, values: Sequence[Any]) -> list[Any]:
        """One result for each fetch. No graph or tape may be listening."""
        results = self._function.run(list(map(fed_array, self._feeds, values)))
        return [get(results) for get in self._getters]
