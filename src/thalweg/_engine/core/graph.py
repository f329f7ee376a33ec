"""Graphs of raw ops."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.origin import user_line
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered, name_scope
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor


class Applied:
    """One application of a raw op, eager or symbolic: what a gradient function is given."""

    __slots__ = ("bound", "inputs", "outputs")

    def __init__(self, bound: BoundOp, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.bound, self.inputs, self.outputs = bound, inputs, outputs

    @property
    def type(self) -> str:
        return self.bound.op.name

    @property
    def attrs(self) -> dict[str, Any]:
        return self.bound.attrs

    @property
    def output(self) -> Tensor:
        """The first output."""
        return self.outputs[0]

    def get_attr(self, name: str) -> Any:
        """An attribute, with strings as bytes and sequences as lists."""
        if name not in self.attrs:
            raise ValueError(f"{self.type} has no attribute {name!r}.")
        value = self.attrs[name]
        return value.encode() if isinstance(value, str) else list(value) if isinstance(value, tuple) else value


class Operation(Applied):
    """A node of a graph."""

    __slots__ = ("graph", "name", "origin")
    inputs: Sequence[SymbolicTensor]
    outputs: Sequence[SymbolicTensor]

    def __init__(self, graph: Graph, name: str, bound: BoundOp, inputs: Sequence[SymbolicTensor], origin: str) -> None:
        inferred = zip(bound.output_dtypes, bound.infer(inputs), strict=True)
        outputs = [SymbolicTensor(self, i, dtype, shape, known) for i, (dtype, (shape, known)) in enumerate(inferred)]
        super().__init__(bound, tuple(inputs), outputs)
        self.graph, self.name, self.origin = graph, name, origin

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


class Graph:
    """Operations in the order in which they were made, which is also the order of their effects."""

    def __init__(self) -> None:
        self._operations: dict[str, Operation] = {}
        self._name_counts: Counter[str] = Counter()

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Adds the ops called inside to this graph, instead of running them."""
        with entered(self), name_scope(""):
            yield self

    def get_operations(self) -> list[Operation]:
        """All operations, in order."""
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        """The operation with this name."""
        if name not in self._operations:
            raise KeyError(f"The graph has no operation named {name!r}.")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> SymbolicTensor:
        """The tensor named `operation:index`."""
        operation, _, index = name.rpartition(":")
        if not index.isdecimal():
            raise ValueError(f"A tensor's name has the form 'operation:index', unlike {name!r}.")
        outputs = self.get_operation_by_name(operation).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"The operation {operation!r} has only {len(outputs)} outputs.")
        return outputs[int(index)]

    def add(self, bound: BoundOp, inputs: Sequence[Tensor], name: str | None, origin: str | None = None) -> Operation:
        """Appends an operation. `origin` says where it comes from, if not from the user's current line."""
        own = [x if type(x) is SymbolicTensor and x.op.graph is self else self.capture(x) for x in inputs]
        unique = base = context.scope + (name or bound.op.name)
        while unique in self._operations:
            self._name_counts[base] += 1
            unique = f"{base}_{self._name_counts[base]}"
        self._operations[unique] = operation = Operation(self, unique, bound, own, origin or user_line())
        return operation

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        """This graph's stand-in for a tensor from outside it."""
        if not isinstance(tensor, EagerTensor):
            raise out_of_scope(tensor)
        return raw.Const(value=tensor._array, dtype=tensor._dtype)


class FuncGraph(Graph):
    """The body of a function: a graph with inputs and outputs, which may use tensors from around it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.outer_graph: Graph | None = context.graph
        self.inputs: list[SymbolicTensor] = []
        self.outputs: list[SymbolicTensor] = []
        self._captures: dict[int, tuple[Tensor, SymbolicTensor]] = {}
        self._variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.created_variables = False

    @property
    def captures(self) -> list[tuple[Tensor, SymbolicTensor]]:
        """Each outside tensor that the body uses, with its stand-in."""
        return list(self._captures.values())

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self._variables.values())

    def note_variable(self, variable: Any) -> None:
        """Remembers that the body uses a variable."""
        self._variables[id(variable)] = variable

    def placeholder(self, dtype: DType, shape: TensorShape, name: str) -> SymbolicTensor:
        """A tensor that callers supply."""
        with self.as_default():
            return raw.Placeholder(dtype=dtype, shape=shape, name=name)

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        if isinstance(tensor, SymbolicTensor):
            graph: Graph | None = self
            while graph is not tensor.graph:
                if not isinstance(graph, FuncGraph):
                    raise out_of_scope(tensor)
                graph = graph.outer_graph
            if graph is self:
                return tensor
        if id(tensor) not in self._captures:
            stand_in = self.placeholder(tensor._dtype, tensor.shape, "captured")
            stand_in._known = tensor._array if isinstance(tensor, EagerTensor) else tensor._known
            self._captures[id(tensor)] = tensor, stand_in
        return self._captures[id(tensor)][1]

    def evaluate(
        self,
        arguments: Sequence[Any],
        captured: Callable[[Tensor], Any],
        apply: Callable[[Operation, list[Any]], Sequence[Any]],
    ) -> list[Any]:
        """Walks the body with other values in place of its tensors. `apply(operation, inputs)` gives the outputs."""
        values: dict[Operation, Sequence[Any]] = {
            x.op: (value,) for x, value in zip(self.inputs, arguments, strict=True)
        }
        values |= {stand_in.op: (captured(tensor),) for tensor, stand_in in self._captures.values()}
        for operation in self._operations.values():
            if operation not in values:
                values[operation] = apply(operation, [values[x.op][x.value_index] for x in operation.inputs])
        return [values[x.op][x.value_index] for x in self.outputs]


def out_of_scope(tensor: Any) -> TypeError:
    """The error for a symbolic tensor that is used outside its graph."""
    return TypeError(
        f"{tensor!r}, made at {tensor.op.origin}, belongs to another graph and has no value here. "
        "Return it from the tf.function that made it, or keep it in a tf.Variable."
    )
