"""Ops that add a border: of a constant, or of the tensor's mirror image."""

from typing import Any, Literal

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, NUMBERS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast, zero_for
from thalweg._engine.ops.rules import ranked_by
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value

Mirror = Literal["REFLECT", "SYMMETRIC"]
_COMMON: dict[str, Any] = {"Tpaddings": INDICES, "shape": ranked_by(1), "ranks": {"paddings": 2}}


def widths_in(paddings: Value, rank: int) -> list[tuple[Size, Size]]:
    """The (before, after) pair that a matrix holds for each of so many axes."""
    if paddings.shape[0] != rank or paddings.shape[1] != 2:
        raise BadOperand(f"paddings must have shape [{rank}, 2], but has shape {list(paddings.shape)}")
    widths = p.to_sizes(paddings)
    if any(width < 0 for pair in widths for width in pair):
        raise BadOperand(f"the paddings {widths} have a negative width")
    return widths


@raw_op("Pad(input: T, paddings: Tpaddings) -> output: T", **_COMMON)
def pad(input: Value, paddings: Value) -> Value:
    return p.pad(input, widths_in(paddings, input.ndim), zero_for(input))


@raw_op(
    "PadV2(input: T, paddings: Tpaddings, constant_values: T) -> output: T",
    Tpaddings=INDICES,
    shape=ranked_by(1),
    ranks={"paddings": 2, "constant_values": 0},
)
def pad_v2(input: Value, paddings: Value, constant_values: Value) -> Value:
    return p.pad(input, widths_in(paddings, input.ndim), constant_values)


@pad.gradient
@pad_v2.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    x, paddings = op.inputs[:2]

    def of_constant() -> Tensor:
        border = raw.PadV2(raw.ZerosLike(raw.Cast(x, DstT=dtypes.bool)), paddings, True)
        return unbroadcast(raw.SelectV2(border, grad, 0), op.inputs[2])

    def of_input() -> Tensor:
        return raw.Slice(grad, raw.Cast(paddings[:, 0], DstT=dtypes.int32), shape_of(x))

    return (of_input, None, of_constant)[: len(op.inputs)]


def _mirrored_starts(length: Size, before: Size, after: Size, mode: Mirror) -> tuple[Size, Size]:
    """Where the elements start that are mirrored before an axis, and after it."""
    skipped = int(mode == "REFLECT")  # the edge itself is not repeated
    if any(width > 0 and width > length - skipped for width in (before, after)):
        raise BadOperand(f"an axis of size {length} is too short to {mode} by {before} and {after}")
    return skipped, length - skipped - after


@raw_op("MirrorPad(input: T, paddings: Tpaddings) -> output: T", **_COMMON)
def mirror_pad(input: Value, paddings: Value, *, mode: Mirror) -> Value:
    for axis, (before, after) in enumerate(widths_in(paddings, input.ndim)):
        if not (before == 0 and after == 0):
            starts = _mirrored_starts(input.shape[axis], before, after, mode)
            head, tail = (p.reverse(p.slice_axis(input, axis, *run), axis) for run in zip(starts, (before, after)))
            input = p.concatenate([head, input, tail], axis)
    return input


@mirror_pad.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.MirrorPadGrad(grad, op.inputs[1], mode=op.attrs["mode"])


@raw_op("MirrorPadGrad(input: T, paddings: Tpaddings) -> output: T", T=NUMBERS, **_COMMON)
def mirror_pad_grad(input: Value, paddings: Value, *, mode: Mirror) -> Value:
    for axis, (before, after) in enumerate(widths_in(paddings, input.ndim)):
        length = input.shape[axis] - before - after
        starts = _mirrored_starts(length, before, after, mode)
        total = p.slice_axis(input, axis, before, length)
        for source, width, start in zip((0, before + length), (before, after), starts):
            if width > 0:
                border = p.reverse(p.slice_axis(input, axis, source, width), axis)
                total = total + p.embed(
                    border, 0, [start if i == axis else 0 for i in range(input.ndim)], total.shape, [1] * input.ndim
                )
        input = total
    return input


@mirror_pad_grad.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.MirrorPad(grad, op.inputs[1], mode=op.attrs["mode"])
