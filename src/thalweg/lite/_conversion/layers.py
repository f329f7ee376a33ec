"""Rules for matrix products, convolutions and pooling. Each starts with a bias of zeros, for `fusion` to add to."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.einsum import label_axes
from thalweg.lite._conversion.builder import Builder, Refusal, expansion, rank, rule
from thalweg.lite._conversion.steps import Value, constant


def _transposed(b: Builder, x: Value, order: Sequence[int]) -> Value:
    return b.call(lambda x: raw.Transpose(x, list(order)), x)[0]


def _zeros(count: int | None) -> Value:
    if count is None:
        raise Refusal("needs a known number of channels")
    return constant(np.zeros(count, np.float32))


def _require_floats(x: Value) -> None:
    if x.dtype != np.float32:
        raise Refusal(f"has no builtin for {x.dtype}")


@rule("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _product(b: Builder, op: Operation, x: Value, y: Value) -> list[Value]:
    _require_floats(x)
    flips = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    flip_x, flip_y = (op.attrs[name] for name in flips)
    if y.data is None or y.data.ndim != 2 or flip_x:
        return b.emit("BATCH_MATMUL", [x, y], op.outputs, adj_x=flip_x, adj_y=flip_y)
    weights = constant(y.data if flip_y else y.data.T, name=y.name)
    inputs = [x, weights, _zeros(len(weights.data))]
    return b.emit("FULLY_CONNECTED", inputs, op.outputs, keep_num_dims=op.output.shape.rank != 2)


def _sizes(x: Tensor) -> list[Any]:
    return [raw.Shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape.as_list())]


def _summed(x: Tensor, labels: Sequence[Any], wanted: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    axes = [axis for axis, label in enumerate(labels) if label not in wanted]
    return raw.Sum(x, axes) if axes else x, [label for label in labels if label in wanted]


def _arranged(x: Tensor, labels: Sequence[Any], groups: Sequence[Sequence[Any]]) -> Tensor:
    """The tensor with one axis for each group of labels."""
    size = dict(zip(labels, _sizes(x)))
    x = raw.Transpose(x, np.array([labels.index(label) for group in groups for label in group], np.int32))
    if all(len(group) == 1 for group in groups):
        return x
    return raw.Reshape(x, [math.prod(size[label] for label in group) for group in groups])


@expansion("Einsum")
def _einsum(op: Operation, *inputs: Tensor) -> Tensor:
    terms, output = label_axes(op.attrs["equation"], tuple(map(rank, inputs)))
    if any(len(set(term)) < len(term) for term in (*terms, output)):
        raise Refusal("has no builtin for diagonals")
    if len(inputs) == 1:
        return _arranged(*_summed(inputs[0], terms[0], output), [[label] for label in output])
    if static_value(inputs[0]) is not None:  # weights go on the right
        inputs, terms = inputs[::-1], terms[::-1]
    x, left = _summed(inputs[0], terms[0], (*terms[1], *output))
    y, right = _summed(inputs[1], terms[1], (*terms[0], *output))
    batch = [label for label in output if label in left and label in right]
    rows, columns = ([label for label in side if label in output and label not in batch] for side in (left, right))
    depth = [label for label in left if label not in output]
    leading = [[label] for label in batch]
    row_groups = [[label] for label in rows] if rows and not batch else [rows]
    product = raw.BatchMatMulV2(
        _arranged(x, left, [*leading, *row_groups, depth]), _arranged(y, right, [*leading, depth, columns])
    )
    if len(columns) != 1 or any(len(group) != 1 for group in row_groups):
        size = dict(zip(left, _sizes(x))) | dict(zip(right, _sizes(y)))
        sizes = _sizes(product)[: len(batch)] + [size[label] for label in rows + columns]
        product = raw.Reshape(product, sizes or np.zeros(0, np.int32))
    return _arranged(product, batch + rows + columns, [[label] for label in output])


def _spatial(op: Operation, name: str) -> Sequence[Any]:
    """The part of an attribute that is for the height and width."""
    values = op.attrs[name]
    step = len(values) // 4
    return values[step : 3 * step] if op.attrs["data_format"] == "NHWC" else values[2 * step :]


def _sliding(b: Builder, op: Operation, x: Value, emit: Callable[..., list[Value]]) -> list[Value]:
    """Calls `emit(x, results, **options)` with the channels last, and with SAME or VALID padding."""
    _require_floats(x)
    shape, padding, first = op.output.shape, op.attrs["padding"], op.attrs["data_format"] == "NCHW"
    if first:
        x, shape = _transposed(b, x, (0, 2, 3, 1)), TensorShape([shape.with_rank(4)[i] for i in (0, 2, 3, 1)])
    if padding == "EXPLICIT":
        if op.type not in ("Conv2D", "DepthwiseConv2dNative"):
            raise Refusal("has no builtin with explicit padding")
        widths = np.reshape([0, 0, *_spatial(op, "explicit_paddings"), 0, 0], (4, 2))
        (x,), padding = b.call(lambda x: raw.Pad(x, widths), x), "VALID"
    height, width = _spatial(op, "strides")
    (y,) = emit(x, [Value(x.dtype, shape, op.name)], padding=padding, stride_h=height, stride_w=width)
    return [_transposed(b, y, (0, 3, 1, 2)) if first else y]


@rule("Conv2D", "DepthwiseConv2dNative")
def _convolution(b: Builder, op: Operation, x: Value, filters: Value) -> list[Value]:
    if not filters.shape.is_fully_defined():
        raise Refusal("needs filters of known shape")
    height, width, channels, count = (size or 0 for size in filters.shape)
    options = dict(zip(("dilation_h_factor", "dilation_w_factor"), _spatial(op, "dilations")))
    if op.type == "Conv2D":
        name, filters = "CONV_2D", _transposed(b, filters, (3, 0, 1, 2))
    else:
        name, options["depth_multiplier"], count = "DEPTHWISE_CONV_2D", count, channels * count
        (filters,) = b.call(lambda w: raw.Reshape(w, [1, height, width, count]), filters)
    return _sliding(b, op, x, lambda x, y, **more: b.emit(name, [x, filters, _zeros(count)], y, **options, **more))


@rule("Conv3D")
def _convolution_3d(b: Builder, op: Operation, x: Value, filters: Value) -> list[Value]:
    if op.attrs["data_format"] != "NDHWC" or x.shape[-1] != filters.shape[3]:
        raise Refusal("needs channels last, and no groups")
    options = {"padding": op.attrs["padding"]}
    for axis, stride, dilation in zip("dhw", op.attrs["strides"][1:], op.attrs["dilations"][1:]):
        options |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": dilation}
    return b.emit("CONV_3D", [x, filters], op.outputs, **options)


@rule("Conv2DBackpropInput")
def _transposed_convolution(b: Builder, op: Operation, sizes: Value, filters: Value, x: Value) -> list[Value]:
    if tuple(_spatial(op, "dilations")) != (1, 1) or sizes.shape != [4]:
        raise Refusal("has no builtin with dilations, or with only the spatial sizes")
    if op.attrs["data_format"] == "NCHW":
        (sizes,) = b.call(lambda sizes: raw.GatherV2(sizes, [0, 2, 3, 1], 0), sizes)
    filters = _transposed(b, filters, (2, 0, 1, 3))
    bias = _zeros(filters.shape[0])
    return _sliding(b, op, x, lambda x, y, **more: b.emit("TRANSPOSE_CONV", [sizes, filters, x, bias], y, **more))


@rule("MaxPool", "AvgPool")
def _pool(b: Builder, op: Operation, x: Value) -> list[Value]:
    if any(math.prod(op.attrs[name]) != math.prod(_spatial(op, name)) for name in ("ksize", "strides")):
        raise Refusal("has no builtin for pooling over the batch or channels")
    name = "MAX_POOL_2D" if op.type == "MaxPool" else "AVERAGE_POOL_2D"
    window = dict(zip(("filter_height", "filter_width"), _spatial(op, "ksize")))
    return _sliding(b, op, x, lambda x, y, **more: b.emit(name, [x], y, **window, **more))
