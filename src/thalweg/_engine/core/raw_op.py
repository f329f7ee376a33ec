"""Raw ops: how one is defined, and what calling it does."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.origin import user_line
from thalweg._engine.base.timeline import EAGER, RECORDINGS
from thalweg._engine.base.tracebacks import filter_traceback
from thalweg._engine.core import registry
from thalweg._engine.core.bound_op import LARGE, BoundOp
from thalweg._engine.core.context import OBSERVERS, context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.entry import PACKED, SPREAD, entry_maker
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.placement import goes_to_the_gpu, run_on_the_gpu
from thalweg._engine.core.plans import OpPlanner
from thalweg._engine.core.signature import BadType, Signature
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor
from thalweg._engine.primitives.graph import QUIET
from thalweg._engine.runtime.recurring import Plans

FAULTS = (BadOperand, Unsupported, MemoryError)
_BOUND_OPS_KEPT = 1024
Batching = Literal["leading axes", "broadcasting"]


class Selective(NamedTuple):
    """Marks a gradient function that is called as `function(op, grads, wanted)`, to do no more than is needed.

    `grads` has each output's gradient as it is: a tensor, IndexedSlices, or None if it has none. `wanted` says of each
    input whether its gradient will be used.
    """

    function: Callable[..., Any]


class RawOp:
    """One of TensorFlow's ops. Call it with inputs by position and attributes by keyword."""

    __slots__ = ("__call__", "__dict__", "__weakref__")  # as a slot, `__call__` can be each op's own function
    __call__: Callable[..., Any]

    def __init__(
        self,
        signature: Signature,
        meaning: Callable[..., Any],
        ranks: Mapping[str, int],
        shape: Callable[..., Any] | None,
        work: Callable[..., int] | None,
        state: Callable[..., Any] | None,
    ) -> None:
        self.name, self.signature, self.meaning = signature.name, signature, meaning
        self.ranks, self.shape, self.work, self.state = ranks, shape, work, state
        self.gradient_function: Callable[..., Any] | Selective | None = None
        self.differentiable, self.effects = True, False
        self.batching: Batching | None = None
        # For an op that holds graphs: runs their ops one by one, on eager tensors, so that tapes can follow.
        self.unrolled: Callable[..., Sequence[Tensor]] | None = None
        self.bound_ops: Lru[BoundOp] = Lru(_BOUND_OPS_KEPT)
        self._plans = Plans()
        self._by_call: dict[tuple[Any, ...], BoundOp] = {}  # quicker than `bound_ops`, but forgets all when it is full
        self.__call__ = self._first_call

    def gradient(self, function: Callable[..., Any] | Selective) -> Any:
        """Registers `function(op, *output_gradients)`, which gives one gradient for each input tensor.

        Trailing Nones may be left out. A gradient may be given as a function of no arguments, which is only called if
        that gradient is wanted. It gets plain tensors, with zeros for outputs that have no gradient, unless it is
        `Selective`.
        """
        self.gradient_function = function
        return function

    @cached_property
    def result_type(self) -> Any:
        return collections.namedtuple(self.name, [output.name for output in self.signature.outputs], rename=True)

    def _entry(self, parameters: str) -> Callable[..., Any]:
        return entry_maker(parameters, len(self.signature.inputs))(self._plans, self._call, self._unkeyed)

    def packed(self) -> Callable[..., Any]:
        """The op as `function(inputs, name, attrs)`, for wrappers that have collected their arguments already."""
        return self._entry(PACKED)

    def _first_call(self, *inputs: Any, **attrs: Any) -> Any:
        self.__call__ = self._entry(SPREAD)
        return self(*inputs, **attrs)

    def _unkeyed(self, inputs: Sequence[Any], name: str | None, attrs: dict[str, Any]) -> Any:
        if any(isinstance(x, Operand) and not isinstance(x, Tensor) for x in inputs):  # variables
            return self(*[convert_to_tensor(x) if isinstance(x, Operand) else x for x in inputs], name=name, **attrs)
        return self._call(inputs, name, attrs, None)

    def _call(self, inputs: Sequence[Any], name: str | None, attrs: dict[str, Any], plan_key: Any) -> Any:
        tensors: Sequence[Tensor] = inputs
        counts: tuple[int, ...] | None = None
        types: tuple[DType, ...] = ()
        for x in inputs:
            if not isinstance(x, Tensor) or self.signature.has_lists:
                tensors, counts = self.signature.convert(inputs)
                types = tuple([x._dtype for x in tensors])
                break
            types += (x._dtype,)
        key = (types, counts, *attrs, *attrs.values()) if attrs or counts else types
        try:
            bound, quick = self._by_call.get(key), not self.state
        except TypeError:  # an attribute is a list or an array
            bound, quick = None, False
        if bound is None:
            try:
                bound = self._bind(types, counts or self.signature.convert(inputs)[1], attrs)
            except BadOperand as fault:
                raise explain(fault, self.name, tensors) from None
            if quick:
                if len(self._by_call) >= _BOUND_OPS_KEPT:
                    self._by_call.clear()
                self._by_call[key] = bound
        try:
            outputs = dispatch(bound, tensors, name)
        except errors.OpError as error:
            filter_traceback(error)
            raise
        if plan_key is not None and not OBSERVERS:
            self._plans.note(plan_key, lambda: OpPlanner(self._plans, bound, inputs, tensors, _report).plan())
        if bound.single:
            return outputs[0]
        if not self.signature.outputs and context.graph is not None:
            return context.graph.last_operation
        return bound.results(outputs)

    def _bind(self, types: tuple[DType, ...], counts: tuple[int, ...], attrs: dict[str, Any]) -> BoundOp:
        # Eager calls with equal attributes share their state; each node of a graph has its own.
        shared = not (self.state and context.graph is not None)
        key = (types, counts, *[(k, tuple(v) if type(v) is list else v) for k, v in attrs.items()])
        try:
            hash(key)
            bound = self.bound_ops.get(key) if shared else None
        except TypeError:  # an attribute that can't be hashed, such as an array
            bound, shared = None, False
        if bound is None:
            bound = BoundOp(self, self.signature.resolve(types, counts, attrs), counts)
            if shared:
                self.bound_ops.put(key, bound).shared_as = key
        return bound

    def shortcut(self, otherwise: Callable[..., Tensor] | None = None) -> Callable[..., Tensor]:
        """A faster way to call an elementwise `(T, T) -> T` op, for operators. What it can't do goes to `otherwise`."""
        meaning, allowed, general, quiet = self.meaning, self.signature.allowed["T"], otherwise or self, QUIET.copy

        def call(x: Any, y: Any, name: str | None = None) -> Tensor:
            if type(x) is EagerTensor and type(y) is EagerTensor and context.plain:
                dtype, a, b = x._dtype, x._array, y._array
                if dtype is y._dtype and dtype in allowed and a.size + b.size < LARGE:
                    try:
                        result = quiet().run(meaning, a, b)
                        return EagerTensor(result if type(result) is np.ndarray else np.asarray(result), dtype)
                    except Exception:
                        pass  # the general path raises the proper error
            return general(x, y, name=name)

        return call

    def __repr__(self) -> str:
        return f"<raw op {self.name}>"


