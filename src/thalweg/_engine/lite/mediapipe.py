"""MediaPipe's custom layers."""

import struct
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.lite.layers import transposed, window
from thalweg._engine.lite.rules import Op, activate, builtin, raw
from thalweg._engine.ops import windows
from thalweg._engine.primitives import Value

_PADDINGS = {1: "SAME", 2: "VALID"}
_ACTIVATIONS = dict(enumerate(["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]))
_WINDOW = ("padding", "stride_w", "stride_h")
_POOL = (*_WINDOW, "filter_width", "filter_height", "activation")


def _options(op: Op, names: tuple[str, ...]) -> dict[str, Any]:
    """These ops' options are a C struct of 32-bit integers."""
    options = dict(zip(names, struct.unpack_from(f"<{len(names)}i", op.custom_options)))
    if options["padding"] not in _PADDINGS or options.get("activation", 0) not in _ACTIVATIONS:
        raise BadOperand(f"its options are not valid: {options}")
    return options | {"padding": _PADDINGS[options["padding"]]}


def _enlarged(options: dict[str, Any], x: Value, taps: tuple[int, int], channels: int) -> list[Any]:
    """The shape of the image over which the window makes one of the size of `x`."""
    steps = zip(x.shape[1:3], taps, (options["stride_h"], options["stride_w"]), strict=True)
    sizes = [n * stride if options["padding"] == "SAME" else (n - 1) * stride + span for n, span, stride in steps]
    return [x.shape[0], *sizes, channels]


@builtin("Convolution2DTransposeBias")
def transposed_convolution(op: Op, x: Value, filters: Value, bias: Value) -> Value:
    options = _options(op, _WINDOW)
    shape = p.from_sizes(_enlarged(options, x, filters.shape[1:3], filters.shape[0]), np.dtype(np.int32))
    return raw("BiasAdd", transposed(options, shape, filters, x), bias)


@builtin("MaxPoolingWithArgmax2D")
def pool_with_argmax(op: Op, x: Value) -> list[Value]:
    """Also gives, as a float, the number within its window of the first greatest element."""
    options = _options(op, _POOL)
    taps = options["filter_height"], options["filter_width"]
    greatest = raw("MaxPool", x, ksize=(1, *taps, 1), **window(options))
    slides = windows.slides_over(x.shape, taps, **window(options))
    chosen = windows.first_marked(p.equal(p.patches(x, slides, -np.inf), windows.for_each_tap(greatest)), slides)
    return [activate(greatest, _ACTIVATIONS[options["activation"]]), p.cast(chosen, x.dtype)]


@builtin("MaxUnpooling2D")
def unpool(op: Op, x: Value, chosen: Value) -> Value:
    options = _options(op, _POOL)
    taps = options["filter_height"], options["filter_width"]
    if x.ndim != 4 or chosen.shape != x.shape or taps != (options["stride_h"], options["stride_w"]):
        raise BadOperand("the values and indices must be images of one shape, and the windows must tile the result")
    slides = windows.slides_over(tuple(_enlarged(options, x, taps, x.shape[3])), taps, **window(options))
    return windows.send_to_taps(x, p.cast(chosen, np.int32), slides)
