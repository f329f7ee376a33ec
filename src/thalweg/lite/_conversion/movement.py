"""Rules for ops that make, reshape, cut and join tensors."""

from typing import Any

import numpy as np

from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor
from thalweg.lite._conversion.arithmetic import as_int32
from thalweg.lite._conversion.builder import Builder, Refusal, expansion, known, rank, rule
from thalweg.lite._conversion.steps import Value, constant

# The builtin, which inputs are positions or sizes, and the attributes that are options of the same name.
_DIRECT: dict[str, tuple[str, tuple[int, ...], tuple[str, ...]]] = {
    "BatchToSpaceND": ("BATCH_TO_SPACE_ND", (1, 2), ()),
    "BroadcastArgs": ("BROADCAST_ARGS", (), ()),
    "BroadcastTo": ("BROADCAST_TO", (1,), ()),
    "DepthToSpace": ("DEPTH_TO_SPACE", (), ("block_size",)),
    "Fill": ("FILL", (0,), ()),
    "GatherNd": ("GATHER_ND", (), ()),
    "OneHot": ("ONE_HOT", (), ("axis",)),
    "Pad": ("PAD", (1,), ()),
    "PadV2": ("PADV2", (1,), ()),
    "Range": ("RANGE", (), ()),
    "Rank": ("RANK", (), ()),
    "ResizeBilinear": ("RESIZE_BILINEAR", (), ("align_corners", "half_pixel_centers")),
    "ResizeNearestNeighbor": ("RESIZE_NEAREST_NEIGHBOR", (), ("align_corners", "half_pixel_centers")),
    "ReverseSequence": ("REVERSE_SEQUENCE", (), ("seq_dim", "batch_dim")),
    "ScatterNd": ("SCATTER_ND", (0, 2), ()),
    "Slice": ("SLICE", (1, 2), ()),
    "SpaceToBatchND": ("SPACE_TO_BATCH_ND", (1, 2), ()),
    "SpaceToDepth": ("SPACE_TO_DEPTH", (), ("block_size",)),
    "Tile": ("TILE", (1,), ()),
    "UnsortedSegmentSum": ("UNSORTED_SEGMENT_SUM", (1, 2), ()),
    "Where": ("WHERE", (), ()),
}


