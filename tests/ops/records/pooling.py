import numpy as np

from tests.ops.record import FLOATS, Call, Record

WIDE = FLOATS[:2]


def case(images, output, window, stride, padding, **attrs):
    return images, output, {"ksize": [1, *window, 1], "strides": [1, *stride, 1], "padding": padding, **attrs}


CASES = [
    case((2, 6, 7, 17), (2, 3, 3, 17), (2, 2), (2, 2), "VALID"),
    case((2, 7, 6, 3), (2, 4, 3, 3), (3, 3), (2, 2), "SAME"),
    case((1, 7, 5, 2), (1, 3, 5, 2), (2, 4), (3, 1), "SAME"),
    case((0, 4, 4, 2), (0, 2, 2, 2), (2, 2), (2, 2), "VALID"),
]
EXPLICIT = case((1, 4, 5, 2), (1, 3, 5, 2), (3, 2), (2, 1), "EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0])
FIRST = {"ksize": [1, 1, 2, 3], "strides": [1, 1, 2, 1], "padding": "SAME", "data_format": "NCHW"}
OVERLAPPING = CASES[1][2]


def at_its_maxima(name):
    """Calls a gradient op with the output that MaxPool really gives for the input."""

    def call(tf, x, grad, **attrs):
        y = tf.raw_ops.MaxPool(input=x, **attrs)
        return getattr(tf.raw_ops, name)(orig_input=x, orig_output=y, grad=grad, **attrs)

    return call


def any_rank(name):
    return Record(
        name,
        lambda a: [
            Call(a(2, 7, 3), 3, 2, "SAME", "NWC"),
            Call(a(2, 7, 3), [2], [1, 2, 1], "VALID", "NWC"),
            Call(a(2, 5, 6, 3), [2, 3], 2, "VALID", "NHWC"),
        ],
        ["float32"],
        bad=lambda a: [Call(a(4, 4), 2, 2, "SAME")],
    )


RECORDS = [
    Record(
        "MaxPool",
        lambda a: [Call(a(*x), **attrs) for x, _, attrs in (*CASES, EXPLICIT)],
        (*FLOATS, "int32"),
        edges=lambda a: [Call(a(2, 7, 6, 3).round() - 3, **OVERLAPPING)],
        bad=lambda a: [Call(a(4, 4, 1), **OVERLAPPING), Call(a(1, 1, 1, 1), **CASES[0][2] | {"ksize": [1, 6, 6, 1]})],
    ),
    Record(
        "MaxPool",
        lambda a: [Call(a(2, 3, 5, 4), **FIRST)],
        WIDE,
        edges=lambda a: [Call(a.of([1, np.nan, -np.inf, -np.inf]).reshape(1, 1, 4, 1), **FIRST)],
        differs="TensorFlow has no channels-first gradient on a CPU, and its maxima are never NaN or -inf",
    ),
    Record(
        "MaxPoolGrad",
        lambda a: [Call(a(*x), a(*y), **attrs) for x, y, attrs in CASES],
        WIDE,
        function=at_its_maxima("MaxPoolGrad"),
    ),
    Record(
        "MaxPoolGradGrad",
        lambda a: [Call(a(*x), a(*x), **attrs) for x, _, attrs in CASES[:2]],
        WIDE,
        function=at_its_maxima("MaxPoolGradGrad"),
    ),
    Record("AvgPool", lambda a: [Call(a(*x), **attrs) for x, _, attrs in CASES]),
    Record("AvgPool", lambda a: [Call(a(2, 3, 5, 4), **FIRST)], ["float32"]),
    Record(
        "AvgPoolGrad",
        lambda a: [Call(np.int32(x), a(*y), **attrs) for x, y, attrs in CASES],
        WIDE,
        bad=lambda a: [Call([2, 7, 6], a(2, 4, 3, 3), **OVERLAPPING)],
    ),
    any_rank("nn.max_pool"),
    any_rank("nn.avg_pool"),
    Record("nn.avg_pool", lambda a: [Call(a(2, 3, 7), [2], [1, 1, 2], "VALID", "NCW")], ["float32"]),
    Record("nn.max_pool2d", lambda a: [Call(a(2, 5, 5, 3), 3, 2, [[0, 0], [1, 1], [2, 0], [0, 0]])], ["float32"]),
    Record("nn.avg_pool2d", lambda a: [Call(a(2, 5, 5, 3), 2, [1, 2], "SAME")], ["float32"]),
]
