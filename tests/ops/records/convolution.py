import numpy as np

from tests.ops.record import FLOATS, Call, Record

WIDE = FLOATS[:2]
PADS = [[0, 0], [2, 1], [0, 3], [0, 0]]


def case(images, filters, output, stride=(1, 1), padding="SAME", dilation=(1, 1)):
    attrs = {"strides": [1, *stride, 1], "padding": padding, "dilations": [1, *dilation, 1]}
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = [width for pair in PADS for width in pair]
    return images, filters, output, attrs


def channels_first(images, filters, output, attrs):
    def moved(items):
        return [items[i] for i in (0, 3, 1, 2)]

    attrs = attrs | {name: moved(attrs[name]) for name in ("strides", "dilations")} | {"data_format": "NCHW"}
    return moved(images), filters, moved(output), attrs


DENSE = [
    case((2, 6, 5, 3), (3, 3, 3, 17), (2, 6, 5, 17)),
    case((2, 7, 8, 17), (3, 2, 17, 4), (2, 4, 3, 4), (2, 3)),
    case((1, 8, 7, 2), (1, 2, 2, 3), (1, 4, 2, 3), (2, 3), "VALID"),
    case((1, 5, 4, 2), (3, 2, 2, 3), (1, 3, 6, 3), (2, 1), "EXPLICIT"),
]
# TensorFlow's CPU kernels only have these in float32.
UNUSUAL = [
    case((2, 7, 7, 1), (2, 3, 1, 2), (2, 4, 3, 2), padding="VALID", dilation=(3, 2)),
    channels_first(*case((2, 5, 6, 3), (2, 3, 3, 4), (2, 3, 6, 4), (2, 1))),
]
EMPTY = [
    case((0, 4, 4, 2), (3, 3, 2, 3), (0, 4, 4, 3)),
    case((2, 2, 4, 2), (3, 3, 2, 3), (2, 0, 2, 3), padding="VALID"),
]
GROUPED = [
    case((2, 5, 4, 6), (2, 3, 3, 4), (2, 3, 2, 4), (2, 2)),
    case((2, 4, 4, 3), (2, 2, 1, 6), (2, 3, 3, 6), padding="VALID"),
    case((1, 9, 8, 2), (3, 2, 2, 2), (1, 5, 3, 2), (2, 3), dilation=(2, 2)),
]
DEPTHWISE = [
    case((2, 5, 6, 17), (3, 3, 17, 1), (2, 5, 6, 17)),
    case((2, 7, 6, 3), (3, 2, 3, 2), (2, 4, 3, 6), (2, 2)),
    case((1, 5, 4, 1), (3, 2, 1, 3), (1, 6, 6, 3), padding="EXPLICIT"),
]


def passes(names, cases, dtypes=WIDE, **options):
    """Records for a convolution and its two gradient ops."""
    calls = (
        lambda a: [Call(a(*x), a(*w), **attrs) for x, w, _, attrs in cases],
        lambda a: [Call(np.int32(x), a(*w), a(*y), **attrs) for x, w, y, attrs in cases],
        lambda a: [Call(a(*x), np.int32(w), a(*y), **attrs) for x, w, y, attrs in cases],
    )
    return [Record(name, samples, dtypes, **options) for name, samples in zip(names, calls)]


CONV = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}
RECORDS = [
    *passes(CONV, DENSE),
    *passes(CONV, DENSE[:1], ["float16"]),
    *passes(CONV, UNUSUAL, ["float32"]),
    *passes(CONV, EMPTY, ["float64"], differs="TensorFlow gives an empty convolution the shape of its input"),
    *passes(CONV, GROUPED, differs="TensorFlow's gradients of grouped convolutions are wrong or missing"),
    *passes([f"DepthwiseConv2dNative{part}" for part in ("", "BackpropInput", "BackpropFilter")], DEPTHWISE),
    Record(
        "Conv2D",
        lambda a: [Call(a(*x), a(*w), **attrs) for x, w, _, attrs in GROUPED],
        ["float64"],
        differentiable=False,
        bad=lambda a: [
            Call(a(1, 4, 4, 3), a(2, 2, 2, 2), **VALID),
            Call(a(1, 4, 4, 4), a(2, 2, 2, 3), **VALID),
            Call(a(1, 2, 2, 1), a(4, 4, 1, 1), **VALID),
            Call(a(4, 4, 1), a(2, 2, 1, 1), **VALID),
            Call(a(1, 4, 4, 1), a(2, 2, 1, 1), strides=[1, 0, 1, 1], padding="VALID"),
            Call(a(1, 4, 4, 1), a(2, 2, 1, 1), strides=[1, 1, 1, 1], padding="EXPLICIT"),
        ],
    ),
    Record(
        "Conv2DBackpropInput",
        lambda a: [Call([4, 5], a(2, 2, 3, 2), a(2, 3, 4, 2), **VALID)],
        ["float64"],
        bad=lambda a: [Call([2, 4, 4, 3], a(2, 2, 3, 2), a(2, 3, 4, 2), **VALID)],
    ),
    Record(
        "nn.conv1d",
        lambda a: [
            Call(a(2, 9, 3), a(3, 3, 4), 2, "SAME"),
            Call(a(2, 3, 9), a(3, 3, 4), [1, 1, 1], "VALID", "NCW", 2),
        ],
        ["float32"],
    ),
    Record(
        "nn.conv2d",
        lambda a: [Call(a(2, 5, 5, 2), a(3, 3, 2, 4), 2, "SAME"), Call(a(1, 5, 5, 2), a(2, 3, 2, 4), [1, 2], PADS)],
        ["float32"],
        bad=lambda a: [Call(a(1, 4, 4, 1), a(2, 2, 1, 1), [1, 1, 1], "SAME")],
    ),
    Record("nn.conv2d_transpose", lambda a: [Call(a(2, 3, 3, 4), a(3, 3, 2, 4), [2, 6, 5, 2], 2)], WIDE),
    Record(
        "nn.depthwise_conv2d",
        lambda a: [Call(a(2, 7, 6, 3), a(3, 2, 3, 2).tolist(), [1, 1, 1, 1], "SAME", dilations=[2, 3])],
        ["float32"],
    ),
]
