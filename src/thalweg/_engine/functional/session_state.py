"""A Session's own copy of all that a graph's ops keep between runs: variables, tables and random streams."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.pruning import copy_operation, prune
from thalweg._engine.core.tensor import SymbolicTensor
from thalweg._engine.ops import resources
from thalweg._engine.ops.declarations import REFERENCES
from thalweg._engine.ops.variables import BY_HANDLE, Declared

DECLARATIONS = ("VarHandleOp", *REFERENCES)
_serials = itertools.count()


def is_declaration(operation: Operation) -> bool:
    """Whether an op declares a variable of a kind that can exist here."""
    return operation.type in DECLARATIONS and "_foreign" not in operation.attrs


def declaration_of(tensor: SymbolicTensor) -> Operation | None:
    """The op that declares the variable which a tensor is a handle or reference to."""
    operation = tensor.op
    while operation.type in BY_HANDLE and not BY_HANDLE[operation.type].signature.outputs:  # an update gives its first
        operation = operation.inputs[0].op
    return operation if is_declaration(operation) else None


def _has_state(operation: Operation) -> bool:
    held = [item for value in operation.attrs.values() for item in (value if type(value) is tuple else (value,))]
    inner = (op for body in held if isinstance(body, FuncGraph) for op in body.get_operations())
    return bool(operation.bound.op.state) or any(map(_has_state, inner))


class SessionState:
    """Copies a graph's ops into the functions of one Session, with that session's state in place of the graph's."""

    def __init__(self, prefix: str = "/session") -> None:
        self._variables: dict[tuple[str, str], Declared] = {}
        self._stateful: dict[Operation, BoundOp] = {}
        self._suffix = f"{prefix}{next(_serials)}"

    def variable(self, declaration: Operation) -> Declared:
        """The variable that an op declares. Ops with one `shared_name` declare the same one."""
        attrs = declaration.attrs
        key = attrs["container"], attrs["shared_name"] or declaration.name
        if key not in self._variables:
            self._variables.setdefault(key, Declared(key[1], attrs["dtype"], attrs["shape"]))
        return self._variables[key]

    def storages(self) -> list[Any]:
        """The values of the variables that the session has met, and the flags that say whether they have one."""
        return [storage for variable in list(self._variables.values()) for storage in (variable, variable.ready)]

    def handle(self, declaration: Operation) -> Any:
        """A handle to that variable, in the current graph."""
        return raw.Const(value=np.array(self.variable(declaration), object), dtype=dtypes.resource)

    def _read(self, declaration: Operation) -> Any:
        return raw.ReadVariableOp(self.handle(declaration), dtype=declaration.attrs["dtype"], name=declaration.name)

    def _latest(self, user: Operation, original: SymbolicTensor, copy: SymbolicTensor) -> SymbolicTensor:
        """A new read in place of a reference. An op that waits for others sees through snapshots and updates too."""
        source = original.op
        if user.control_inputs and source.type == "Identity" and not source.control_inputs:
            source = source.inputs[0].op  # in TensorFlow, the snapshot shares the variable's buffer
        if user.control_inputs and source.type in BY_HANDLE:
            source = declaration_of(source.outputs[0]) or source
        is_fed = any(
            x.op.type == "Placeholder" and x._dtype is not dtypes.resource for x in (copy, *copy.op.inputs[:1])
        )
        return self._read(source) if source.type in REFERENCES and is_declaration(source) and not is_fed else copy

    def copy(self, operation: Operation, inputs: Sequence[SymbolicTensor]) -> Sequence[SymbolicTensor]:
        """Adds the op, or what stands for it, to the current graph. A read that nothing uses will never run."""
        if "_foreign" in operation.attrs:  # it only fails, whatever op it is named after
            return copy_operation(operation, inputs)
        if operation.type in DECLARATIONS:
            return [self._read(operation) if operation.type in REFERENCES else self.handle(operation)]
        inputs = [self._latest(operation, *pair) for pair in zip(operation.inputs, inputs)]
        if operation.type in BY_HANDLE:
            return self._by_handle(operation, inputs)
        bound = operation.bound
        if operation not in self._stateful and _has_state(operation):
            attrs = {name: self._own(value) for name, value in bound.attrs.items()}
            if "shared_name" in attrs:  # a table or the like, which ops of one name share, but only in this session
                attrs["container"] += self._suffix
                attrs["shared_name"] = attrs["shared_name"] or operation.name * self._goes_by_node(operation)
                if "use_node_name_sharing" in attrs:  # without it, TensorFlow's loader would part namesakes
                    attrs["use_node_name_sharing"] = bool(attrs["shared_name"])
            self._stateful.setdefault(operation, BoundOp(bound.op, attrs, bound.counts))
        return context.graph.add(self._stateful.get(operation, bound), inputs, operation.name, operation.origin).outputs

    def _goes_by_node(self, operation: Operation) -> bool:
        """Whether a resource that has no name takes that of its op."""
        return operation.attrs.get("use_node_name_sharing", False)

    def _by_handle(self, operation: Operation, inputs: Sequence[SymbolicTensor]) -> list[SymbolicTensor]:
        """Adds the op that does through handles what this one does through references."""
        op, declarations = BY_HANDLE[operation.type], []
        for argument, x in zip(op.signature.inputs, operation.inputs):
            if argument.type is dtypes.resource:
                if (declaration := declaration_of(x)) is None:
                    raise ValueError(f"{operation.name!r} needs a variable, but is given {x.name}.")
                declarations.append(declaration)
        handles = list(map(self.handle, declarations))
        result = op(*handles, *inputs[len(handles) :], name=operation.name, **operation.bound.parameters)
        context.graph.last_operation.origin = operation.origin
        return [self._read(declarations[0]) if isinstance(result, Operation) else result]

    def close(self) -> None:
        """Ends the ops that are waiting for this session's queues and mutexes."""
        resources.cancel_within(self._suffix)

    def _own(self, attribute: Any) -> Any:
        """An attribute, with this session's state in the functions that it holds."""
        if isinstance(attribute, FuncGraph):
            body = attribute
            return prune(body, body.inputs, body.outputs, lowering.needed_operations(body), body.name, self.copy)
        return tuple(map(self._own, attribute)) if type(attribute) is tuple else attribute
