"""What the sparse ops share: checking the places of a sparse tensor's values, and ordering, grouping and matching them.

Work and memory follow the number of values, so a dense shape may have more elements than an int64 can count.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.routines import merging

_FEW = 64  # up to this many rows, one call on the whole matrix beats one for each column
_MOST_UNROLLED = 8  # the highest rank for which native code is made


class Sparse(NamedTuple):
    """A sparse tensor's arrays, which fit each other."""

    indices: Array
    values: Array
    shape: list[int]


def sparse_op(text: str, **options: Any) -> Callable[[Callable[..., Any]], RawOp]:
    """Defines a raw op that does its work on the host."""
    return raw_op(text, work=no_work, **options)


def count_and_rank(indices: Value, values: Value, shape: Value) -> tuple[Size, Size]:
    """The number of values and the rank, if the shapes of the three parts agree on them."""
    if indices.ndim != 2 or values.ndim != 1 or shape.ndim != 1:
        raise BadOperand(
            "a sparse tensor's indices, values and shape must have ranks 2, 1 and 1, "
            f"but have ranks {indices.ndim}, {values.ndim} and {shape.ndim}"
        )
    wanted = values.shape + shape.shape
    if indices.shape != wanted:
        wanted = sizes.merge(indices.shape, wanted, "the shape of the indices and [number of values, rank]")
    return wanted[0], wanted[1]


def static_rank(*operands: Tensor) -> int | None:
    """For shape rules: the rank that any of these matrices of indices or shape vectors tells."""
    return next((x.shape[-1] for x in operands if x.shape.rank and x.shape[-1] is not None), None)


def sparse_shapes(rank: int | None, count: int | None = None) -> list[list[int | None]]:
    """For shape rules: the static shapes of a result's indices, values and dense shape."""
    return [[count, rank], [count], [rank]]


def check_inside(indices: Array, shape: Sequence[int]) -> None:
    """Raises an error unless each row of the indices is a place in the shape."""
    if min(shape, default=0) < 0:
        raise BadOperand(f"the dense shape {list(shape)} has a negative size")
    unsigned = indices.astype(np.int64, copy=False).view(np.uint64)  # negative indices become too large
    if len(indices) <= _FEW:
        if not np.count_nonzero(unsigned >= np.array(shape, np.uint64)):
            return
    elif all(int(column.max()) < size for column, size in zip(unsigned.T, shape)):
        return
    row = int((unsigned >= np.array(shape, np.uint64)).any(1).argmax())
    raise BadOperand(f"indices[{row}] = {indices[row].tolist()} is outside the dense shape {list(shape)}")


def checked(indices: Value, values: Value, shape: Value) -> Sparse:
    """The operands that hold a sparse tensor. An op that calls this runs between a function's compiled segments."""
    count_and_rank(indices, values, shape)
    p.require_eager()
    check_inside(indices, dims := shape.tolist())
    return Sparse(indices.astype(np.int64, copy=False), values, dims)


def largest(x: Array) -> int:
    """The largest integer in a vector, or 0 if it is empty. On few, `argmax` is several times quicker than `max`."""
    return x.item(x.argmax()) if len(x) else 0


def offsets_of(indices: Array, shape: Sequence[int]) -> Array:
    """Each place's number in row-major order. The shape's elements must be countable."""
    if not shape:
        return np.zeros(len(indices), np.int64)
    offsets = indices[:, 0].astype(np.int64, copy=False)
    for axis in range(1, len(shape)):
        offsets = offsets * shape[axis]
        offsets += indices[:, axis]
    return offsets


def places_of(offsets: Array, shape: Sequence[int]) -> Array:
    """The inverse of `offsets_of`."""
    indices = np.empty((len(offsets), len(shape)), np.int64)
    for axis in range(len(shape) - 1, 0, -1):
        rest = offsets // shape[axis]  # NumPy divides by a scalar far faster than it takes a remainder
        indices[:, axis], offsets = offsets - rest * shape[axis], rest
    if shape:
        indices[:, 0] = offsets
    return indices


