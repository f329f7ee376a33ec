"""Rules for ops that pass values on, select them, or add a bias."""

from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, Value, rule
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


@rule("Identity IdentityN Snapshot StopGradient")
def _passing(call: Call, *_: Any) -> list[Value]:
    return [Value(y, x.batched) for x, y in zip(call.inputs, call.unchanged([x.tensor for x in call.inputs]))]


@rule("PlaceholderWithDefault")
def _default(call: Call, input: Value) -> list[Value]:
    return [input]


def _before(x: Tensor, count: int) -> Tensor:
    """Makes a tensor broadcast against the axes that come before the last `count`."""
    for _ in range(count):
        x = raw.ExpandDims(x, -1)
    return x


@rule("Select")
def _select(call: Call, condition: Value, t: Value, e: Value) -> Any:
    later = t.rank - condition.rank
    return call.like(lambda condition, t, e: raw.SelectV2(_before(condition, later), t, e), condition, t, e)


@rule("ClipByValue")
def _clip_by_value(call: Call, t: Value, low: Value, high: Value) -> Any:
    return call.like(_clipped, t, low, high)


def _clipped(t: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if not t.dtype.is_complex:
        return raw.Maximum(raw.Minimum(t, high), low)
    parts = (_clipped(*(part(x, Tout=t.dtype.real_dtype) for x in (t, low, high))) for part in (raw.Real, raw.Imag))
    return raw.Complex(*parts, Tout=t.dtype)


def _channel_axis(call: Call, x: Value) -> int:
    return 1 if call.op.attrs["data_format"] == "NCHW" else x.rank - 1


@rule("BiasAdd")
def _bias_add(call: Call, x: Value, bias: Value) -> Any:
    later = x.rank - 1 - _channel_axis(call, x)
    return call.like(lambda x, bias: x + _before(bias, later), x, bias)


@rule("BiasAddGrad")
def _bias_add_grad(call: Call, grad: Value) -> Tensor:
    return raw.Sum(grad.tensor, [axis + 1 for axis in range(grad.rank) if axis != _channel_axis(call, grad)])


rule("NoOp")(lambda call: None)


@rule("Assert")
def _assert(call: Call, condition: Value, data: list[Value]) -> None:
    call(raw.All(call.batch.stacked(condition), 0), [x.tensor for x in data])
