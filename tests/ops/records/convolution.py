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
# These take the products apart: by the phases of the stride, and by taps.
APART = [case((1, 4, 3, 32), (3, 3, 32, 1), (1, 2, 2, 1), (2, 2)), case((1, 3, 4, 16), (3, 2, 16, 2), (1, 3, 4, 2))]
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


VOLUMES = [
    case((2, 4, 5, 3, 2), (2, 3, 2, 2, 3), (2, 2, 5, 2, 3), (2, 1, 2), dilation=(1, 1, 1)),
    case((1, 4, 4, 5, 1), (2, 1, 3, 1, 2), (1, 3, 2, 1, 2), (1, 2, 3), "VALID", (1, 1, 1)),
]
LARGE = case((8, 64, 64, 32), (3, 3, 32, 32), (8, 64, 64, 32))
LARGE_DEPTHWISE = case((8, 64, 64, 32), (3, 3, 32, 1), (8, 64, 64, 32))
LARGE_VOLUME = case((2, 16, 32, 32, 16), (3, 3, 3, 16, 16), (2, 16, 32, 32, 16), (1, 1, 1), dilation=(1, 1, 1))
PASSES = (
    lambda a, x, w, _, attrs: Call(a(*x), a(*w), **attrs),
    lambda a, x, w, y, attrs: Call(np.int32(x), a(*w), a(*y), **attrs),
    lambda a, x, w, y, attrs: Call(a(*x), np.int32(w), a(*y), **attrs),
)


def over_cases(name, call, cases, dtypes, large, **options):
    def samples(a):
        return [call(a, *shapes) for shapes in cases]

    return Record(name, samples, dtypes, large=lambda a: large and call(a, *large), **options)


def passes(names, cases, dtypes=WIDE, large=None, **options):
    """Records for a convolution and its two gradient ops."""
    return [over_cases(name, call, cases, dtypes, large, **options) for name, call in zip(names, PASSES)]


def by_example(name, cases, large, **options):
    def call(a, x, w, y, attrs):
        return Call(a(*x), a(*w), a(*y), **attrs)

    return over_cases(name, call, cases, ["float32"], large, differentiable=False, looped=True, **options)


def dilated_sums(tf, x, **options):
    def sums(x, spatial, padding):
        return tf.nn.conv2d(x, tf.ones([2, 3, 2, 1]), 1, padding)

    return tf.nn.with_space_to_batch(x, op=sums, filter_shape=[2, 3], **options)


def images(a):
    return a(*LARGE[0])


def single(name, samples, large, **options):
    return Record(name, samples, ["float32"], large=large, **options)


