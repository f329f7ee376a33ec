"""A loaded model: its subgraphs as functions over primitives, and the state that they share."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import thalweg._engine.lite.everything  # noqa: F401
from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, OpError, Unsupported
from thalweg._engine.formats.tflite import ABSENT, MOST_ELEMENTS, Model, Operator, Subgraph, Tensor
from thalweg._engine.lite import rules
from thalweg._engine.lite.list_updates import with_list_updates
from thalweg._engine.primitives.graph import QUIET, Graph, Typed, building
from thalweg._engine.runtime.specialiser import Specialiser

Values = dict[int, p.Value]  # by the tensor's index
_DEEPEST = 32  # subgraphs within subgraphs
_HARMLESS = 2**24  # elements. Some sound files record wrong shapes, so only larger results are held to them


class ModelError(ValueError, RuntimeError):
    """A model can't run. LiteRT raises either of these classes, depending on when it finds out."""


class _Stalled(sizes.NotStatic):
    def __init__(self, position: int) -> None:
        self.position = position


class Machine:
    """Checks that a model's ops are supported and its subgraphs well formed, and holds its variables."""

    def __init__(self, model: Model) -> None:
        self.resources: dict[Any, Any] = {}  # variables, tables and whatever else ops keep, under keys of their own
        self._storages: dict[Tensor, p.Storage] = {}
        bodies = {x.options.get("body_subgraph_index") for subgraph in model.subgraphs for x in subgraph.operators}
        self.functions = [Function(self, subgraph, i in bodies) for i, subgraph in enumerate(model.subgraphs)]
        if missing := sorted({name for function in self.functions for name in function.unsupported}):
            raise ModelError(f"The model has ops that Thalweg doesn't support: {', '.join(missing)}.")
        called = set(range(len(self.functions)))
        for _ in range(_DEEPEST):
            called = {index for caller in called for index in self.functions[caller].callees}
            if not all(0 <= index < len(self.functions) for index in called):
                raise ModelError(f"The model calls subgraphs {sorted(called)}, but has {len(self.functions)}.")
        if called:
            raise ModelError("The model's subgraphs call each other in a circle.")
        ops = [op for function in self.functions for op in function.ops]
        self.has_state = any(op.code == "ASSIGN_VARIABLE" or any(x and x.is_variable for x in op.inputs) for op in ops)
        once = (op for op in ops if op.code == "CALL_ONCE")
        self._initialisers = list(dict.fromkeys(op.options["init_subgraph_index"] for op in once))

    def storage(self, tensor: Tensor) -> p.Storage:
        """Where a variable tensor's value is kept."""
        if tensor is None or not tensor.is_variable:
            raise BadOperand("its state must be a variable tensor")
        if tensor not in self._storages:
            self._storages[tensor] = p.Storage(_zeros(tensor), tensor.shape)
        return self._storages[tensor]

    def initialise(self) -> None:
        """Runs the subgraphs that set up variables and tables, unless that has been done."""
        while self._initialisers:
            self.functions[self._initialisers[0]]([])
            del self._initialisers[0]

    def reset_variable_tensors(self, tensors: Iterable[Tensor]) -> None:
        """Sets those of these tensors that are variables to zero."""
        for tensor in self._storages.keys() & tensors:
            self._storages[tensor].write(_zeros(tensor))


def _zeros(tensor: Tensor) -> Array:
    zero = tensor.quantization.zero_point[0] if tensor.quantization and rules.is_quantised(tensor) else 0
    return np.broadcast_to(np.array(zero).astype(tensor.dtype), tensor.shape)


