"""Backward graphs for the bodies of branches and loops, and how the forward op is extended to feed them.

Copies of an op share its graphs, so gradients are taken on a copy of each, which then replaces it in that one op.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from thalweg._engine.autodiff.backprop import backpropagate
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered, name_scope
from thalweg._engine.core.graph import Applied, FuncGraph, Operation
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value
from thalweg._engine.functional.control import bodies
from thalweg._engine.ops.shapes import shape_of

# These are answered in the forward graph, so that only the answer is kept, and not the tensor that is asked about.
_QUERIES = frozenset({"Shape", "Size", "Rank", "TensorListLength", "TensorListElementShape"})
_READERS = frozenset({"ReadVariableOp", "ResourceGather", "VariableShape"})


def zeros_for(x: Tensor) -> Tensor:
    """Zeros like a tensor or list. For a tensor, they depend only on its shape."""
    if x.dtype is dtypes.variant:
        return raw.ZerosLike(x)
    zeros = raw.Fill(shape_of(x), raw.Cast(0, DstT=x.dtype))
    zeros.set_shape(x.shape)
    return zeros


def zero_gradient(source: Tensor, like: Tensor) -> Tensor:
    """Zeros for a tensor, list or variable whose gradients have the dtype of `like`."""
    return zeros_for(raw.ReadVariableOp(source, dtype=like.dtype) if source.dtype is dtypes.resource else source)


def _only_read(handle: SymbolicTensor) -> bool:
    """Whether nothing in the handle's graph writes to the variable."""
    for user in handle.consumers():
        if user.bound.op.unrolled:
            held = [x for value in user.attrs.values() for x in (value if type(value) is tuple else (value,))]
            for graph in (x for x in held if isinstance(x, FuncGraph)):
                pairs = zip(user.inputs[len(user.inputs) - len(graph.inputs) :], graph.inputs)
                if not all(_only_read(inner) for outer, inner in pairs if outer is handle):
                    return False
        if user.bound.op.unrolled or user.type == "Identity":
            if not all(_only_read(y) for y in user.outputs if y.dtype is dtypes.resource):
                return False
        elif user.type not in _READERS:
            return False
    return True


class Forward:
    """An If, Case or While whose gradient is being built."""

    def __init__(self, applied: Applied) -> None:
        self.operation: Operation = applied.output.op  # type: ignore[attr-defined]
        # Tapes know the inputs as they were given, not by their stand-ins. An earlier gradient may have added more.
        self.inputs = [*applied.inputs, *self.operation.inputs[len(applied.inputs) :]]

    def copy_of(self, body: FuncGraph) -> FuncGraph:
        """A copy of one of the op's graphs."""
        copy = FuncGraph(body.name)
        copy.enclosing = self.operation.graph
        for x in body.inputs:
            bodies.add_input(copy, x)
        return bodies.trace(copy, lambda *inputs: lowering.replay(body, inputs))

    def before(self, op: Any, *inputs: Any, **attrs: Any) -> SymbolicTensor:
        """Calls a raw op just before this one."""
        graph = self.operation.graph
        with entered(graph), name_scope(f"{self.operation.name}/"), graph.inserting_before(self.operation):
            return op(*inputs, **attrs)

    def value_of(self, handle: SymbolicTensor, dtype: dtypes.DType) -> SymbolicTensor:
        """The value that a variable has when the op starts."""
        operations = self.operation.graph.get_operations()
        for earlier in reversed(operations[: operations.index(self.operation)]):
            if (
                earlier.type == "ReadVariableOp"
                and earlier.inputs[0] is handle
                and earlier.origin == self.operation.origin
            ):
                return earlier.outputs[0]
            if lowering.has_effects(earlier):
                break
        value = self.before(raw.ReadVariableOp, handle, dtype=dtype)
        value.op.origin = self.operation.origin  # so that a later gradient finds it
        return value

    def extend(self, inputs: Sequence[SymbolicTensor], shapes: Sequence[TensorShape], **attrs: Any) -> None:
        """Gives the op more inputs, other attributes, and more outputs of these shapes."""
        operation = self.operation
        operation.inputs, old = (*operation.inputs, *inputs), operation.bound
        self.inputs += inputs
        for x in inputs:
            x._consumers.append(operation)
        kept = {key: value for key, value in old.attrs.items() if key not in old.op.signature.inferred}
        kept["output_shapes"] = [*(y.shape for y in operation.outputs), *shapes]
        counts = (*old.counts[:-1], old.counts[-1] + len(inputs))
        operation.bound = bodies.bind(old.op, operation.inputs, counts, **kept | attrs)
        operation.experimental_type = None
        outputs: Any = operation.outputs  # tapes hold this very list
        for dtype, shape in zip(operation.bound.output_dtypes[len(outputs) :], shapes, strict=True):
            outputs.append(SymbolicTensor(operation, len(outputs), dtype, shape, None))

    def publish(self, used: Sequence[Tensor]) -> None:
        """Tells the tapes of the outputs and reads that were added behind their backs, if the gradient uses them."""
        given = dict(zip(map(id, self.operation.inputs), self.inputs))
        for maker in {x.op: None for x in used if isinstance(x, SymbolicTensor) and id(x) not in given}:
            if maker is self.operation or (maker.type == "ReadVariableOp" and id(maker.inputs[0]) in given):
                inputs = [given[id(x)] for x in maker.inputs]
                for tape in context.tapes:
                    if any(map(tape.watches, inputs)):
                        tape.catch_up(Applied(maker.bound, inputs, maker.outputs))