def raw_op(
    text: str,
    *,
    ranks: Mapping[str, int] | None = None,
    shape: Callable[..., Any] | None = None,
    work: Callable[..., int] | None = None,
    state: Callable[..., Any] | None = None,
    hints: Mapping[str, Any] | None = None,
    differentiable: bool = True,
    effects: bool = False,
    batching: Batching | None = None,
    private: bool = False,
    **allowed: Collection[DType],
) -> Callable[[Callable[..., Any]], RawOp]:
    """Defines a raw op from its meaning: a function over primitives, with attributes as keyword-only parameters.

    Args:
        text: TensorFlow's name, inputs and outputs, as in `ConcatV2(values: N * T, axis: Tidx) -> output: T`.
        ranks: the inputs that must have one rank. It is checked, and assumed where the rank is unknown.
        shape: `shape(*input_tensors, **attributes)` gives static shapes where the meaning can't: at an unknown rank.
        work: `work(*input_arrays, **attributes)` estimates an eager call in elements, if not the largest input's size.
        state: `state(**attributes)` makes what the op keeps between calls; the meaning gets it as `state`.
        hints: attributes that can't change the result, with their defaults.
        differentiable: false if gradients stop here. Otherwise, an op with no gradient is an error to differentiate.
        effects: true if it must run even when its outputs are unused. That is implied by having no outputs, having
            state, or taking a variable's handle.
        batching: how `vectorized_map` treats an op with no rule of its own. "leading axes": all inputs and outputs can
            take one more leading axis. "broadcasting": it is elementwise, and its inputs broadcast.
        private: true if TensorFlow has no such op. It stays out of the registry.
        **allowed: the dtypes that each type attribute may have, if not all.
    """

    def define(meaning: Callable[..., Any]) -> RawOp:
        op = RawOp(Signature(text, meaning, allowed, hints or {}), meaning, ranks or {}, shape, work, state)
        op.differentiable, op.effects, op.batching = differentiable, effects, batching
        assert op.name not in registry.OPS, f"{op.name} is defined twice"
        if not private:
            registry.OPS[op.name] = op
        return op

    return define


