"""Choosing, moving and joining the values of sparse tensors."""

import builtins
import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled, parts_of
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import shape_held_by
from thalweg.sparse._conversion import as_int64


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor, with its values in row-major order."""
    x = as_sparse(sp_input)
    return assembled([*raw.SparseReorder(*parts_of(x), name=name), x.dense_shape], x.shape)


def _static_reshaped(old: TensorShape, shape: Tensor) -> Any:
    new, total = shape_held_by(shape), old.num_elements()
    if new is None or total is None or new.count(None) > 1 or static_value(shape) is None:
        return new
    known = math.prod(size for size in new if size is not None)
    if None not in new and total != known:
        raise ValueError(f"The {total} elements of a SparseTensor of shape {old} don't fill the shape {new}.")
    return [total // (known or 1) if size is None else size for size in new]  # the op refuses what doesn't divide


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The same elements in another shape. One size may be -1, and is then worked out."""
    x, shape = as_sparse(sp_input), as_int64(shape)
    static = _static_reshaped(x.shape, shape) if context.graph is not None and shape.shape.rank == 1 else None
    indices, dense_shape = raw.SparseReshape(x.indices, x.dense_shape, shape, name=name)
    return assembled([indices, x.values, dense_shape], static)


def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """Keeps the values at which a bool vector is true."""
    x, flags = as_sparse(sp_input), convert_to_tensor(to_retain, dtype_hint=dtypes.bool)
    flags.shape.with_rank(1).assert_is_compatible_with(x.values.shape)
    kept = raw.Reshape(raw.Where(flags if context.graph is None else raw.Reshape(flags, raw.Shape(x.values))), [-1])
    return assembled([raw.GatherV2(x.indices, kept, 0), raw.GatherV2(x.values, kept, 0), x.dense_shape], x.shape)


def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The block of this size that begins at `start`, or as much of it as lies inside the tensor."""
    x, start, size = as_sparse(sp_input), as_int64(start), as_int64(size)
    result = assembled(raw.SparseSlice(*parts_of(x), start, size, name=name))
    if context.graph is not None and x.shape.rank is not None:
        bounds = zip(x.shape, shape_held_by(start) or (), shape_held_by(size) or ())
        static = [None if None in (n, at, k) else max(min(k, n - at), 0) for n, at, k in bounds]  # type: ignore[operator,type-var]
        result.set_shape(static or None)
    return result


def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Tensor]:
    """The matrix with this value in column 0 of each row that has none, and a bool vector that marks those rows."""
    x = as_sparse(sp_input)
    indices, values, empty, _ = raw.SparseFillEmptyRows(*parts_of(x), default_value, name=name)
    empty.set_shape(x.shape[:1])
    return assembled([indices, values, x.dense_shape], x.shape), empty


def _with_size(shape: TensorShape, axis: int, size: int | None) -> TensorShape:
    if shape.rank is None:
        return shape
    dims = shape.as_list()
    dims[axis] = size
    return TensorShape(dims)


def split(sp_input: Any = None, num_split: Any = None, axis: Any = None, name: str | None = None) -> list[SparseTensor]:
    """Cuts an axis into `num_split` parts. If they can't be equal, the first ones are longer by one."""
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("tf.sparse.split needs sp_input, num_split and axis.")
    x, axis = as_sparse(sp_input), as_int64(axis)
    results = list(map(assembled, zip(*raw.SparseSplit(axis, *parts_of(x), num_split=num_split, name=name))))
    known, rank = static_value(axis), x.shape.rank
    if context.graph is not None and known is not None and rank and -rank <= known < rank:
        total = x.shape[int(known)]
        for i, part in enumerate(results):
            part.set_shape(_with_size(x.shape, int(known), total and len(range(i, total, num_split))))
    return results


def _static_joined(shapes: Sequence[TensorShape], axis: int, expand: bool) -> Any:
    rank = shapes[0].rank
    if not rank or not -rank <= axis < rank or any(shape.rank != rank for shape in shapes):
        return None
    columns: list[Any] = list(zip(*shapes))
    dims = [None if expand and None in column else max({*column} - {None}, default=None) for column in columns]
    dims[axis] = None if None in columns[axis] else sum(columns[axis])
    return dims


