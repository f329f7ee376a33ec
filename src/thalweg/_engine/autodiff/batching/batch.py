"""What rules are given, the table that holds them, and the walk over a graph that calls them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value

Size: TypeAlias = Any  # an int, or an int32 scalar tensor if it isn't static
Rule: TypeAlias = Callable[..., Any]

RULES: dict[str, Rule] = {}


class NoRule(Exception):
    """An op can't be batched as it is called. The message says why."""


def rule(names: str) -> Callable[[Rule], Rule]:
    """Registers `function(call, *inputs)` for the ops with these names, which spaces separate.

    It gets a Value, or a list of them, for each input. It returns the outputs: Values, or tensors that are batched.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def rank_of(x: Tensor) -> int:
    """The rank, for a rule that can't do without it."""
    if x.shape.rank is None:
        raise NoRule("its rule needs a known rank")
    return x.shape.rank


def sizes_of(x: Tensor) -> list[Size]:
    """The size of each axis."""
    return [raw.Shape(x)[axis] if x.shape[axis] is None else x.shape[axis] for axis in range(rank_of(x))]


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    """Moves one axis, and keeps the order of the others."""
    if source == target:
        return x
    order = list(range(rank_of(x)))
    order.insert(target, order.pop(source))
    return raw.Transpose(x, order)


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A tensor for each element: if batched, the slices along a first axis; if not, one that all elements share.

    A batched TensorList is still a scalar. The batch axis is in each of its items.
    """

    tensor: Tensor
    batched: bool

    @property
    def shape(self) -> TensorShape:
        """The shape of one element's tensor."""
        return self.tensor.shape[int(self.batched and self.tensor.dtype is not dtypes.variant) :]

    @property
    def rank(self) -> int:
        return rank_of(self.tensor) - self.batched

    @property
    def shared(self) -> Tensor:
        """The tensor, for a rule that needs it to be the same for all elements."""
        if self.batched:
            raise NoRule("its rule doesn't cover this choice of inputs that differ between elements")
        return self.tensor

    def aligned(self, rank: int) -> Tensor:
        """The tensor, ready to broadcast against a batch whose elements have this rank."""
        tensor = self.tensor
        for _ in range(rank - self.rank if self.batched else 0):
            tensor = raw.ExpandDims(tensor, 1)
        return tensor


def trace(function: Callable[..., Any], values: Sequence[Value]) -> FuncGraph:
    """The graph of a function of one element's tensors, which returns a tensor or a nest of them."""
    graph = FuncGraph("element")
    graph.inputs = [graph.placeholder(x.tensor.dtype, x.shape, "element") for x in values]
    with graph.as_default():
        graph.outputs = [graph.capture(y) for y in nest.flatten(function(*graph.inputs))]
    return graph


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """The number of elements, and what to do with a Call that no rule covers: `fallback(call, reason)`."""

    size: Size
    fallback: Callable[[Call, NoRule], Sequence[Value]]

    @property
    def static_size(self) -> int | None:
        return self.size if isinstance(self.size, int) else None

    def shape_like(self, x: Tensor) -> TensorShape:
        """The static shape of a batch of such tensors."""
        return x.shape if x.dtype is dtypes.variant else TensorShape([self.static_size]).concatenate(x.shape)

    def stacked(self, x: Value) -> Tensor:
        """The value with a batch axis, whether or not it had one."""
        if x.batched:
            return x.tensor
        if x.tensor.dtype is dtypes.variant:
            return self._remade(x.tensor)
        result = raw.BroadcastTo(x.tensor, raw.ConcatV2([[self.size], raw.Shape(x.tensor)], 0))
        result.set_shape(self.shape_like(x.tensor))
        return result

    def _remade(self, items: Tensor) -> Tensor:
        """A list can't be broadcast, since its items may be unwritten. So the ops that made it are batched."""
        if isinstance(items, SymbolicTensor) and ("TensorList" in items.op.type or items.op.type == "ZerosLike"):
            call = Call(self, items.op, [Value(x, False) for x in items.op.inputs])
            return call.by_rule()[items.value_index].tensor
        raise NoRule("a list that all elements share would have to differ between them")

    def run(self, body: FuncGraph, arguments: Sequence[Value]) -> list[Value]:
        """Calls the batched form of each of the body's ops, in the current context."""
        for variable in body.variables:
            variable.note_use()
        values = dict(zip(map(lowering.place, body.inputs), arguments, strict=True))
        values |= {lowering.place(stand_in): Value(tensor, False) for tensor, stand_in in body.captures}
        for operation in lowering.needed_operations(body):
            outputs = self._apply(Call(self, operation, [values[lowering.place(x)] for x in operation.inputs]))
            for old, new in zip(operation.outputs, outputs, strict=True):
                shape = self.shape_like(old) if new.batched else old.shape
                if isinstance(new.tensor, SymbolicTensor) and new.tensor.shape.is_compatible_with(shape):
                    new.tensor.set_shape(shape)
                values[lowering.place(old)] = new
        return [values[lowering.place(x)] for x in body.outputs]

    def _apply(self, call: Call) -> Sequence[Value]:
        operation = call.op
        if not lowering.has_effects(operation):
            if not any(x.batched for x in call.inputs):
                return [Value(y, False) for y in call.unchanged([x.tensor for x in call.inputs])]
            known = [static_value(y) for y in operation.outputs]
            if known and all(value is not None for value in known):  # shapes alone decide them
                return [Value(raw.Const(value=v, dtype=y.dtype), False) for v, y in zip(known, operation.outputs)]
        try:
            return call.by_rule()
        except NoRule as reason:
            return self.fallback(call, reason)


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """An op of the function of one element, and the values of its inputs."""

    batch: Batch
    op: Operation
    inputs: Sequence[Value]

    def by_rule(self) -> list[Value]:
        """The outputs that the op's rule gives."""
        found = RULES.get(self.op.type) or _DECLARED.get(self.op.bound.op.batching)
        if found is None:
            raise NoRule("it has no batching rule")
        returned = found(self, *self.op.bound.grouped(self.inputs))
        outputs = [] if returned is None else returned if isinstance(returned, list | tuple) else [returned]
        return [y if isinstance(y, Value) else Value(y, True) for y in outputs]

    def __call__(self, *inputs: Any, **changed: Any) -> Any:
        """Calls the same kind of op on other inputs, with some attributes changed."""
        return self.op.bound.op(*inputs, **self.op.bound.parameters | changed)

    def unchanged(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Calls this very op, with its state and its origin, from a flat list to a flat list."""
        return dispatch(self.op.bound, inputs, self.op.name, self.op.origin)

    def like(self, function: Callable[..., Any], *inputs: Value) -> list[Value]:
        """Batches a function of one element that means the same as the op, in ops that have rules."""
        return self.batch.run(trace(function, inputs), inputs)


def _any_leading_axes(call: Call, *_: Any) -> Any:
    return call.unchanged([call.batch.stacked(x) for x in call.inputs])


def _broadcasting(call: Call, *inputs: Value) -> Any:
    rank = rank_of(call.op.outputs[0])
    return call.unchanged([x.aligned(rank) for x in inputs])


_DECLARED: dict[str | None, Rule] = {"leading axes": _any_leading_axes, "broadcasting": _broadcasting}
