"""Walks a graph of raw ops, folds what is constant, and has a rule turn each other op into builtin ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import FuncGraph, Operation, out_of_scope
from thalweg._engine.core.tensor import EagerTensor, Tensor, static_value
from thalweg.lite._conversion.steps import HANDLE, Body, Step, Value, constant

Rule = Callable[..., Sequence[Value]]  # called with the builder, the operation and its inputs
Assigned = dict[Any, Value]  # the variables that the model assigns to, with their first values
RULES: dict[str, Rule] = {}

_READS = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"}
_DROPPED = {"NoOp", "Assert", "PrintV2"}
_COMPUTED = {np.dtype(name) for name in ("float32", "int32", "int64", "bool")}
_MOVED = _COMPUTED | {np.dtype(name) for name in ("int8", "uint8", "int16")}
_MOVERS = {"RESHAPE", "TRANSPOSE", "GATHER", "STRIDED_SLICE", "SLICE", "CONCATENATION", "PACK", "SHAPE", "WHILE", "IF"}
_CAST = _MOVED | {np.dtype(name) for name in ("float16", "float64", "uint16", "uint32")}
# The most axes that LiteRT's kernels take. Beyond that, some end the process.
_MOST_AXES = {
    name: limit
    for limit, names in {
        4: "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR FLOOR_DIV FLOOR_MOD POW "
        "SQUARED_DIFFERENCE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
        5: "BATCH_MATMUL DIV MAXIMUM MINIMUM PAD PADV2 SELECT_V2 SLICE STRIDED_SLICE",
        6: "ADD MUL SUB TRANSPOSE",
    }.items()
    for name in names.split()
}


class Refusal(Exception):
    """A rule can't translate this use of its op. The message completes a sentence about the op."""


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Makes a function the rule of these raw ops."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def expansion(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Translates these raw ops as the other raw ops that `function(operation, *tensors)` calls."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        rule(*names)(lambda b, op, *inputs: b.call(lambda *tensors: function(op, *tensors), *inputs))
        return function

    return register


def known(value: Value | Tensor, what: str) -> Any:
    """The array of an operand that must be constant."""
    data = value.data if isinstance(value, Value) else static_value(value)
    if data is None:
        raise Refusal(f"needs constant {what}")
    return data


def rank(value: Value | Tensor) -> int:
    """The rank of an operand whose rank must be known."""
    if value.shape.rank is None:
        raise Refusal("needs operands of known rank")
    return value.shape.rank


def like(tensor: Tensor) -> Value:
    """A new value with a tensor's dtype and static shape."""
    return Value(tensor._dtype.numpy, tensor.shape, getattr(tensor, "name", "").removesuffix(":0"))


def eager(value: Value) -> EagerTensor:
    """A constant as a tensor."""
    is_handle = value.dtype == object and not value.data.ndim and not isinstance(value.data.item(), bytes)
    return EagerTensor(value.data, dtypes.resource if is_handle else dtypes.as_dtype(value.dtype))


def _can_fold(op: Operation, inputs: Sequence[Value], assigned: Assigned) -> bool:
    if any(x.data is None for x in inputs) or any(x._dtype is dtypes.variant for x in (*op.inputs, *op.outputs)):
        return False
    return inputs[0].data.item() not in assigned if op.type in _READS else not lowering.has_effects(op)


def _problem(op: str, values: Sequence[Value]) -> str:
    """Why a builtin can't take and give these values, if it can't."""
    allowed = _CAST if op == "CAST" else _MOVED if op in _MOVERS else _COMPUTED
    for x in values:
        if x.dtype not in allowed and x.dtype != HANDLE:
            return f"has no builtin for {'strings or handles' if x.dtype == object else x.dtype}"
        if op in _MOST_AXES and (x.shape.rank or 0) > _MOST_AXES[op]:
            return f"has no builtin for more than {_MOST_AXES[op]} axes"
    return ""


