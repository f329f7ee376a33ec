import numpy as np

from tests.ops.record import FLOATS, Call, Record, by_position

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


VOLUME = case((2, 4, 5, 3, 2), (2, 2, 3, 3, 2), (2, 3, 2), (2, 2, 1), "SAME")
LARGE = case((8, 64, 64, 32), (8, 32, 32, 32), (3, 3), (2, 2), "SAME")
LARGE_VOLUME = case((2, 16, 32, 32, 32), (2, 8, 16, 16, 32), (2, 2, 2), (2, 2, 2), "VALID")
FRACTIONS = {"pooling_ratio": [1, 1.5, 2.25, 1], "deterministic": True, "seed": 3, "seed2": 5}
CUTS = np.array([0, 2, 3, 5]), np.array([0, 1, 4])


def forward(a, x, _, attrs):
    return Call(a(*x), **attrs)


def backward(a, x, y, attrs):
    """The inputs are far apart: to TensorFlow's MaxPool3DGrad, all that are near the maximum are maxima."""
    return Call(a.of(a(*x).argsort(None).reshape(x)), a(*y), **attrs)


def transposed(a, x, _, attrs):
    return Call(a(*x), a(*x), **attrs)


def from_shape(a, x, y, attrs):
    return Call(np.int32(x), a(*y), **attrs)


def over_cases(name, call, cases, dtypes=("float32",), **options):
    large = LARGE_VOLUME if "3D" in name else LARGE
    return Record(name, lambda a: [call(a, *c) for c in cases], dtypes, large=lambda a: call(a, *large), **options)


def at_its_maxima(name, call, cases, dtypes=("float32",), **options):
    """A gradient op, called with the output that the forward op really gives for the input."""

    def function(tf, x, grad, **attrs):
        y = getattr(tf.raw_ops, name.replace("Grad", ""))(input=x, **attrs)
        if "Argmax" in name:
            return getattr(tf.raw_ops, name)(input=x, grad=grad, argmax=y.argmax, **attrs)
        return getattr(tf.raw_ops, name)(orig_input=x, orig_output=y, grad=grad, **attrs)

    return over_cases(name, call, cases, dtypes, function=function, **options)


def with_summed_cuts(op):
    """TensorFlow's static shapes for the cuts are one too short, so only their sums are compared."""

    def call(tf, *args, **attrs):
        y, *cuts = op(tf)(*args, **attrs)
        return y, *map(tf.reduce_sum, cuts)

    return call


def fractional(name):
    return Record(
        name,
        lambda a: [
            Call(a(2, 8, 11, 9), **FRACTIONS),
            Call(a(1, 13, 7, 2), pseudo_random=True, overlapping=True, **FRACTIONS),
        ],
        (*WIDE, "int32"),
        edges=lambda a: [Call(a(1, 5, 5, 2).round(), overlapping=True, **FRACTIONS)],
        bad=lambda a: [Call(a(1, 4, 2, 1), **FRACTIONS), Call(a(1, 4, 4, 1), pooling_ratio=[1, 0.5, 1, 1])],
        function=with_summed_cuts(lambda tf: by_position(tf, name)),
        large=lambda a: Call(a(*LARGE[0]), **FRACTIONS),
        looped=True,
    )


def fractional_max_grad(tf, x, grad):
    y, rows, columns = tf.raw_ops.FractionalMaxPool(value=x, **FRACTIONS)
    cuts = {"row_pooling_sequence": rows, "col_pooling_sequence": columns}
    return tf.raw_ops.FractionalMaxPoolGrad(orig_input=x, orig_output=y, out_backprop=grad, **cuts)


def large_pool(a):
    return Call(a(*LARGE[0]), 3, 2, "SAME")


def any_rank(name):
    return Record(
        name,
        lambda a: [
            Call(a(2, 7, 3), 3, 2, "SAME", "NWC"),
            Call(a(2, 7, 3), [2], [1, 2, 1], "VALID", "NWC"),
            Call(a(2, 5, 6, 3), [2, 3], 2, "VALID", "NHWC"),
            Call(a(1, 4, 3, 5, 2), 2, [2, 1, 2], "SAME", "NDHWC"),
        ],
        ["float32"],
        bad=lambda a: [Call(a(4, 4), 2, 2, "SAME")],
        large=large_pool,
    )


