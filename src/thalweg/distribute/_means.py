"""Makes the replicas' means of a loss add up, in the gradient, to the mean over the whole batch.

A loss of `divide_no_nan(total, count) * (1 / replicas)` is meant as one replica's part of the mean over all. That is
only so if all counts are equal. No way of sharing or summing can mend it, since a loop that divides by the global batch
size is fed and summed alike, and is right already. So a tape knows the two apart by their arithmetic, and weighs the
gradient of such a part by its count. The loss's value stays as it is, as those who report it weigh it themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value
from thalweg._engine.primitives import Value
from thalweg.distribute._current import get_replica_context

Makers = dict[int, Applied]  # by id, the op that made each scalar that a tape has followed


@raw_op("PartOfMean(mean: T, fraction: T, count: float64) -> part: T", private=True)
def _part_of_mean(mean: Value, fraction: Value, count: Value) -> Value:
    return mean * fraction


@_part_of_mean.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    _, fraction, count = op.inputs
    replica: Any = get_replica_context()
    own = tf.stop_gradient(tf.cast(grad, dtypes.float64))
    rows = replica._poll([tf.ones_like(count), count, own], "the counts behind a mean loss")
    asked, counts, grads = tf.unstack(rows, 3, axis=1)
    # Replicas whose parts have different gradients are being weighed by the program itself.
    is_plain = tf.reduce_all((grads == own) | (asked == 0)) & (tf.reduce_sum(counts) > 0)
    weight = tf.where(is_plain, count * replica.num_replicas_in_sync / tf.reduce_sum(counts), 1)
    return grad * fraction * tf.cast(weight, grad.dtype)


def _divisor(op: Applied, makers: Makers) -> Tensor | None:
    """What a quotient divides by, unless that is learnt too, as in a ratio of two outputs."""
    return None if id(op.inputs[1]) in makers else op.inputs[1]


def _unmasked_count(total: Any) -> Tensor | None:
    """`unmasked`, if this is `reduce_sum(losses * where(mask, divide_no_nan(count, unmasked), 0))`, in a graph.

    The weights may have been reshaped, or multiplied by others. No tape follows them, so an eager one can't tell.
    """

    def maker(x: Any, *types: str) -> Any:
        return x.op if isinstance(x, SymbolicTensor) and x.op.type in types else None

    product = (summed := maker(total, "Sum")) and maker(summed.inputs[0], "Mul")
    weights = product and product.inputs[1]
    while op := maker(weights, "Mul", "Cast", "Squeeze", "ExpandDims"):
        weights = op.inputs[1 if op.type == "Mul" else 0]
    quotient = (choice := maker(weights, "SelectV2")) and maker(choice.inputs[1], "DivNoNan")
    return quotient.inputs[1] if quotient and quotient.output.shape.rank == 0 else None


def _count_behind(x: Tensor, makers: Makers) -> Tensor | None:
    """The count of the mean that a scalar is, if it is one."""
    if (op := makers.get(id(x))) is None:
        return None
    if op.type == "DivNoNan":
        return _divisor(op, makers) if (unmasked := _unmasked_count(op.inputs[0])) is None else unmasked
    # A layer's own loss is summed even if it is a scalar, and may have come from a mean by any scalar arithmetic.
    waiting, seen = [op.inputs[0]] if op.type == "Sum" else [], set()
    for x in waiting:
        if (op := makers.get(id(x))) is None or id(x) in seen:
            continue
        seen.add(id(x))
        if op.type == "Mean" and op.inputs[0].shape.rank != 0:
            return tf.size(op.inputs[0], dtypes.int64)
        if op.type == "DivNoNan":
            return _divisor(op, makers)
        waiting += op.inputs
    return None


def with_weighted_means(applications: Sequence[Applied]) -> Sequence[Applied]:
    """A tape's ops, where each product of a mean and `1 / replicas` has the gradient that is described above."""
    replica = get_replica_context()
    if replica is None or not replica._can_poll():
        return applications
    makers: Makers = {id(y): op for op in applications for y in op.outputs if y.shape.rank == 0}

    def revised(op: Applied) -> Applied:
        if op.type != "Mul" or id(op.output) not in makers or not op.output.dtype.is_floating:
            return op
        mean, fraction = op.inputs
        if id(fraction) in makers or (value := static_value(fraction)) is None:
            return op
        if (
            value != value.dtype.type(1 / replica.num_replicas_in_sync)
            or (count := _count_behind(mean, makers)) is None
        ):
            return op
        inputs, counts = [mean, fraction, tf.cast(count, dtypes.float64)], (1, 1, 1)
        attrs = _part_of_mean.signature.resolve([x.dtype for x in inputs], counts, {})
        return Applied(BoundOp(_part_of_mean, attrs, counts), inputs, op.outputs)

    return list(map(revised, applications))
