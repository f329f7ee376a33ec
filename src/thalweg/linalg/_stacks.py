"""Reshaping and broadcasting that leave the batch axes alone, whatever is known of them."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.matrices import as_column
from thalweg._engine.ops.shapes import shape_of


def batch_of(x: Tensor, core: int = 2) -> Tensor:
    """The shape without its last `core` sizes."""
    return shape_of(x)[:-core] if core else shape_of(x)


def reshaped(x: Tensor, core: int, *sizes: Any) -> Tensor:
    """Gives the last `core` axes these sizes instead."""
    return raw.Reshape(x, raw.ConcatV2([batch_of(x, core), sizes], 0))


def with_batch(x: Tensor, batch: Any, core: int = 2) -> Tensor:
    """Broadcasts the axes before the last `core` against a batch shape."""
    common = raw.BroadcastArgs(batch_of(x, core), batch)
    return raw.BroadcastTo(x, raw.ConcatV2([common, shape_of(x)[-core:]], 0) if core else common)


def broadcast_batches(*stacks: Tensor, core: int = 2) -> list[Tensor]:
    """Gives all the tensors one batch shape."""
    first = stacks[0].shape[:-core]
    if first.is_fully_defined() and all(x.shape[:-core] == first for x in stacks[1:]):
        return list(stacks)
    batch = batch_of(stacks[0], core)
    for x in stacks[1:]:
        batch = raw.BroadcastArgs(batch, batch_of(x, core))
    return [with_batch(x, batch, core) for x in stacks]


def rows_in_order(x: Tensor, order: Tensor) -> Tensor:
    """Matrices whose row i is the row `order[i]` of `x`."""
    x, column = broadcast_batches(x, as_column(order))
    return raw.GatherV2(x, column[..., 0], -2, batch_dims=-1)