CONV = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}
RECORDS = [
    *passes(CONV, DENSE, large=LARGE),
    *passes(["Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"], VOLUMES, large=LARGE_VOLUME),
    by_example("Conv2DBackpropInputV2", DENSE[1:2], LARGE, differs="TensorFlow has no kernel for it on a CPU"),
    by_example("Conv2DBackpropFilterV2", DENSE[1:2], LARGE, differs="TensorFlow has no kernel for it on a CPU"),
    single(
        "Conv",
        lambda a: [
            Call(a(2, 5, 4, 4), a(2, 3, 4, 6), strides=[1, 2, 1, 1], padding="SAME"),
            Call(a(2, 2, 3, 4, 4, 2), a(2, 2, 3, 2, 3), strides=[1] * 5, padding="VALID", batch_dims=2),
        ],
        lambda a: Call(images(a), a(*LARGE[1]), **VALID),
        bad=lambda a: [Call(a(2, 5, 4, 4), a(2, 3, 3, 6), **VALID)],
        differentiable=False,
        looped=True,
    ),
    *passes(CONV, DENSE[:1], ["float16"]),
    *passes(CONV[:2], APART, ["float64"]),
    *passes(CONV, UNUSUAL, ["float32"]),
    *passes(CONV, EMPTY, ["float64"], differs="TensorFlow gives an empty convolution the shape of its input"),
    *passes(CONV, GROUPED, differs="TensorFlow's gradients of grouped convolutions are wrong or missing"),
    *passes(
        [f"DepthwiseConv2dNative{part}" for part in ("", "BackpropInput", "BackpropFilter")],
        DEPTHWISE,
        large=LARGE_DEPTHWISE,
    ),
    Record(
        "Conv2D",
        lambda a: [Call(a(*x), a(*w), **attrs) for x, w, _, attrs in GROUPED],
        ["float64"],
        differentiable=False,
        large=lambda a: None,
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
        large=lambda a: None,
    ),
    Record(
        "nn.conv1d",
        lambda a: [
            Call(a(2, 9, 3), a(3, 3, 4), 2, "SAME"),
            Call(a(2, 3, 9), a(3, 3, 4), [1, 1, 1], "VALID", "NCW", 2),
        ],
        ["float32"],
        large=lambda a: Call(a(32, 512, 64), a(3, 64, 64), 1, "SAME"),
    ),
    Record(
        "nn.conv2d",
        lambda a: [Call(a(2, 5, 5, 2), a(3, 3, 2, 4), 2, "SAME"), Call(a(1, 5, 5, 2), a(2, 3, 2, 4), [1, 2], PADS)],
        ["float32"],
        bad=lambda a: [Call(a(1, 4, 4, 1), a(2, 2, 1, 1), [1, 1, 1], "SAME")],
        large=lambda a: Call(images(a), a(*LARGE[1]), 1, "SAME"),
    ),
    Record(
        "nn.conv2d_transpose",
        lambda a: [Call(a(2, 3, 3, 4), a(3, 3, 2, 4), [2, 6, 5, 2], 2)],
        WIDE,
        large=lambda a: Call(a(8, 32, 32, 64), a(4, 4, 32, 64), LARGE[0], 2),
    ),
    single(
        "nn.conv1d_transpose",
        lambda a: [Call(a(2, 3, 4), a(3, 2, 4), [2, 6, 2], 2)],
        lambda a: Call(a(32, 256, 64), a(4, 64, 64), [32, 512, 64], 2),
    ),
    single(
        "nn.conv_transpose",
        lambda a: [Call(a(1, 2, 2, 3, 2), a(2, 2, 2, 3, 2), [1, 4, 3, 6, 3], 2)],
        lambda a: Call(a(2, 8, 16, 16, 32), a(2, 2, 2, 16, 32), list(LARGE_VOLUME[0]), 2),
    ),
    single(
        "nn.convolution",
        lambda a: [
            Call(a(2, 9, 3), a(3, 3, 4), dilations=2, data_format="NWC"),
            Call(a(1, 3, 4, 4, 2), a(2, 2, 2, 2, 3), 2, "SAME", "NDHWC"),
        ],
        lambda a: Call(images(a), a(*LARGE[1])),
        bad=lambda a: [Call(a(2, 3), a(3, 4)), Call(a(2, 9, 3), a(3, 3, 4), 2, dilations=2)],
    ),
    single(
        "nn.atrous_conv2d",
        lambda a: [Call(a(1, 7, 6, 2), a(3, 2, 2, 3).tolist(), 2, "SAME")],
        lambda a: Call(images(a), a(*LARGE[1]), 2, "SAME"),
    ),
    single(
        "nn.atrous_conv2d_transpose",
        lambda a: [Call(a(1, 3, 4, 3), a(3, 2, 2, 3), [1, 7, 6, 2], 2, "VALID")],
        lambda a: Call(images(a), a(*LARGE[1]), LARGE[0], 2, "SAME"),
    ),
    single(
        "nn.separable_conv2d",
        lambda a: [Call(a(2, 5, 6, 2), a(3, 2, 2, 2), a(1, 1, 4, 3), [1, 2, 2, 1], "SAME")],
        lambda a: Call(images(a), a(3, 3, 32, 1), a(1, 1, 32, 64), [1] * 4, "SAME"),
    ),
    single(
        "nn.with_space_to_batch",
        lambda a: [Call(a(2, 7, 8, 2), dilation_rate=[2, 3], padding=padding) for padding in ("SAME", "VALID")],
        lambda a: Call(a(8, 256, 256, 2), dilation_rate=[2, 2], padding="SAME"),
        bad=lambda a: [Call(a(2, 7, 8, 2), dilation_rate=[0, 1], padding="SAME")],
        function=dilated_sums,
        looped=True,
    ),
    Record(
        "nn.depthwise_conv2d",
        lambda a: [Call(a(2, 7, 6, 3), a(3, 2, 3, 2).tolist(), [1, 1, 1, 1], "SAME", dilations=[2, 3])],
        ["float32"],
        large=lambda a: Call(images(a), a(3, 3, 32, 1), [1] * 4, "SAME"),
    ),
]
