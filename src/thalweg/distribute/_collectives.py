"""Ops that exchange tensors among workers. Sums and broadcasts are host calls, so a step compiles around them."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value
from thalweg.distribute._job import joined
from thalweg.distribute._values import ReduceOp

_COLLECTIVE: dict[str, Any] = {"private": True, "effects": True, "work": no_work}


def job() -> Any:
    """The job, which exists wherever these ops are used."""
    return joined()


@raw_op("WorkersSum(x: T) -> total: T", shape=like_input(0), **_COLLECTIVE)
def _sum(x: Value, *, what: str) -> Value:
    return p.host_value(lambda array: job().sum(array, what), [x], x.dtype, x.shape)


@_sum.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return _sum(grad, what="a sum's gradients")


@raw_op("WorkersBroadcast(x: T) -> chiefs: T", shape=like_input(0), differentiable=False, **_COLLECTIVE)
def from_chief(x: Value, *, what: str) -> Value:
    return p.host_value(lambda array: job().broadcast(array, what), [x], x.dtype, x.shape)


def _gathered_shapes(x: Tensor, *, axis: int) -> list[Any]:
    shape = None if x.shape.rank is None else [None if i == axis else size for i, size in enumerate(x.shape)]
    return [shape, []]


@raw_op("WorkersGather(x: T) -> whole: T, start: int32", shape=_gathered_shapes, **_COLLECTIVE)
def _gather(x: Value, *, axis: int) -> tuple[Value, Value]:
    p.require_eager()
    if not 0 <= axis < x.ndim:
        raise BadOperand(f"axis {axis} is outside [0, {x.ndim})")
    shape = ", ".join("any" if i == axis else str(size) for i, size in enumerate(x.shape))
    parts = job().gather(np.asarray(x), f"a gather of shape ({shape}) and dtype {x.dtype}")
    start = sum(part.shape[axis] for part in parts[: job().rank])
    return np.concatenate(parts, axis), np.array(start, np.int32)


@_gather.gradient
def _(op: Applied, grad: Tensor, unused: Tensor) -> Tensor:
    axis = op.attrs["axis"]
    own = op.outputs[1] + tf.range(tf.shape(op.inputs[0])[axis])
    return tf.gather(_sum(grad, what="a gather's gradients"), own, axis=axis)


def gathered(x: Any, axis: int) -> Tensor:
    """The workers' tensors, joined along an axis on which their sizes may differ."""
    return _gather(tf.convert_to_tensor(x), axis=int(axis))[0]


def _bucket_sum(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Sums tensors of one dtype in one collective. Compiled kernels store straight into the joined vector."""
    dtype = tensors[0].dtype
    if dtype in (dtypes.bool, dtypes.string):
        raise TypeError(f"Tensors of dtype {dtype.name} have no sum over the workers.")
    flat = tf.concat([tf.reshape(x, [-1]) for x in tensors], 0)
    wide = dtypes.float32 if dtype.is_floating and dtype.size < 4 else dtype  # MPI has no narrower floats
    total = tf.cast(_sum(tf.cast(flat, wide), what=f"{len(tensors)} tensors"), dtype)
    parts = tf.split(total, tf.stack([tf.size(x, tf.int64) for x in tensors]), num=len(tensors))
    return [tf.ensure_shape(tf.reshape(part, tf.shape(x)), x.shape) for part, x in zip(parts, tensors)]


def reduced(reduce_op: ReduceOp, values: Any) -> Any:
    """The sum or mean, over the workers, of each value in a nest. Sparse ones stay sparse."""

    def scaled(total: Tensor) -> Tensor:
        return total if reduce_op is ReduceOp.SUM else total / job().size

    leaves, structure = nest.split(values)
    results, buckets = list(leaves), collections.defaultdict(dict)  # type: ignore[var-annotated]
    for place, x in enumerate(leaves):
        if isinstance(x, IndexedSlices):
            results[place] = IndexedSlices(scaled(gathered(x.values, 0)), gathered(x.indices, 0), x.dense_shape)
        elif x is not None:
            tensor = tf.convert_to_tensor(x)
            buckets[tensor.dtype][place] = tensor
    for bucket in buckets.values():
        for place, total in zip(bucket, _bucket_sum(list(bucket.values()))):
            results[place] = scaled(total)
    return nest.join(structure, results)