class Backward(FuncGraph):
    """The gradient of one forward graph. Of that graph's tensors, it captures only those that have to be kept.

    `steady` are the positions of the forward graph's inputs that just hold the op's. With `recompute`, what depends
    only on those is computed again.
    """

    def __init__(self, op: Forward, forward: FuncGraph, steady: Collection[int], recompute: bool) -> None:
        super().__init__(f"{forward.name}_gradient")
        self.enclosing, self._op, self._forward = forward, op, forward
        offset = len(op.inputs) - len(forward.inputs)
        self._outside = {forward.inputs[i].op: i + offset for i in steady}
        self._steady, self._found = set(self._outside), dict[lowering.Place, SymbolicTensor]()
        for operation in forward.get_operations():
            if operation.type == "ReadVariableOp":
                is_steady = operation.inputs[0].op in self._outside and _only_read(operation.inputs[0])
            else:
                simple = recompute and not operation.bound.op.unrolled and operation.type != "Placeholder"
                is_steady = simple and not lowering.has_effects(operation)
                is_steady = is_steady and all(x.op in self._steady for x in operation.inputs)
            if is_steady:
                self._steady.add(operation)

    def gradients(self, seeds: Sequence[tuple[Tensor, Tensor]], sources: Sequence[int]) -> list[Tensor | None]:
        """The gradients at some of the forward graph's inputs, from those at its tensors."""
        with self.as_default():
            return backpropagate(self._forward.get_operations(), seeds, [self._forward.inputs[i] for i in sources])

    def is_kept(self, tensor: Any) -> bool:
        """Whether a tensor belongs to the forward graph."""
        return isinstance(tensor, SymbolicTensor) and tensor.graph is self._forward

    def capture(self, tensor: Any) -> SymbolicTensor:
        if not self.is_kept(tensor):
            return super().capture(tensor)
        if lowering.place(tensor) not in self._found:
            with self.as_default():
                self._found[lowering.place(tensor)] = found = self._obtain(tensor)
            found.set_shape(tensor.shape)
        return self._found[lowering.place(tensor)]

    def _obtain(self, tensor: SymbolicTensor) -> Any:
        operation = tensor.op
        if operation in self._outside:
            return super().capture(self._op.inputs[self._outside[operation]])
        if operation.type == "Const":
            return dispatch(operation.bound, ())[0]
        if tensor.dtype.is_integer and (known := static_value(tensor)) is not None:
            return raw.Const(value=known, dtype=tensor.dtype)
        if operation not in self._steady:
            return super().capture(tensor)
        if operation.type == "ReadVariableOp":
            handle = self._op.operation.inputs[self._outside[operation.inputs[0].op]]
            return super().capture(self._op.value_of(handle, tensor.dtype))
        return dispatch(operation.bound, operation.inputs, origin=operation.origin)[tensor.value_index]

    def add(self, bound: BoundOp, inputs: Sequence[Tensor], name: str | None, origin: str | None = None) -> Operation:
        asked: Any = inputs[0] if bound.op.name in _QUERIES else None
        if not self.is_kept(asked) or asked.op in self._steady:
            return super().add(bound, inputs, name, origin)
        same = (x.output for x in asked.consumers() if x.type == bound.op.name and x.attrs == bound.attrs)
        with self._forward.as_default():
            answer = next(same, None)
            answer = dispatch(bound, inputs, name, origin)[0] if answer is None else answer
        return raw.Identity(answer).op
