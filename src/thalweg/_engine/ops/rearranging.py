"""Ops that move elements along axes, or trade blocks of space for batch or depth."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import zero_for
from thalweg._engine.ops.gathering import take
from thalweg._engine.ops.joining import interleaved
from thalweg._engine.ops.padding import widths_in
from thalweg._engine.ops.rules import like_input, no_work, of_rank
from thalweg._engine.primitives import Value

Format = Literal["NHWC", "NCHW"]


@raw_op(
    "Roll(input: T, shift: Tshift, axis: Taxis) -> output: T",
    Tshift=INDICES,
    Taxis=INDICES,
    shape=like_input(0),
    work=no_work,
)
def roll(input: Value, shift: Value, axis: Value) -> Value:
    if axis.ndim > 1:
        raise BadOperand(f"the axis must be a scalar or a vector, but has rank {axis.ndim}")
    sizes.merge(shift.shape, axis.shape, "the shapes of shift and axis")
    listed = p.to_array(axis).reshape(-1).tolist()
    for position, index in enumerate(p.axis_of(index, input.ndim) for index in listed):
        length = input.shape[index]
        if length == 0:
            continue
        if p.is_constant(shift):
            moved = p.to_array(shift).item(position) % length
            parts = p.slice_axis(input, index, length - moved, moved), p.slice_axis(input, index, 0, length - moved)
            input = p.reshape(p.concatenate(parts, index), input.shape)
        else:
            limit = p.constant(length, np.int64)
            moved = p.cast(p.slice_axis(p.reshape(shift, (len(listed),)), 0, position, 1), np.int64) % limit
            sources = p.iota(length, np.int64) - moved
            input = take(input, p.select(sources < 0, sources + limit, sources), index)
    return input


@roll.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return roll(grad, -op.inputs[1], op.inputs[2])


@raw_op(
    "ReverseSequence(input: T, seq_lengths: Tlen) -> output: T",
    Tlen=INDICES,
    ranks={"seq_lengths": 1},
    shape=like_input(0),
)
def reverse_sequence(input: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    if seq_dim == batch_dim or not (0 <= seq_dim < input.ndim and 0 <= batch_dim < input.ndim):
        raise BadOperand(f"seq_dim {seq_dim} and batch_dim {batch_dim} must be two axes in [0, {input.ndim})")
    (batch,) = sizes.merge(seq_lengths.shape, (input.shape[batch_dim],), "the number of lengths and the batch size")
    length, order = input.shape[seq_dim], [batch_dim, seq_dim]
    p.check_indices(seq_lengths, length + 1, "length")
    order += [axis for axis in range(input.ndim) if axis not in order]
    steps, ends = p.iota(length, np.int64), p.expand_dims(p.cast(seq_lengths, np.int64), 1)
    starts = p.expand_dims(p.iota(batch, np.int64) * p.constant(length, np.int64), 1)
    rows = p.reshape(p.transpose(input, order), (batch * length, *(input.shape[axis] for axis in order[2:])))
    result = take(rows, starts + p.select(steps < ends, ends - 1 - steps, steps), 0)
    return p.transpose(result, [order.index(axis) for axis in range(input.ndim)])


@reverse_sequence.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return reverse_sequence(grad, op.inputs[1], **op.bound.parameters)


def _divided(size: Size, divisor: Size, what: str) -> Size:
    if size % divisor != 0:
        raise BadOperand(f"{what}, {size}, is not a multiple of {divisor}")
    return size // divisor


def _check_blocks(x: Value, blocks: Sequence[Size]) -> None:
    if len(blocks) >= x.ndim or any(block < 1 for block in blocks):
        raise BadOperand(f"the block shape {list(blocks)} must have positive sizes, and fewer than {x.ndim} of them")


def _space_to_batch(x: Value, blocks: Sequence[Size], paddings: Value) -> Value:
    _check_blocks(x, blocks)
    count, batch, rest = len(blocks), x.shape[0], x.shape[1 + len(blocks) :]
    widths = [(0, 0), *widths_in(paddings, count), *[(0, 0)] * len(rest)]
    x = p.pad(x, widths, zero_for(x))
    grid = [_divided(size, block, "a padded size") for size, block in zip(x.shape[1:], blocks)]
    x = p.reshape(x, (batch, *interleaved(grid, blocks), math.prod(rest)))
    x = p.transpose(x, [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)])
    return p.reshape(x, (batch * math.prod(blocks), *grid, *rest))


def _batch_to_space(x: Value, blocks: Sequence[Size], crops: Value) -> Value:
    _check_blocks(x, blocks)
    count, batch = len(blocks), _divided(x.shape[0], math.prod(blocks), "the batch size")
    grid, rest = x.shape[1 : 1 + count], x.shape[1 + count :]
    x = p.reshape(x, (*blocks, batch, *grid, math.prod(rest)))
    x = p.transpose(x, [count, *interleaved(range(count + 1, 2 * count + 1), range(count)), 2 * count + 1])
    x = p.reshape(x, (batch, *(size * block for size, block in zip(grid, blocks)), *rest))
    for axis, (before, after) in enumerate(widths_in(crops, count), 1):
        x = p.slice_axis(x, axis, before, x.shape[axis] - before - after)
    return x


def _same_rank(input: Tensor, *_: Tensor) -> list[None] | None:
    return None if input.shape.rank is None else [None] * input.shape.rank


def _checked_block(block_size: int) -> int:
    if block_size < 2:
        raise BadOperand(f"block_size must be 2 or more, but is {block_size}")
    return block_size


@raw_op(
    "SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> output: T",
    Tblock_shape=INDICES,
    Tpaddings=INDICES,
    ranks={"block_shape": 1, "paddings": 2},
    shape=_same_rank,
)
def space_to_batch_nd(input: Value, block_shape: Value, paddings: Value) -> Value:
    return _space_to_batch(input, p.to_sizes(block_shape), paddings)


@raw_op(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> output: T",
    Tblock_shape=INDICES,
    Tcrops=INDICES,
    ranks={"block_shape": 1, "crops": 2},
    shape=_same_rank,
)
def batch_to_space_nd(input: Value, block_shape: Value, crops: Value) -> Value:
    return _batch_to_space(input, p.to_sizes(block_shape), crops)


@raw_op(
    "SpaceToBatch(input: T, paddings: Tpaddings) -> output: T",
    Tpaddings=INDICES,
    ranks={"input": 4, "paddings": 2},
    shape=of_rank(4),
)
def space_to_batch(input: Value, paddings: Value, *, block_size: int) -> Value:
    return _space_to_batch(input, [_checked_block(block_size)] * 2, paddings)


@raw_op(
    "BatchToSpace(input: T, crops: Tidx) -> output: T", Tidx=INDICES, ranks={"input": 4, "crops": 2}, shape=of_rank(4)
)
def batch_to_space(input: Value, crops: Value, *, block_size: int) -> Value:
    return _batch_to_space(input, [_checked_block(block_size)] * 2, crops)


def _regrouped(x: Value, known: dict[str, Size], source: str, target: str) -> Value:
    """Moves factors between axes. A word is an axis, and its letters are its factors, of which one may be unknown."""
    for word, size in zip(source.split(), x.shape):
        (free,) = set(word) - known.keys()
        known[free] = _divided(
            size, math.prod(known[letter] for letter in word if letter != free), "the size of an axis"
        )
    letters = source.replace(" ", "")
    x = p.reshape(x, [known[letter] for letter in letters])
    x = p.transpose(x, [letters.index(letter) for letter in target.replace(" ", "")])
    return p.reshape(x, [math.prod(known[letter] for letter in word) for word in target.split()])


# The axes with a block (y, x) spread in space, and with it gathered in depth.
_LAYOUTS = {"NHWC": ("n hy wx c", "n h w yxc"), "NCHW": ("n c hy wx", "n yxc h w")}


@raw_op("SpaceToDepth(input: T) -> output: T", ranks={"input": 4})
def space_to_depth(input: Value, *, block_size: int, data_format: Format = "NHWC") -> Value:
    return _regrouped(input, dict.fromkeys("yx", _checked_block(block_size)), *_LAYOUTS[data_format])


@raw_op("DepthToSpace(input: T) -> output: T", ranks={"input": 4})
def depth_to_space(input: Value, *, block_size: int, data_format: Format = "NHWC") -> Value:
    return _regrouped(input, dict.fromkeys("yx", _checked_block(block_size)), *_LAYOUTS[data_format][::-1])


def _undone_by(name: str) -> Any:
    return lambda op, grad: getattr(raw, name)(grad, *op.inputs[1:], **op.bound.parameters)


for _pair in (
    (space_to_batch_nd, batch_to_space_nd),
    (space_to_batch, batch_to_space),
    (space_to_depth, depth_to_space),
):
    for _op, _inverse in (_pair, _pair[::-1]):
        _op.gradient(_undone_by(_inverse.name))
