"""Ops that give graphs their structure: constants, placeholders, identities and assertions."""

from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import NotStatic, merge
from thalweg._engine.core.bound_op import to_sizes
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.effects import MAX_CHECK_DETAILS, literal, shown
from thalweg._engine.primitives.graph import building

_ANY_SHAPE = TensorShape(None)


@raw_op("Const() -> output: dtype")
def const(*, value: Array, dtype: DType) -> Value:
    if value.dtype != dtype.numpy:
        raise BadOperand(f"the value has dtype {as_dtype(value.dtype).name}, but the attribute dtype is {dtype.name}")
    return p.constant(value, dtype.numpy)


@raw_op("Placeholder() -> output: dtype", shape=lambda dtype, shape: shape)
def placeholder(*, dtype: DType, shape: TensorShape = _ANY_SHAPE) -> Value:
    if (graph := building()) is not None and graph.abstract:
        raise NotStatic
    raise BadOperand("a placeholder has no value unless it is an argument of its function")


@raw_op("NoOp() ->")
def no_op() -> None:
    return None


@raw_op("Identity(input: T) -> output: T", work=no_work)
def identity(input: Value) -> Value:
    return input


@raw_op("IdentityN(input: *T) -> output: *T", work=no_work, shape=lambda input: [x.shape for x in input])
def identity_n(input: list[Value]) -> list[Value]:
    return input


@raw_op("Snapshot(input: T) -> output: T", work=no_work)
def snapshot(input: Value) -> Value:
    return p.barrier(input)


@raw_op("DeepCopy(x: T) -> y: T", work=no_work, batching="leading axes")
def deep_copy(x: Value) -> Value:
    return x  # tensors never change


@raw_op("GuaranteeConst(input: T) -> output: T", work=no_work, batching="leading axes")
def guarantee_const(input: Value, *, T: DType) -> Value:
    if T.name == "resource":
        raise BadOperand("a variable's handle is not a constant")
    return input


@raw_op("PreventGradient(input: T) -> output: T", work=no_work, hints={"message": ""}, batching="leading axes")
def prevent_gradient(input: Value) -> Value:
    return input


@prevent_gradient.gradient
def _(op: Applied, grad: Tensor) -> None:
    raise LookupError(f"A PreventGradient op forbids this gradient: {op.attrs['message'] or 'it gives no reason'}")


@deep_copy.gradient
@guarantee_const.gradient
@snapshot.gradient
@identity.gradient
@identity_n.gradient
@Selective
def pass_through(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    return grads


def _ensured_shape(input: Tensor, shape: TensorShape) -> TensorShape:
    if not input.shape.is_compatible_with(shape):
        raise BadOperand(f"the shape {input.shape} is not the expected {shape}")
    return input.shape.merge_with(shape)


@raw_op("EnsureShape(input: T) -> output: T", work=no_work, shape=_ensured_shape)
def ensure_shape(input: Value, *, shape: TensorShape) -> Value:
    if (graph := building()) is not None and graph.abstract:
        raise NotStatic
    if shape.rank is not None and (
        input.ndim != shape.rank
        or any(wanted is not None and size != wanted for size, wanted in zip(input.shape, shape))
    ):
        raise BadOperand(f"the shape is not the expected {shape}")
    return input


@ensure_shape.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return grad


@raw_op("StopGradient(input: T) -> output: T", work=no_work, differentiable=False)
def stop_gradient(input: Value) -> Value:
    return input


def _count_shown(x: Value, summarize: int) -> Any:
    return x.size if summarize < 0 or x.size <= summarize else summarize


def _listed(x: Value, words: list[str]) -> str:
    return f"[{' '.join(words)}{' ...' * bool(len(words) < x.size)}]" if x.ndim or not words else words[0]


def _summary(array: Array, summarize: int) -> str:
    items = np.ravel(array)[: _count_shown(array, summarize) if array.ndim else 1]
    return _listed(array, [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items])


def _fail_unless(summarize: int, condition: Array, *data: Array) -> None:
    if not condition:
        raise BadOperand(f"assertion failed: {' '.join(_summary(array, summarize) for array in data)}")


def _native_message(data: list[Value], summarize: int) -> tuple[str, list[Value]] | None:
    """A check's message and details, if the data are constants and a few real numbers."""
    pieces, details = [], list[Value]()
    for x in data:
        if p.is_constant(x):
            pieces.append(literal(_summary(p.to_array(x), summarize)))
            continue
        count = _count_shown(x, summarize) if x.ndim else 1
        if x.dtype.kind in "Oc" or len(details) + count > MAX_CHECK_DETAILS:
            return None
        flat = p.reshape(x, (x.size,))
        elements = [shown(p.reshape(p.slice_axis(flat, 0, i, 1), ())) for i in range(int(count))]
        pieces.append(_listed(x, [piece for piece, _ in elements]))
        details += [detail for _, detail in elements]
    return f"assertion failed: {' '.join(pieces)}", details


@raw_op("Assert(condition: bool, data: *T) ->", ranks={"condition": 0}, work=no_work)
def assert_(condition: Value, data: list[Value], *, summarize: int = 3) -> None:
    if p.is_constant(condition) and p.to_array(condition):
        return
    if (graph := building()) is not None and not graph.abstract and (native := _native_message(data, summarize)):
        p.check(condition, native[0], *native[1])
    else:
        p.host_call(partial(_fail_unless, summarize), [condition, *data])


@raw_op("PlaceholderWithDefault(input: dtype) -> output: dtype", shape=lambda input, shape: shape, work=no_work)
def placeholder_with_default(input: Value, *, shape: TensorShape) -> Value:
    if (declared := to_sizes(shape)) is not None:
        merge(declared, input.shape, "the shapes of the placeholder and its default")
    if (graph := building()) is not None and graph.abstract:  # it may be fed, so nothing may rely on the default
        raise NotStatic
    return input


placeholder_with_default.gradient(pass_through)
