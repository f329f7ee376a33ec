"""Ops that make, reshape, cut, join and index arrays."""

import math

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.lite.rules import Op, activate, builtin, fused, like_raw, raw, scalar
from thalweg._engine.primitives import Value

like_raw(
    """
    BATCH_TO_SPACE_ND=BatchToSpaceND BROADCAST_TO=BroadcastTo DEPTH_TO_SPACE=DepthToSpace EXPAND_DIMS=ExpandDims
    MIRROR_PAD=MirrorPad RANK=Rank REVERSE_V2=ReverseV2 SLICE=Slice SPACE_TO_DEPTH=SpaceToDepth SQUEEZE=Squeeze
    TILE=Tile
    """,
    any_tensors=True,
)
like_raw("""
    BROADCAST_ARGS=BroadcastArgs FILL=Fill MATRIX_DIAG=MatrixDiag MATRIX_SET_DIAG=MatrixSetDiag PAD=Pad RANGE=Range
    REVERSE_SEQUENCE=ReverseSequence SCATTER_ND=ScatterNd SEGMENT_SUM=SegmentSum WHERE=Where
    SPACE_TO_BATCH_ND=SpaceToBatchND SPARSE_TO_DENSE=SparseToDense
""")

_SEGMENTS = {f"UNSORTED_SEGMENT_{x.upper()}": f"UnsortedSegment{x}" for x in ("Sum", "Prod", "Max", "Min")}


def _as_indices(x: Value) -> Value:
    return p.cast(x, np.int32) if x.dtype == np.int16 else x


@builtin("DENSIFY", any_tensors=True)
def densify(op: Op, x: Value) -> Value:
    return x  # reading the file has done it


@builtin("SHAPE", any_tensors=True)
def shape(op: Op, x: Value) -> Value:
    return raw("Shape", x, out_type=as_dtype(op.outputs[0].dtype))


@builtin("RESHAPE", any_tensors=True)
def reshape(op: Op, x: Value, new_shape: Value = None) -> Value:
    if new_shape is None or new_shape.ndim != 1:
        sizes = op.options["new_shape"] or ()
        new_shape = p.constant(() if sizes == (0,) else sizes, np.int32)  # old converters wrote a scalar's shape so
    return raw("Reshape", x, new_shape)


@builtin("TRANSPOSE", any_tensors=True)
def transpose(op: Op, x: Value, order: Value) -> Value:
    return raw("Transpose", x, p.select(order < 0, order + x.ndim, order))


@builtin("STRIDED_SLICE", any_tensors=True)
def strided_slice(op: Op, x: Value, begin: Value, end: Value, strides: Value) -> Value:
    masks = {name: mask for name, mask in op.options.items() if name != "offset"}
    return raw("StridedSlice", x, begin, raw("AddV2", begin, end) if op.options["offset"] else end, strides, **masks)


@builtin("PADV2")
def pad(op: Op, x: Value, widths: Value, fill: Value = None) -> Value:
    return raw("Pad", x, widths) if fill is None else raw("PadV2", x, widths, scalar(fill))


@builtin("RFFT2D")
def fourier(op: Op, x: Value, lengths: Value) -> Value:
    widths = [(0, length - size) for length, size in zip(p.to_sizes(lengths), x.shape[-2:], strict=True)]
    return raw("RFFT2D", p.pad(x, [(0, 0)] * (x.ndim - 2) + widths), lengths)


@builtin("CONCATENATION")
def concatenation(op: Op, *parts: Value) -> Value:
    if not parts[0].ndim:
        return fused(op, raw("Pack", list(parts)))
    return fused(op, raw("ConcatV2", list(parts), p.constant(op.options["axis"], np.int32)))


@builtin("PACK", any_tensors=True)
def pack(op: Op, *parts: Value) -> Value:
    return raw("Pack", list(parts), axis=op.options["axis"])


@builtin("UNPACK", any_tensors=True)
def unpack(op: Op, x: Value) -> list[Value]:
    return raw("Unpack", x, num=len(op.outputs), axis=op.options["axis"])


@builtin("SPLIT", any_tensors=True)
def split(op: Op, axis: Value, x: Value) -> list[Value]:
    return raw("Split", scalar(axis), x, num_split=len(op.outputs))


@builtin("SPLIT_V", any_tensors=True)
def split_unevenly(op: Op, x: Value, sizes: Value, axis: Value) -> list[Value]:
    return raw("SplitV", x, sizes, scalar(axis), num_split=len(op.outputs))


@builtin("GATHER", any_tensors=True)
def gather(op: Op, x: Value, indices: Value) -> Value:
    axis = p.constant(op.options["axis"], np.int32)
    return raw("GatherV2", x, _as_indices(indices), axis, batch_dims=op.options["batch_dims"])


@builtin("GATHER_ND", any_tensors=True)
def gather_nd(op: Op, x: Value, indices: Value) -> Value:
    return raw("GatherNd", x, _as_indices(indices))


@builtin("EMBEDDING_LOOKUP")
def embedding_lookup(op: Op, indices: Value, table: Value) -> Value:
    return raw("GatherV2", table, indices, p.constant(0, np.int32))


@builtin("ONE_HOT")
def one_hot(op: Op, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    return raw("OneHot", indices, scalar(depth), scalar(on), scalar(off), **op.options)


@builtin(*_SEGMENTS)
def unsorted_segments(op: Op, x: Value, segments: Value, count: Value) -> Value:
    return raw(_SEGMENTS[op.code], x, segments, scalar(count))


@builtin("TOPK_V2", any_tensors=True)
def top_k(op: Op, x: Value, k: Value) -> list[Value]:
    return raw("TopKV2", x, scalar(k), index_type=as_dtype(op.outputs[1].dtype))


@builtin("UNIQUE")
def unique(op: Op, x: Value) -> list[Value]:
    return raw("Unique", x, out_idx=as_dtype(op.outputs[1].dtype))


@builtin("DYNAMIC_UPDATE_SLICE", any_tensors=True)
def dynamic_update_slice(op: Op, x: Value, update: Value, starts: Value) -> Value:
    """Replaces a block, which is first moved to lie within the array."""
    if update.ndim != x.ndim or starts.shape != (x.ndim,) or any(m > n for m, n in zip(update.shape, x.shape)):
        raise BadOperand("the update must fit in the array, and have a start for each axis")
    # The axes after the last one that the block doesn't fill make up rows, which are replaced whole.
    split = max((axis + 1 for axis in range(x.ndim) if update.shape[axis] != x.shape[axis]), default=0)
    rows = p.constant(0, starts.dtype)
    for axis, (count, size) in enumerate(zip(update.shape[:split], x.shape)):
        start = p.minimum(activate(p.slice_axis(starts, 0, axis, 1), "RELU"), p.constant(size - count, starts.dtype))
        rows = p.expand_dims(rows, -1) * p.constant(size, starts.dtype) + (start + p.iota(count, starts.dtype))
    width = math.prod(x.shape[split:])
    table, new = (p.reshape(y, (math.prod(y.shape[:split]), width)) for y in (x, update))
    return p.reshape(raw("TensorScatterUpdate", table, p.reshape(rows, (rows.size, 1)), new), x.shape)