RECORDS = [
    Record(
        "MaxPool",
        lambda a: [Call(a(*x), **attrs) for x, _, attrs in (*CASES, EXPLICIT)],
        (*FLOATS, "int32"),
        edges=lambda a: [Call(a(2, 7, 6, 3).round() - 3, **OVERLAPPING)],
        bad=lambda a: [Call(a(4, 4, 1), **OVERLAPPING), Call(a(1, 1, 1, 1), **CASES[0][2] | {"ksize": [1, 6, 6, 1]})],
        large=lambda a: forward(a, *LARGE),
    ),
    Record(
        "MaxPool",
        lambda a: [Call(a(2, 3, 5, 4), **FIRST)],
        WIDE,
        edges=lambda a: [Call(a.of([1, np.nan, -np.inf, -np.inf]).reshape(1, 1, 4, 1), **FIRST)],
        differs="TensorFlow has no channels-first gradient on a CPU, and its maxima are never NaN or -inf",
    ),
    at_its_maxima("MaxPoolGrad", backward, CASES, WIDE),
    at_its_maxima("MaxPoolGradGrad", transposed, CASES[:2], WIDE),
    over_cases("MaxPool3D", forward, [VOLUME], ["float32", "bfloat16"]),
    at_its_maxima("MaxPool3DGrad", backward, [VOLUME]),
    at_its_maxima("MaxPool3DGradGrad", transposed, [VOLUME]),
    over_cases("MaxPoolV2", forward, CASES[1:2], WIDE, looped=True),
    at_its_maxima("MaxPoolGradV2", backward, CASES[1:2], looped=True),
    at_its_maxima("MaxPoolGradGradV2", transposed, CASES[1:2], differentiable=False, looped=True),
    over_cases(
        "MaxPoolWithArgmax",
        forward,
        [CASES[1], (*CASES[0][:2], CASES[0][2] | {"include_batch_in_index": True})],
        WIDE,
        edges=lambda a: [Call(a(2, 7, 6, 3).round() - 3, **OVERLAPPING)],
        looped=True,
    ),
    at_its_maxima("MaxPoolGradWithArgmax", backward, CASES[1:2], differentiable=False, looped=True),
    at_its_maxima(
        "MaxPoolGradGradWithArgmax",
        transposed,
        CASES[1:2],
        ["float64"],
        differs="TensorFlow has no kernel for it on a CPU",
        looped=True,
    ),
    over_cases("AvgPool", forward, CASES, FLOATS),
    Record("AvgPool", lambda a: [Call(a(2, 3, 5, 4), **FIRST)], ["float32"], large=lambda a: None),
    over_cases("AvgPoolGrad", from_shape, CASES, WIDE, bad=lambda a: [Call([2, 7, 6], a(2, 4, 3, 3), **OVERLAPPING)]),
    over_cases("AvgPool3D", forward, [VOLUME]),
    over_cases("AvgPool3DGrad", from_shape, [VOLUME]),
    fractional("FractionalMaxPool"),
    fractional("FractionalAvgPool"),
    Record(
        "FractionalMaxPoolGrad",
        lambda a: [Call(a(2, 6, 7, 9), a(2, 4, 3, 9))],
        ["float32"],
        function=fractional_max_grad,
        differentiable=False,
        looped=True,
        large=lambda a: Call(a(*LARGE[0]), a(8, 42, 28, 32)),
    ),
    Record(
        "FractionalAvgPoolGrad",
        lambda a: [Call(np.array([2, 5, 4, 3]), a(2, 3, 2, 3), *CUTS, overlapping=True)],
        ["float32"],
        bad=lambda a: [Call(np.array([2, 5, 4, 3]), a(2, 4, 2, 3), *CUTS)],
        differentiable=False,
        looped=True,
        large=lambda a: Call(np.array(LARGE[0]), a(*LARGE[1]), *[np.arange(0, 65, 2)] * 2),
    ),
    Record(
        "nn.fractional_max_pool",
        lambda a: [Call(a(1, 9, 7, 2), 1.5, seed=4)],
        ["float32"],
        looped=True,
        function=with_summed_cuts(lambda tf: tf.nn.fractional_max_pool),
        large=lambda a: Call(a(*LARGE[0]), 1.5, seed=4),
    ),
    Record(
        "nn.max_pool_with_argmax",
        lambda a: [Call(a(1, 5, 4, 2), 2, 2, "SAME")],
        ["float32"],
        looped=True,
        large=large_pool,
    ),
    Record(
        "nn.pool",
        lambda a: [Call(a(2, 7, 3), [3], "AVG", [2], "SAME"), Call(a(1, 7, 8, 2), [2, 2], "MAX", dilations=[2, 3])],
        ["float32"],
        bad=lambda a: [Call(a(2, 7, 3), [3], "MAX", padding="SAME", dilations=[2]), Call(a(2, 7, 3), [3], "SUM")],
        looped=True,
        large=lambda a: Call(a(*LARGE[0]), [3, 3], "AVG", [2, 2]),
    ),
    any_rank("nn.max_pool"),
    any_rank("nn.avg_pool"),
    Record(
        "nn.avg_pool", lambda a: [Call(a(2, 3, 7), [2], [1, 1, 2], "VALID", "NCW")], ["float32"], large=lambda a: None
    ),
    Record(
        "nn.max_pool2d",
        lambda a: [Call(a(2, 5, 5, 3), 3, 2, [[0, 0], [1, 1], [2, 0], [0, 0]])],
        ["float32"],
        large=large_pool,
    ),
    Record("nn.avg_pool2d", lambda a: [Call(a(2, 5, 5, 3), 2, [1, 2], "SAME")], ["float32"], large=large_pool),
]