def concat(axis: int, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: str | None = None) -> SparseTensor:
    """Joins sparse tensors along an axis. With `expand_nonconcat_dims`, the other axes take their largest size."""
    if not isinstance(sp_inputs, list | tuple):
        raise TypeError(f"sp_inputs must be a list of SparseTensors, not a {type(sp_inputs).__name__}.")
    inputs = [as_sparse(x, "Each of sp_inputs") for x in sp_inputs]
    if len(inputs) == 1:
        return inputs[0]
    indices, values, shapes = ([parts_of(x)[i] for x in inputs] for i in range(3))
    if expand_nonconcat_dims:
        largest = raw.Max(raw.Pack(shapes), 0)
        rank = raw.Size(largest)
        joined = raw.Equal(raw.Range(0, rank, 1), axis + rank if axis < 0 else axis)
        shapes = [raw.SelectV2(joined, shape, largest) for shape in shapes]
    parts = raw.SparseConcat(indices, values, shapes, concat_dim=axis, name=name)
    return assembled(parts, context.graph and _static_joined([x.shape for x in inputs], axis, expand_nonconcat_dims))


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """Makes axis `perm[i]` the result's axis `i`. By default it reverses the order of the axes."""
    x = as_sparse(sp_input)
    if perm is None:
        parts = raw.ReverseV2(x.indices, [1]), x.values, raw.ReverseV2(x.dense_shape, [0])
        return reorder(assembled(parts, x.shape[::-1] if x.shape.rank else None), name)
    perm, static = as_int64(perm), None
    if (known := static_value(perm)) is not None and x.shape.rank is not None:
        if sorted(known.tolist()) != list(range(x.shape.rank)):
            raise ValueError(f"perm must list each of the {x.shape.rank} axes once, but is {known.tolist()}.")
        static = [x.shape[axis] for axis in known.tolist()]
    parts = raw.GatherV2(x.indices, perm, 1), x.values, raw.GatherV2(x.dense_shape, perm, 0)
    return reorder(assembled(parts, static), name)


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """Inserts an axis of size 1, which has position `axis` in the result: by default, the last."""
    x, axis = as_sparse(sp_input), convert_to_tensor(-1 if axis is None else axis)
    if not axis.dtype.is_integer or axis.shape.rank:
        raise TypeError(f"axis must be an integer scalar, not {axis!r}.")
    rank, known, static = x.shape.rank, static_value(axis), None
    at: Any
    if rank is None or known is None:
        at = raw.SelectV2(axis < 0, axis + raw.Size(x.dense_shape, out_type=axis.dtype) + 1, axis)
    elif -rank - 1 <= known <= rank:
        at = int(known) % (rank + 1)
        static = x.shape[:at].concatenate([1]).concatenate(x.shape[at:])
    else:
        raise ValueError(f"axis must lie in [{-rank - 1}, {rank}], but is {known}.")
    before, after = builtins.slice(at), builtins.slice(at, None)
    zeros = raw.Fill([raw.Shape(x.indices)[0], 1], as_int64(0))
    indices = raw.ConcatV2([x.indices[:, before], zeros, x.indices[:, after]], 1, name=name)
    shape = raw.ConcatV2([x.dense_shape[before], [1], x.dense_shape[after]], 0)
    return assembled([indices, x.values, shape], static)


def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same values in the same places of a shape that is no smaller: by default, the least that holds them."""
    x = as_sparse(sp_input)
    if new_shape is None:
        return assembled([x.indices, x.values, raw.Maximum(raw.Max(x.indices, 0) + 1, 0)])
    shape = as_int64(new_shape)
    shape.shape.with_rank(1).assert_is_compatible_with(x.dense_shape.shape)
    problem = "The new shape of a SparseTensor must have the same rank, and can't be smaller on any axis."
    if (known := static_value(shape)) is not None and x.shape.is_fully_defined():
        if (known < x.shape.as_list()).any():
            raise ValueError(f"{problem} It is {known.tolist()}, and the old one is {x.shape}.")
    else:
        fits = raw.Equal(raw.Size(shape), raw.Size(x.dense_shape)) & raw.All(shape >= x.dense_shape, 0)
        check = raw.Assert(fits, [problem, shape, x.dense_shape])
        if context.graph is not None:
            with context.graph.control_dependencies([check]):
                shape = raw.Identity(shape)
    return assembled([x.indices, x.values, shape])


def mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """IndexedSlices without the rows whose indices are listed."""
    indices, kept = raw.ListDiff(a.indices, mask_indices)
    return IndexedSlices(raw.GatherV2(a.values, kept, 0, name=name), indices, a.dense_shape)