def keys_of(indices: Array, shape: Sequence[int]) -> Array:
    """Integers that are ordered as the places are. Only keys from one call can be compared."""
    if math.prod(filter(None, shape)) < 2**63:
        return offsets_of(indices, shape)
    return np.unique(indices, axis=0, return_inverse=True)[1].reshape(-1)


def checked_with_keys(indices: Value, values: Value, shape: Value) -> tuple[Sparse, Array]:
    """As `checked`, with the keys of the places."""
    count, rank = count_and_rank(indices, values, shape)
    p.require_eager()
    if 0 < count <= _FEW and rank:
        try:
            keys = np.ravel_multi_index(indices.T, dims := shape.tolist())
            return Sparse(indices.astype(np.int64, copy=False), values, dims), keys
        except ValueError:
            pass  # a place is outside, which `checked` reports, or the shape is too large for NumPy
    x = checked(indices, values, shape)
    return x, keys_of(x.indices, x.shape)


def ordering(keys: Array) -> Array | None:
    """The permutation that sorts non-negative keys and keeps equal ones in order, or None if they are sorted."""
    if not np.count_nonzero(keys[1:] < keys[:-1]):
        return None
    bits = len(keys).bit_length()
    if len(keys) <= _FEW or int(keys.max()) >> (63 - bits):
        return keys.argsort(kind="stable")
    tagged = keys << bits | np.arange(len(keys))  # NumPy sorts numbers several times faster than it sorts stably
    tagged.sort()
    return tagged & ((1 << bits) - 1)


def taken(array: Array, order: Array | None) -> Array:
    """The rows of an array in such an order."""
    return array if order is None else array.take(order, 0)


def run_bounds(keys: Array) -> Array:
    """Where each run of equal keys starts, and then where the last one ends."""
    changes = np.empty(len(keys) + 1, bool)
    changes[0] = changes[-1] = True
    np.not_equal(keys[1:], keys[:-1], changes[1:-1])
    return changes.nonzero()[0]


def run_starts(keys: Array) -> Array:
    """Where each run of equal keys starts."""
    return run_bounds(keys)[:-1]


def within_runs(lengths: Array) -> Array:
    """0, 1, ..., length - 1 for each of the lengths, joined."""
    steps = (lengths.cumsum() - lengths).repeat(lengths)
    return np.arange(len(steps)) - steps


class Groups:
    """Items grouped by their keys, in the order of the keys."""

    def __init__(self, keys: Array) -> None:
        self.order = ordering(keys)
        bounds = run_bounds(taken(keys, self.order))
        self.starts, self._ends = bounds[:-1], bounds[1:]

    def lengths(self) -> Array:
        """The number of items in each group."""
        return self._ends - self.starts

    def firsts(self, items: Array) -> Array:
        """The first item of each group."""
        return items.take(self.starts if self.order is None else self.order.take(self.starts), 0)

    def outermost(self) -> tuple[Array, Array]:
        """The numbers of each group's first item and of its last."""
        lasts = self._ends - 1
        return (self.starts, lasts) if self.order is None else (self.order.take(self.starts), self.order.take(lasts))

    def reduced(self, function: np.ufunc, items: Array) -> Array:
        """Each group's items combined into one. Long sums are pairwise, and so accurate."""
        if len(self.starts) == len(items):
            return taken(items, self.order)
        wide = p.widened(taken(items, self.order))
        return function.reduceat(wide, self.starts, dtype=wide.dtype).astype(items.dtype, copy=False)

    def spread(self, results: Array) -> Array:
        """For each item, the result of its group."""
        repeated = results.repeat(self.lengths(), 0)
        if self.order is None:
            return repeated
        unsorted = np.empty_like(repeated)
        unsorted[self.order] = repeated
        return unsorted


def _suits_native(indices: Array) -> bool:
    return len(indices) > _FEW and 0 < indices.shape[1] <= _MOST_UNROLLED