class Function:
    """A subgraph. Call it on its inputs, as nodes or as arrays."""

    def __init__(self, machine: Machine, subgraph: Subgraph, is_loop_body: bool) -> None:
        operators = with_list_updates(subgraph) if is_loop_body else dict(enumerate(subgraph.operators))
        subgraph, self._numbers = replace(subgraph, operators=list(operators.values())), list(operators)
        self.machine, self.subgraph, self.tensors = machine, subgraph, subgraph.tensors
        self.unsupported: list[str] = []
        self.callees = [v for x in subgraph.operators for k, v in x.options.items() if k.endswith("subgraph_index")]
        self.ops = list(map(self._op, subgraph.operators))
        self._rules = list(map(self._rule, self.ops))
        self._check_order()
        self._runner = Runner(self, subgraph.outputs)

    def _op(self, x: Operator) -> rules.Op:
        def tensors(indices: Sequence[int]) -> list[Any]:
            return [None if i == ABSENT else self.tensors[i] for i in indices]

        described = tensors(x.inputs), tensors(x.outputs), tensors(x.intermediates)
        return rules.Op(x.code, x.version, x.options, x.custom_options, *described, self.machine)

    def _rule(self, op: rules.Op) -> Any:
        try:
            return rules.rule_for(op)
        except Unsupported as name:
            self.unsupported.append(str(name))

    def _check_order(self) -> None:
        ready = {ABSENT, *self.subgraph.inputs}
        steps = [(x.inputs, x.outputs) for x in self.subgraph.operators]
        for reads, writes in [*steps, (self.subgraph.outputs, ())]:
            for tensor in (self.tensors[i] for i in reads if i not in ready):
                if tensor.data is None and not tensor.is_variable and 0 not in tensor.shape:
                    raise ModelError(f"The model uses the tensor {tensor.name!r} before it has a value.")
            ready.update(writes)

    def __call__(self, arguments: Sequence[p.Value]) -> list[p.Value]:
        given, wanted = [x.dtype for x in arguments], [self.tensors[i].dtype for i in self.subgraph.inputs]
        if given != wanted:
            raise BadOperand(f"a subgraph takes {list(map(str, wanted))}, but is given {list(map(str, given))}")
        if building() is None:
            return self._runner(list(map(np.asarray, arguments)))
        values = dict(zip(self.subgraph.inputs, arguments))
        self.evaluate(range(len(self.ops)), values)
        return [self.value(index, values) for index in self.subgraph.outputs]

    def value(self, index: int, values: Values) -> p.Value:
        """A tensor's value: one that has been given or computed, a variable's, or a constant."""
        if index == ABSENT or index in values:
            return values.get(index)
        if (tensor := self.tensors[index]).is_variable:
            return p.read(self.machine.storage(tensor))
        return p.constant(_zeros(tensor) if tensor.data is None else tensor.data)

    def evaluate(self, positions: Iterable[int], values: Values) -> None:
        """Calls the rules of the operators at these positions, and adds their results to `values`."""
        for position in positions:
            operator, op = self.subgraph.operators[position], self.ops[position]
            origin = f"{op.code} at operator {self._numbers[position]}"
            if (graph := building()) is not None:
                graph.origin = origin
            inputs = [self.value(index, values) for index in operator.inputs]
            try:
                values.update(zip(operator.outputs, _checked(op, self._rules[position](op, *inputs))))
            except sizes.NotStatic:
                raise _Stalled(position) from None
            except ModelError:
                raise
            except Exception as fault:  # a file can give a rule any number of operands, of any shapes
                operands = ", ".join("none" if x is None else f"{x.dtype}{list(x.shape)}" for x in inputs)
                raise ModelError(f"{origin}, on ({operands}): {fault}.") from fault

    def lower(self, positions: range, reads: Sequence[int], writes: Sequence[int], types: Sequence[Typed]) -> Graph:
        """The primitives of some operators, from the tensors `reads`, of these types, to the tensors `writes`."""
        with Graph().building() as graph:
            values = {index: graph.input(*typed) for index, typed in zip(reads, types)}
            self.evaluate(positions, values)
            graph.outputs = [self.value(index, values) for index in writes]
        graph.prune()
        return graph

    def shapes(self, types: Sequence[Typed]) -> dict[int, tuple[int, ...]]:
        """The tensors' shapes for inputs of these types, up to the first that depends on a value."""
        with Graph().building() as graph:
            values = {index: graph.input(*typed) for index, typed in zip(self.subgraph.inputs, types)}
            with contextlib.suppress(_Stalled):
                self.evaluate(range(len(self.ops)), values)
        shapes = {index: tuple(map(int, value.shape)) for index, value in values.items()}
        if all(shapes[index] == self.tensors[index].shape for index in self.subgraph.inputs):
            for index, shape in shapes.items():
                _check_growth(self.tensors[index], shape)
        return shapes


