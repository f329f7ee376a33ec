"""Moving elements along axes, and trading blocks of space for batch."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Moves elements towards the end of one axis or several. Those that fall off come back at the start."""
    return raw.Roll(input, shift, axis, name=name)


def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: int | None = None, batch_axis: int | None = None, name: str | None = None
) -> Tensor:
    """In slice `i` of `batch_axis` (by default, 0), reverses the first `seq_lengths[i]` elements of `seq_axis`."""
    return raw.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pads the axes after the first, cuts them into blocks, and makes each place in a block a batch of its own."""
    return raw.SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch`. An integer `block_shape` stands for a square."""
    return raw.BatchToSpaceND(
        input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, crops, name=name
    )


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `paddings`, no less than `base_paddings`, that make whole blocks; and the `crops` that remove the extra."""
    lengths, blocks = convert_to_tensor(input_shape, dtypes.int32), convert_to_tensor(block_shape, dtypes.int32)
    blocks.shape.with_rank(1).assert_is_compatible_with(lengths.shape)
    none = raw.ZerosLike(blocks)
    base = raw.Pack([none, none], axis=1) if base_paddings is None else convert_to_tensor(base_paddings, dtypes.int32)
    base.shape.assert_is_compatible_with([blocks.shape[0], 2])
    crops = raw.Pack([none, -(lengths + raw.Sum(base, 1)) % blocks], axis=1)
    return raw.AddV2(base, crops, name=name), crops


space_to_batch_nd = space_to_batch
