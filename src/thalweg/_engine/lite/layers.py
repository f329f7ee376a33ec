"""Products, convolutions, pooling and resizing."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.sizes import Shape
from thalweg._engine.lite.rules import Op, builtin, fused, like_raw, raw
from thalweg._engine.ops.windows import slides_over
from thalweg._engine.primitives import Value

_WIDEST_PADDED = 2**16  # padding takes memory, and a wider window is a sign of damage

like_raw("RESIZE_BILINEAR=ResizeBilinear")
like_raw("RESIZE_NEAREST_NEIGHBOR=ResizeNearestNeighbor", any_tensors=True)


def window(options: dict[str, Any]) -> dict[str, Any]:
    """An operator's padding, strides and dilations, as the attributes of a raw op."""
    axes = "dhw" if "stride_d" in options else "hw"
    attrs = {"padding": options["padding"], "strides": (1, *(options[f"stride_{axis}"] for axis in axes), 1)}
    if "dilation_h_factor" in options:
        attrs["dilations"] = (1, *(options[f"dilation_{axis}_factor"] for axis in axes), 1)
    spans = (options.get(name, 1) for name in ("filter_height", "filter_width"))
    if attrs["padding"] == "SAME" and (span := max(*spans, *attrs.get("dilations", ()))) > _WIDEST_PADDED:
        raise BadOperand(f"a window that spans {span} positions is too wide to pad")
    return attrs


def slides(op: Op, x: Value, taps: Shape) -> list[p.Slide]:
    """How the operator's window, of these sizes, moves over an image."""
    if x.ndim != 4 or len(taps) != 2 or any(count < 1 for count in taps):
        raise BadOperand(f"a window of sizes {list(taps)} can't move over an image of rank {x.ndim}")
    return slides_over(x.shape, taps, **window(op.options))


def linear(x: Value, weights: Value) -> Value:
    """x[..., inputs] times the transpose of weights[outputs, inputs]."""
    y = raw("MatMul", p.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1])), weights, transpose_b=True)
    return p.reshape(y, (*x.shape[:-1], y.shape[-1]))


@builtin("FULLY_CONNECTED")
def fully_connected(op: Op, x: Value, weights: Value, bias: Value = None) -> Value:
    if op.options["weights_format"] != "DEFAULT":
        raise Unsupported("shuffled weights are not supported")
    if not op.options["keep_num_dims"]:
        x = raw("Reshape", x, p.constant([-1, int(weights.shape[-1])], np.int32))
    return fused(op, linear(x, weights), bias)


@builtin("BATCH_MATMUL")
def batch_matmul(op: Op, x: Value, y: Value) -> Value:
    return raw("BatchMatMulV2", x, y, adj_x=op.options["adj_x"], adj_y=op.options["adj_y"])


def _reordered(filters: Value, order: tuple[int, ...]) -> Value:
    return raw("Transpose", filters, p.constant(order, np.int32))


@builtin("CONV_2D")
def convolution(op: Op, x: Value, filters: Value, bias: Value = None) -> Value:
    return fused(op, raw("Conv2D", x, _reordered(filters, (1, 2, 3, 0)), **window(op.options)), bias)


@builtin("DEPTHWISE_CONV_2D")
def depthwise_convolution(op: Op, x: Value, filters: Value, bias: Value = None) -> Value:
    filters = raw("Reshape", filters, p.constant([*map(int, filters.shape[1:3]), int(x.shape[-1]), -1], np.int32))
    return fused(op, raw("DepthwiseConv2dNative", x, filters, **window(op.options)), bias)


@builtin("CONV_3D")
def convolution_3d(op: Op, x: Value, filters: Value, bias: Value = None) -> Value:
    return fused(op, raw("Conv3D", x, filters, **window(op.options)), bias)


def transposed(options: dict[str, Any], shape: Value, filters: Value, x: Value) -> Value:
    """A transposed convolution by filters[outputs, height, width, inputs]."""
    return raw("Conv2DBackpropInput", shape, _reordered(filters, (1, 2, 0, 3)), x, **window(options))


@builtin("TRANSPOSE_CONV")
def transposed_convolution(op: Op, shape: Value, filters: Value, x: Value, bias: Value = None) -> Value:
    return fused(op, transposed(op.options, shape, filters, x), bias)


@builtin("CONV_3D_TRANSPOSE")
def transposed_convolution_3d(op: Op, shape: Value, filters: Value, x: Value, bias: Value = None) -> Value:
    return fused(op, raw("Conv3DBackpropInputV2", shape, filters, x, **window(op.options)), bias)


def _pooled(name: str, op: Op, x: Value) -> Value:
    return raw(name, x, ksize=(1, op.options["filter_height"], op.options["filter_width"], 1), **window(op.options))


@builtin("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool(op: Op, x: Value) -> Value:
    return fused(op, _pooled("MaxPool" if op.code == "MAX_POOL_2D" else "AvgPool", op, x))


@builtin("L2_POOL_2D")
def l2_pool(op: Op, x: Value) -> Value:
    return fused(op, p.sqrt(_pooled("AvgPool", op, x * x)))


@builtin("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalisation(op: Op, x: Value) -> Value:
    attrs = dict(op.options)
    return raw("LRN", x, depth_radius=attrs.pop("radius"), **attrs)