def _by_blocks(call: Callable[..., None], rows: Array, *others: Array, **constants: Any) -> list[int]:
    """Calls a routine that takes a matrix's rows in blocks, and gives the two flags that it may set."""
    flags, blocks = np.zeros(2, np.int64), -(-len(rows) // merging.BLOCK)
    call(rows, *others, flags, width=rows.shape[1], items=blocks, cycles=4 * merging.BLOCK, **constants)
    return flags.tolist()


def _in_order(*matrices: Array, strict: bool) -> bool:
    return not any(_by_blocks(merging.find_disorder, rows, strict=strict)[0] for rows in matrices)


def looked_up(wanted: Array, listed: Array, values: Array, shift: Array) -> Array:
    """For each wanted place, the value that is listed at `place - shift`, or zero. The indices may be any numbers."""
    if not len(listed):
        return np.zeros(len(wanted), values.dtype)
    if len(wanted) * len(listed) <= _FEW:  # comparing every pair takes the fewest calls
        same = np.logical_and.reduce(wanted[:, None] == listed + shift, 2)
        return np.where(np.logical_or.reduce(same, 1), values.take(same.argmax(1)), np.zeros((), values.dtype))
    if _suits_native(wanted) and values.itemsize <= 8:
        found = arrays.empty((len(wanted),), bits := np.dtype(f"u{values.itemsize}"))
        missed, lost = _by_blocks(merging.look_up_rows, wanted, listed, shift, values.view(bits), found)
        if not missed or (not lost and _in_order(listed, strict=False)):
            return found.view(values.dtype)
    joined = np.concatenate([listed + shift, wanted])
    groups = Groups(keys_of(joined, [int(column.max()) + 1 for column in joined.view(np.uint64).T]))
    firsts = groups.spread(groups.firsts(np.arange(len(joined))))[len(listed) :]
    return np.concatenate([values, np.zeros(1, values.dtype)]).take(np.minimum(firsts, len(listed)))


def gradients_at(a: Tensor, b: Tensor, grad: Tensor, listed: Tensor) -> list[Tensor]:
    """A gradient at the listed places, picked out at those of `a` and `b`. Gathering, unlike SparseAddGrad, nests."""
    padded = raw.Pad(grad, [[1, 0]])
    found = raw.SparseAddGrad(raw.Range(1, raw.Size(padded), 1), a, b, listed)
    return [raw.GatherV2(padded, numbers, 0) for numbers in found]


def united(a: Sparse, b: Sparse) -> tuple[Array, Groups]:
    """All the places that either of two tensors has, and their joined values grouped by place."""
    indices = np.concatenate([a.indices, b.indices])
    groups = Groups(keys_of(indices, a.shape))
    return groups.firsts(indices), groups


def added(a: Sparse, b: Sparse) -> tuple[Array, Array, Array]:
    """Those places, the sum at each, and whether it has several terms."""
    plain = a.values.dtype.char in "ilqfd" and _suits_native(a.indices) and _suits_native(b.indices)
    if not plain or not _in_order(a.indices, b.indices, strict=True):
        indices, groups = united(a, b)
        return indices, groups.reduced(np.add, np.concatenate([a.values, b.values])), groups.lengths() > 1
    most, width, count = len(a.values) + len(b.values), len(a.shape), np.zeros(1, np.int64)
    indices, sums = arrays.empty((most, width), a.indices.dtype), arrays.empty((most,), a.values.dtype)
    merging.add_rows(*a[:2], *b[:2], indices, sums, met := np.empty(most, bool), count, width=width)
    return indices[: count[0]], sums[: count[0]], met[: count[0]]


def check_ordered(indices: Array, keys: Array) -> None:
    """Raises an error unless the places are in row-major order, and none is repeated."""
    if np.count_nonzero(wrong := keys[1:] <= keys[:-1]):
        row = int(wrong.argmax()) + 1
        cause = "is repeated" if keys[row] == keys[row - 1] else "is out of order; tf.sparse.reorder puts that right"
        raise BadOperand(f"indices[{row}] = {indices[row].tolist()} {cause}")


def filled(shape: Sequence[int], value: Any, dtype: Any) -> Array:
    """A dense result, if a tensor can have that shape."""
    return np.full(p.checked_shape(shape), value, dtype)


def row_ends(rows: Array, count: int) -> Array:
    """For sorted row numbers: where each of so many rows starts, and then where the last one ends."""
    if len(rows) > 8 * count or count <= _FEW:
        return rows.searchsorted(np.arange(count + 1))
    return np.bincount(rows + 1, minlength=count + 1).cumsum()
