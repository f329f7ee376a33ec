"""Rules for ops that name axes or shapes. Most only need their operands adjusted for one more axis."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, NoRule, Rule, Value, rule
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor

Role = Callable[[Call, Value], Tensor]  # what one input becomes in the op on the batch


def stacked(call: Call, x: Value) -> Tensor:
    """The role of data."""
    return call.batch.stacked(x)


def shared(call: Call, x: Value) -> Tensor:
    """The role of an input that stays as it is."""
    return x.shared


def axes(call: Call, x: Value) -> Tensor:
    """The role of one axis or several. Those that count from the front move by one."""
    return x.shared + raw.Cast(x.shared >= 0, DstT=x.tensor.dtype)


def _prefixed(first: Any, rest: Tensor) -> Tensor:
    return raw.ConcatV2([raw.Cast([first], DstT=rest.dtype), rest], 0)


def sized(call: Call, x: Value) -> Tensor:
    """The role of a shape."""
    return _prefixed(call.batch.size, raw.Reshape(x.shared, [-1]))


def _after(first: Any) -> Role:
    """The role of an input with an entry for each axis, given the entry that leaves the batch axis alone."""
    return lambda call, x: _prefixed(first, x.shared)


def _shifted(axis: int) -> int:
    return axis + (axis >= 0)


def adjusting(*roles: Role, **attrs: Callable[[Any], Any]) -> Rule:
    """The rule of an op that does the same to a batch, given each input's role and how each attribute changes."""

    def adjusted(call: Call, *inputs: Any) -> Any:
        tensors = [
            [role(call, x) for x in given] if isinstance(given, list) else role(call, given)
            for role, given in zip(roles, inputs)
        ]
        if call.op.bound.op.state:
            return call.unchanged(tensors)  # type: ignore[arg-type]
        return call(*tensors, **{name: change(call.op.attrs[name]) for name, change in attrs.items()})

    return adjusted


def adjust(names: str, *roles: Role, **attrs: Callable[[Any], Any]) -> None:
    """Registers such a rule for these ops."""
    rule(names)(adjusting(*roles, **attrs))


_BOUNDS = _after(0), _after(0), _after(1)
_MASKS = {
    **dict.fromkeys(("begin_mask", "end_mask"), lambda mask: mask << 1 | 1),
    **dict.fromkeys(("ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), lambda mask: mask << 1),
}
same_slice = adjusting(stacked, *_BOUNDS, **_MASKS)  # for StridedSlice, when all elements have the same bounds

adjust("Sum Mean Prod Max Min All Any ArgMax ArgMin ReverseV2 ExpandDims ConcatV2", stacked, axes)
adjust("EuclideanNorm Cumsum Cumprod CumulativeLogsumexp", stacked, axes)
adjust("TopKV2 NthElement", stacked, shared)
adjust("Roll", stacked, shared, axes)
adjust("Reverse", stacked, _after(False))
adjust("Split Concat", axes, stacked)
adjust("SplitV", stacked, shared, axes)
adjust("Pack Unpack", stacked, axis=_shifted)
adjust("OneHot", stacked, shared, shared, shared, axis=_shifted)
adjust("EnsureShape", stacked, shape=TensorShape([None]).concatenate)
adjust("Reshape", stacked, sized)
adjust("Transpose ConjugateTranspose", stacked, lambda call, order: _prefixed(0, axes(call, order)))
adjust("Tile TileGrad", stacked, _after(1))
adjust("Pad PadV2 MirrorPad MirrorPadGrad", stacked, _after([0, 0]), shared)
adjust("Slice", stacked, _after(0), _after(-1))
adjust("StridedSliceGrad", sized, *_BOUNDS, stacked, **_MASKS)
adjust("RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal", sized, shared, shared)
adjust("RandomGamma RandomPoisson RandomPoissonV2", sized, shared)


@rule("Squeeze")
def _squeeze(call: Call, x: Value) -> Tensor:
    listed = call.op.attrs["squeeze_dims"]
    if not listed:
        if not x.shape.is_fully_defined():
            raise NoRule("its rule needs a list of axes, or a static shape")
        listed = [axis for axis, size in enumerate(x.shape) if size == 1]
    return call(x.tensor, squeeze_dims=list(map(_shifted, listed))) if listed else x.tensor


def _broadcast(call: Call, x: Value, shape: Value) -> Tensor:
    target = sized(call, shape)
    ones = raw.Fill([raw.Size(target) - raw.Rank(x.tensor)], 1)
    spaced = raw.Reshape(x.tensor, raw.ConcatV2([[call.batch.size], ones, raw.Shape(x.tensor)[1:]], 0))
    return raw.BroadcastTo(spaced, target)


rule("BroadcastTo")(_broadcast)
rule("Fill")(lambda call, shape, x: _broadcast(call, x, shape))


@rule("Shape ShapeN Size Rank ZerosLike OnesLike")
def _of_shape(call: Call, *_: Any) -> list[Value]:
    """These give the same for any tensor of an element's shape, so the results aren't batched."""
    if call.inputs[0].tensor.dtype is dtypes.variant:
        return [Value(y, call.op.type == "ZerosLike") for y in call.unchanged([stacked(call, x) for x in call.inputs])]

    def stand_in(x: Value) -> Tensor:
        dtype = x.tensor.dtype
        zero = b"" if dtype is dtypes.string else raw.Cast(0, DstT=dtype)
        return raw.BroadcastTo(zero, raw.Shape(x.tensor, out_type=dtypes.int64)[1:])

    return [Value(y, False) for y in call.unchanged([stand_in(x) if x.batched else x.tensor for x in call.inputs])]
