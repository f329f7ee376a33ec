"""Ops that exchange tensors among workers. Sums and broadcasts are host calls, so a step compiles around them."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.compiler.partition import Launch
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import NOTHING
from thalweg.distribute._job import joined
from thalweg.distribute._values import ReduceOp

_COLLECTIVE: dict[str, Any] = {"private": True, "effects": True, "work": no_work}
_BYTES_PER_PACK = 2**23  # each pack cuts the backward pass, and a sum this large repays that


def job() -> Any:
    """The job, which exists wherever these ops are used."""
    return joined()


def _packs(sizes: Sequence[Any], limit: int) -> list[range]:
    """Runs of tensors that reach the limit. They start from the end, where a backward pass does."""
    packs, stop, held = [], len(sizes), 0
    for start in reversed(range(len(sizes))):
        held += sizes[start]
        if held >= limit or start == 0:
            packs.append(range(start, stop))
            stop, held = start, 0
    return packs


def _start(what: str, vector: Array) -> list[Array]:
    return [np.array(job().start_sum(vector, what), object)]


def _finish(*started: Array) -> list[Array]:
    job().finish()
    return [future.item().result() for future in started]


def _sums_of(vectors: Sequence[Value], what: str) -> list[Value]:
    """Each of several starts as soon as it is ready. A lone one has nothing to overlap with."""
    types = [(x.dtype, x.shape) for x in vectors]
    if len(vectors) == 1:
        return p.host_call(lambda vector: [job().sum(vector, what)], vectors, types)
    starts = [Launch(_start, f"pack {number + 1} of {what}") for number in range(len(vectors))]
    return p.host_call(_finish, [p.host_call(start, [x], [NOTHING])[0] for start, x in zip(starts, vectors)], types)


@raw_op(
    "WorkersSum(values: N * T) -> totals: N * T", shape=lambda values, **_: [x.shape for x in values], **_COLLECTIVE
)
def _sum(values: list[Value], *, what: str, bytes_per_pack: int = 0) -> list[Value]:
    """Packs follow from the sizes at hand, and not from static shapes, which may differ between workers' traces."""
    dtype, sizes = values[0].dtype, [x.size for x in values]
    packs = _packs([size * dtype.itemsize for size in sizes], bytes_per_pack or _BYTES_PER_PACK)
    wide = np.float32 if p.is_float(values[0]) and dtype.itemsize < 4 else dtype  # MPI has no narrower floats
    flat = [p.cast(p.reshape(x, [x.size]), wide) for x in values]
    vectors = [p.concatenate([flat[i] for i in pack], 0) for pack in packs]  # kernels store straight into these
    totals = list(values)
    for pack, vector in zip(packs, _sums_of(vectors, what)):
        for i, start in zip(pack, itertools.accumulate((sizes[i] for i in pack), initial=0)):
            totals[i] = p.cast(p.reshape(p.slice_axis(vector, 0, start, sizes[i]), values[i].shape), dtype)
    return totals


@_sum.gradient
def _(op: Applied, *grads: Tensor) -> list[Tensor]:
    return _sum(list(grads), what="a sum's gradients", bytes_per_pack=op.attrs["bytes_per_pack"])


@raw_op("WorkersPoll(scalars: N * T) -> rows: T", differentiable=False, **_COLLECTIVE)
def polled(scalars: list[Value], *, what: str) -> Value:
    """A row for each worker: its scalars, or zeros if it doesn't ask."""
    ask = Launch(lambda *own: [job().poll(np.array(own), what)])
    return p.host_call(ask, scalars, [(scalars[0].dtype, (job().size, len(scalars)))])[0]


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
    return tf.gather(_sum([grad], what="a gather's gradients")[0], own, axis=axis)


def gathered(x: Any, axis: int) -> Tensor:
    """The workers' tensors, joined along an axis on which their sizes may differ."""
    return _gather(tf.convert_to_tensor(x), axis=int(axis))[0]


def reduced(reduce_op: ReduceOp, values: Any, bytes_per_pack: int = 0) -> Any:
    """The sum or mean, over the workers, of each value in a nest. Sparse ones stay sparse."""

    def scaled(total: Tensor) -> Tensor:
        return total if reduce_op is ReduceOp.SUM else total / job().size

    leaves, structure = nest.split(values)
    results = [x if x is None or isinstance(x, IndexedSlices) else tf.convert_to_tensor(x) for x in leaves]
    by_dtype = collections.defaultdict(list)
    for place, x in enumerate(results):
        if isinstance(x, Tensor):
            by_dtype[x.dtype].append(place)
    for dtype, places in by_dtype.items():
        if dtype in (dtypes.bool, dtypes.string):
            raise TypeError(f"Tensors of dtype {dtype.name} have no sum over the workers.")
        totals = _sum([results[i] for i in places], what=f"{len(places)} tensors", bytes_per_pack=bytes_per_pack)
        for place, total in zip(places, totals):
            results[place] = scaled(total)
    for place, x in enumerate(results):  # last, since a gather ends the compiled segment that holds the backward pass
        if isinstance(x, IndexedSlices):
            results[place] = IndexedSlices(scaled(gathered(x.values, 0)), gathered(x.indices, 0), x.dense_shape)
    return nest.join(structure, results)