def dispatch(bound: BoundOp, inputs: Any, name: str | None = None, origin: str | None = None) -> Sequence[Tensor]:
    """Runs an op or adds it to the current graph, and tells the tapes."""
    outputs: Sequence[Tensor]
    try:
        if context.graph is not None:
            operation = context.graph.add(bound, inputs, name, origin)
            bound, outputs = operation.bound, operation.outputs
        else:
            on_gpu = goes_to_the_gpu(inputs)
            if bound.op.unrolled and context.tapes:
                return bound.op.unrolled(*bound.grouped(inputs), **bound.parameters)
            if on_gpu:
                outputs = run_on_the_gpu(bound, inputs)
            else:
                outputs = bound.run_timed(inputs, EAGER, origin or user_line()) if RECORDINGS else bound.run(inputs)
    except FAULTS as fault:
        raise explain(fault, bound.op.name, inputs, origin) from None
    if (tapes := context.tapes) and bound.op.differentiable:
        applied = Applied(bound, inputs, outputs)
        for tape in tapes:
            tape.record(applied)
    if OBSERVERS:
        for observer, sees_copies in list(OBSERVERS.values()):
            if sees_copies or origin is None:
                outputs = observer(Applied(bound, inputs, outputs))
    return outputs


def _report(bound: BoundOp, inputs: Sequence[Tensor], error: Exception) -> None:
    """Treats an error from a plan's call of a meaning as the general path would. Follow it with a bare `raise`."""
    try:
        if isinstance(error, FAULTS):
            raise error
        bound.infer(inputs)
    except FAULTS as fault:
        raise explain(fault, bound.op.name, inputs) from None
    if isinstance(error, errors.OpError):
        filter_traceback(error)


def explain(fault: BaseException, op_name: str, inputs: Sequence[Any], origin: str | None = None) -> Exception:
    """TensorFlow's exception for a fault, naming the op, its operands and the user's line."""
    operands = ", ".join(f"{x.dtype.name}{_shape_text(x.shape)}" for x in inputs[:8])
    message = f"{op_name}({operands}{', ...' * (len(inputs) > 8)}): {fault}. At {origin or user_line()}"
    if isinstance(fault, BadOperand) and context.graph is not None:
        return (TypeError if isinstance(fault, BadType) else ValueError)(message)
    return as_op_error(fault, message)


def as_op_error(fault: BaseException, message: str) -> errors.OpError:
    """The `tf.errors` exception for a fault that was met while running."""
    if isinstance(fault, MemoryError):
        return errors.ResourceExhaustedError(None, None, message)
    return (errors.UnimplementedError if isinstance(fault, Unsupported) else errors.InvalidArgumentError)(
        None, None, message
    )


def _shape_text(shape: Any) -> str:
    return "[...]" if getattr(shape, "rank", 0) is None else str(list(shape))