@rule(*_DIRECT)
def _direct(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    name, positions, options = _DIRECT[op.type]
    if op.attrs.get("data_format", "NHWC") != "NHWC":
        raise Refusal("needs channels last")
    operands = [as_int32(b, x) if i in positions else x for i, x in enumerate(inputs)]
    return b.emit(name, operands, op.outputs, **{key: op.attrs[key] for key in options})


@rule("Reshape", "ExpandDims", "Squeeze")
def _reshape(b: Builder, op: Operation, x: Value, *rest: Value) -> list[Value]:
    shape = op.output.shape
    if shape.rank is not None and shape.as_list().count(None) <= 1 and 0 not in shape.as_list():
        if x.shape.rank is not None and x.shape.as_list() == shape.as_list():
            return [x]
        sizes = constant([-1 if size is None else size for size in shape.as_list()], np.int32)
        return b.emit("RESHAPE", [x, sizes], op.outputs)
    if op.type == "Squeeze":
        return b.emit("SQUEEZE", [x], op.outputs, squeeze_dims=list(op.attrs["squeeze_dims"]))
    return b.emit("RESHAPE" if op.type == "Reshape" else "EXPAND_DIMS", [x, as_int32(b, rest[0])], op.outputs)


@rule("Transpose")
def _transpose(b: Builder, op: Operation, x: Value, order: Value) -> list[Value]:
    if order.data is not None and order.data.tolist() == list(range(order.data.size)):
        return [x]
    return b.emit("TRANSPOSE", [x, as_int32(b, order)], op.outputs)


@rule("Shape", "ShapeN")
def _shape(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    dtype = op.output._dtype.numpy
    return [
        constant(x.shape.as_list(), dtype)
        if x.shape.is_fully_defined()
        else b.emit("SHAPE", [x], [y], out_type=dtype)[0]
        for x, y in zip(inputs, op.outputs)
    ]


@expansion("Size")
def _size(op: Operation, x: Tensor) -> Tensor:
    return raw.Prod(raw.Shape(x, out_type=op.output._dtype), 0)


@rule("ConcatV2")
def _concatenate(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    return b.emit("CONCATENATION", inputs[:-1], op.outputs, axis=int(known(inputs[-1], "axes")))


@rule("Pack")
def _pack(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    return b.emit("PACK", inputs, op.outputs, values_count=len(inputs), axis=op.attrs["axis"])


@rule("Unpack")
def _unpack(b: Builder, op: Operation, x: Value) -> list[Value]:
    return b.emit("UNPACK", [x], op.outputs, num=len(op.outputs), axis=op.attrs["axis"])


@rule("Split", "SplitV")
def _split(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    return b.emit("SPLIT" if op.type == "Split" else "SPLIT_V", inputs, op.outputs, num_splits=len(op.outputs))


@rule("MirrorPad")
def _mirror(b: Builder, op: Operation, x: Value, widths: Value) -> list[Value]:
    return b.emit("MIRROR_PAD", [x, as_int32(b, widths)], op.outputs, mode=op.attrs["mode"])


@rule("ReverseV2")
def _reverse(b: Builder, op: Operation, x: Value, axes: Value) -> list[Value]:
    for axis in known(axes, "axes"):
        (x,) = b.emit("REVERSE_V2", [x, constant([axis % rank(x)], np.int32)], op.outputs)
    return [x]


@rule("Gather", "GatherV2")
def _gather(b: Builder, op: Operation, x: Value, indices: Value, axis: Value | None = None) -> list[Value]:
    along = 0 if axis is None else int(known(axis, "axes"))
    return b.emit("GATHER", [x, indices], op.outputs, axis=along, batch_dims=op.attrs.get("batch_dims", 0))


@expansion("ResourceGather")
def _gather_variable(op: Operation, handle: Tensor, indices: Tensor) -> Tensor:
    batch = op.attrs["batch_dims"]
    return raw.GatherV2(raw.ReadVariableOp(handle, dtype=op.output._dtype), indices, batch, batch_dims=batch)


@rule("StridedSlice")
def _strided_slice(b: Builder, op: Operation, x: Value, *bounds: Value) -> list[Value]:
    masks = {name: op.attrs[name] for name in ("begin_mask", "end_mask", "shrink_axis_mask")}
    ellipsis, new = op.attrs["ellipsis_mask"], op.attrs["new_axis_mask"]
    bounds = tuple(as_int32(b, y) for y in bounds)
    count = bounds[0].shape.num_elements()
    if count is None:
        raise Refusal("needs a known number of indices")
    if count == rank(x) and not ellipsis and not new:
        return b.emit("STRIDED_SLICE", [x, *bounds], op.outputs, **masks)

    # The builtin gets one index for each axis. Index `count` takes a whole axis, and None is a new one.
    indices: list[Any] = [None if new >> i & 1 and not ellipsis >> i & 1 else i for i in range(count)]
    at = ellipsis.bit_length() - 1 if ellipsis else count
    indices[at : at + 1] = [count] * (rank(x) - sum(i is not None and i != at for i in indices))
    axes = [i for i in indices if i is not None]
    kept = [i for i in indices if i is None or not masks["shrink_axis_mask"] >> i & 1]
    masks["begin_mask"] |= 1 << count
    masks["end_mask"] |= 1 << count
    spelled = {name: sum((mask >> i & 1) << axis for axis, i in enumerate(axes)) for name, mask in masks.items()}

    def spelled_out(x: Tensor, *bounds: Tensor) -> Tensor:
        if axes:
            filled = (raw.ConcatV2([y, [fill]], 0) for y, fill in zip(bounds, (0, 0, 1)))
            x = raw.StridedSlice(x, *(raw.GatherV2(y, axes, 0) for y in filled), **spelled)
        for axis in (axis for axis, i in enumerate(kept) if i is None):
            x = raw.ExpandDims(x, axis)
        return x

    return b.call(spelled_out, x, *bounds)