def _check_growth(tensor: Tensor, shape: tuple[int, ...]) -> None:
    """One damaged number, such as an amount of padding, must not exhaust memory."""
    is_recorded = tensor.shape and -1 not in (tensor.shape_signature or ())
    if is_recorded and math.prod(shape) > max(_HARMLESS, math.prod(tensor.shape)):
        raise ModelError(f"The model says that {tensor.name!r} is {list(tensor.shape)}, but makes it {list(shape)}.")


def _checked(op: rules.Op, returned: Any) -> list[p.Value]:
    results = list(map(rules.as_value, returned if isinstance(returned, list) else [returned]))
    found, wanted = [x.dtype for x in results], [x.dtype for x in op.outputs]
    if found != wanted:
        raise BadOperand(f"it gives {list(map(str, found))}, but the model expects {list(map(str, wanted))}")
    for x in results:
        if sizes.hint(x.size) > MOST_ELEMENTS:
            raise BadOperand(f"a result of shape {list(map(sizes.hint, x.shape))} is too large for a TFLite tensor")
    return results


class Runner:
    """Computes some of a subgraph's tensors from its inputs.

    That is one program, unless an operator needs a value to know its shapes. Such an operator runs on arrays, and those
    on either side of it become programs of their own.
    """

    def __init__(self, function: Function, wanted: Sequence[int]) -> None:
        self._function, self._wanted, self._count = function, wanted, len(function.ops)
        self._whole: Specialiser | None = self._program(range(self._count), function.subgraph.inputs, wanted)
        self._stalled: set[int] = set()
        self._segments: dict[range, tuple[list[int], list[int], Specialiser]] = {}

    def _program(self, positions: range, reads: Sequence[int], writes: Sequence[int]) -> Specialiser:
        name = f"{self._function.subgraph.name or 'subgraph'}[{positions.start}:{positions.stop}]"
        return Specialiser(partial(self._function.lower, positions, reads, writes), name)

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        try:
            if self._whole is not None:
                try:
                    return self._whole(arrays)
                except _Stalled as stall:  # raised while lowering, before anything ran
                    self._whole = None
                    self._stalled.add(stall.position)
            return self._in_segments(dict(zip(self._function.subgraph.inputs, arrays)))
        except (BadOperand, Unsupported, OpError) as fault:
            raise ModelError(f"{fault}.") from None
        except MemoryError as fault:
            raise ModelError("The model needs more memory than there is.") from fault

    def _in_segments(self, values: Values) -> list[Array]:
        start = 0
        while start < self._count:
            if start in self._stalled:
                QUIET.copy().run(self._function.evaluate, [start], values)
                start += 1
                continue
            positions = range(start, min((i for i in self._stalled if i > start), default=self._count))
            if positions not in self._segments:
                self._segments[positions] = self._segment(positions, values)
            reads, writes, program = self._segments[positions]
            try:
                values.update(zip(writes, program([values[index] for index in reads])))
                start = positions.stop
            except _Stalled as stall:
                self._stalled.add(stall.position)
        return [self._function.value(index, values) for index in self._wanted]

    def _segment(self, positions: range, values: Values) -> tuple[list[int], list[int], Specialiser]:
        operators = self._function.subgraph.operators
        own, later = operators[positions.start : positions.stop], operators[positions.stop :]
        reads = sorted({index for x in own for index in x.inputs} & values.keys())
        needed = {index for x in later for index in x.inputs}.union(self._wanted)
        writes = [index for x in own for index in x.outputs if index in needed]
        return reads, writes, self._program(positions, reads, writes)