class Builder:
    """Adds steps to one body."""

    def __init__(self, name: str, inputs: Sequence[Value], assigned: Assigned) -> None:
        self.body, self.assigned = Body(name, list(inputs)), assigned
        self._walked: dict[lowering.Place, Value] = {}
        self._outermost: Operation | None = None  # the user's op, whose rule may be walking others

    def walk(self, graph: FuncGraph, arguments: Sequence[Value]) -> list[Value]:
        """Translates a graph in line, and returns its outputs."""
        values = self._walked
        values.update(zip(map(lowering.place, graph.inputs), arguments, strict=True))
        for tensor, stand_in in graph.captures:
            if not isinstance(tensor, EagerTensor):
                raise out_of_scope(tensor)
            values[lowering.place(stand_in)] = constant(tensor._array)
        outer = self._outermost
        for op in lowering.needed_operations(graph):
            if op.type not in _DROPPED:
                self._outermost = outer or op
                results = self._translated(op, [self.value_of(x) for x in op.inputs])
                values.update(zip(map(lowering.place, op.outputs), results, strict=True))
        self._outermost = outer
        return [self.value_of(x) for x in graph.outputs]

    def value_of(self, tensor: Any) -> Value:
        """What a tensor that has been walked became."""
        return self._walked[lowering.place(tensor)]

    def call(self, function: Callable[..., Any], *values: Value) -> list[Value]:
        """Translates the raw ops that a function of tensors calls, and returns its results."""
        variables = [x for x in values if x.data is None]
        with entered(None):
            graph = FuncGraph("expansion")
        with graph.as_default():
            graph.inputs = [graph.placeholder(dtypes.as_dtype(x.dtype), x.shape, "x") for x in variables]
            stand_ins = iter(graph.inputs)
            results = function(*[next(stand_ins) if x.data is None else eager(x) for x in values])
            graph.outputs = [raw.Identity(y) for y in (results if isinstance(results, list | tuple) else [results])]
        return self.walk(graph, variables)

    def emit(self, op: str, inputs: Sequence[Value], results: Sequence[Any], **options: Any) -> list[Value]:
        """Adds a builtin op. Its outputs are `results`, or values like them if they are tensors."""
        assert self._outermost
        outputs = [y if isinstance(y, Value) else like(y) for y in results]
        where = self._outermost.type, self._outermost.origin
        self.body.steps.append(Step(op, list(inputs), outputs, options, *where, _problem(op, [*inputs, *outputs])))
        return outputs

    def finish(self, outputs: Sequence[Value]) -> Body:
        """Ends the body. LiteRT wants each output to be a tensor of its own, which some op writes."""
        body = self.body
        for x in outputs:
            if x.data is not None or x in body.inputs or x in body.outputs:
                shape, copy = Value(np.dtype(np.int32), TensorShape([x.shape.rank])), Value(x.dtype, x.shape)
                if x.shape.is_fully_defined():
                    shape = constant(x.shape.as_list(), np.int32)
                else:
                    body.steps.append(Step("SHAPE", [x], [shape], {"out_type": shape.dtype}))
                body.steps.append(Step("RESHAPE", [x, shape], [copy]))
                x = copy
            body.outputs.append(x)
        body.prune()
        return body

    def _translated(self, op: Operation, inputs: list[Value]) -> Sequence[Value]:
        if _can_fold(op, inputs, self.assigned):
            with entered(None):
                results = op.bound.run([EagerTensor(x.data, t._dtype) for x, t in zip(inputs, op.inputs)])
            return [constant(y._array, name=op.name) for y in results]  # type: ignore[attr-defined]
        static = [static_value(y, rely=False) for y in op.outputs]
        if static and not lowering.has_effects(op) and all(y is not None and y.dtype != object for y in static):
            return [constant(y, name=op.name) for y in static]
        try:
            if op.type not in RULES:
                raise Refusal("isn't supported")
            return RULES[op.type](self, op, *inputs)
        except Refusal as refusal:
            assert self._outermost
            outputs, where = list(map(like, op.outputs)), (self._outermost.type, self._outermost.origin)
            written = [] if lowering.has_effects(op) else outputs  # a step without outputs is never pruned
            self.body.steps.append(Step(op.type, inputs, written, {}, *where, str(refusal)))
            return outputs
