"""The `shape=` and `work=` rules that ops share."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core.bound_op import no_work as no_work
from thalweg._engine.core.tensor import Tensor, static_value

ShapeRule = Callable[..., Any]


def like_input(index: int) -> ShapeRule:
    """The output has the shape of this input."""
    return lambda *inputs, **attrs: inputs[index].shape


def of_rank(rank: int) -> ShapeRule:
    """The output has this rank."""
    return lambda *inputs, **attrs: [None] * rank


def ranked_by(index: int) -> ShapeRule:
    """The output has the rank of the first input, and this input has one row for each of its axes."""

    def rule(*inputs: Tensor, **attrs: Any) -> list[None] | None:
        rank = inputs[0].shape.rank
        if rank is None and inputs[index].shape.rank:
            rank = inputs[index].shape[0]
        return None if rank is None else [None] * rank

    return rule


def given_by_input(index: int) -> ShapeRule:
    """This input holds the output's shape."""
    return lambda *inputs, **attrs: shape_held_by(inputs[index])


def shape_held_by(vector: Tensor) -> list[int | None] | None:
    """What is known, while tracing, of the shape that a vector holds. Negative sizes count as unknown."""
    known = static_value(vector)
    if known is None:
        known = getattr(vector, "_known", None)
    if known is not None:
        return [None if size is UNKNOWN or size < 0 else size for size in known.reshape(-1).tolist()]
    length = vector.shape[0] if vector.shape.rank == 1 else None
    return None if length is None else [None] * length
