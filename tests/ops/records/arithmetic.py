import operator

import numpy as np

from tests.ops.record import FLOATS, INTEGERS, REALS, Call, Record

NAN, INF = np.nan, np.inf
SINGLE = ("float32", "float64")


def pairs(a, **bounds):
    return [Call(a(2, 17, **bounds), a(2, 17, **bounds)), Call(a(3, 1, **bounds), a(5, **bounds))]


def positive(a):
    return pairs(a, low=1, high=5)[1:]


def unbroadcastable(a):
    return [Call(a(2, 3), a(2))]


def mixed_signs(a):
    signs = a.of([1, 1, 1] if a.dtype.startswith("u") else [1, -1, 1])
    return [Call(a(17, 1, low=-40, high=40), a(3, low=1, high=7) * signs)]


def zero_divisor(a):
    return [Call(a(2), a.of([1, 0]))]


def at_zero(a):
    return [Call(a.of([0, 0, 1, NAN, INF, 3]), a.of([0, 2, 0, 0, 0, 2]))]


def ties(a):
    return [Call(a.of([1, NAN, 1, INF, -INF]), a.of([1, 1, NAN, INF, 0]))]


def every_way(*names):
    """Applies operators between tensors, and with a Python number on either side."""
    operators = [getattr(operator, name) for name in names]
    return lambda tf, x, y: [f(*operands) for f in operators for operands in ((x, y), (x, 2), (3, y))]


RECORDS = [
    Record("Add", pairs, ["float32", "string"]),
    Record(
        "AddV2",
        lambda a: [*pairs(a), Call(a(0, 3), a()), Call(a(), a())],
        ["float32", "float64", "float16", "uint8", "complex64"],
        bad=lambda a: [*unbroadcastable(a), Call(a(2), np.arange(2))],
    ),
    Record("Sub", pairs, [*REALS, "bfloat16"], bad=unbroadcastable),
    Record("Mul", lambda a: [*pairs(a), Call(a(), a(35))], [*SINGLE, "int32"]),
    Record("RealDiv", positive, edges=lambda a: [Call(a.of([1, -1, 0, INF]), a.of([0, 0, 0, 2]))]),
    Record("DivNoNan", positive, [*FLOATS, "bfloat16"], edges=at_zero),
    Record("MulNoNan", positive, edges=at_zero),
    Record("Xlogy", positive, edges=lambda a: [Call(a.of([0, 0, 1]), a.of([0, 2, 0]))]),
    Record(
        "FloorDiv",
        mixed_signs,
        [*INTEGERS, *SINGLE],
        edges=lambda a: [Call(a.of([1, -1, 0, INF, 1]), a.of([0, 0, 0, 2, 0.1]))],
        bad=zero_divisor,
        differentiable=False,
    ),
    Record("FloorMod", mixed_signs, [*INTEGERS, *SINGLE], bad=zero_divisor),
    Record("Div", mixed_signs, ["int32", "uint8", *SINGLE], bad=zero_divisor),
    Record("TruncateDiv", mixed_signs, ["int32", "uint8", "float32"], differentiable=False),
    Record("Mod", mixed_signs, ["int32", "float32"], bad=zero_divisor, differentiable=False),
    Record("TruncateMod", mixed_signs, ["int64"]),
    Record("truncatemod", mixed_signs, ["float64"], differs="TensorFlow has no gradient for it"),
    Record("Xlog1py", positive, SINGLE, edges=lambda a: [Call(a.of([0, 0]), a.of([1, 2]) * 0)]),
    Record("Xdivy", positive, SINGLE, edges=lambda a: [Call(a.of([0, 2]), a.of([0, INF]))]),
    Record("Atan2", pairs, SINGLE, edges=lambda a: [Call(a.of([0, -0.0, 1, NAN]), a.of([-1, -1, 0, 1]))]),
    Record(
        "NextAfter",
        pairs,
        SINGLE,
        edges=lambda a: [Call(a.of([INF, -INF, NAN, 1, 1]), a.of([0, 0, 1, NAN, 1]))],
        slack=1e-3,
    ),
    Record(
        "ClipByValue",
        lambda a: [Call(a(35), a(low=-1, high=-1), a(low=1, high=1)), Call(a(17), a(17, high=0), a(17, low=0))],
        [*SINGLE, "int32"],
        bad=lambda a: [Call(a(2, 3), a(3), a())],
    ),
    Record(
        "ApproximateEqual",
        lambda a: [Call(a(35), a(35), tolerance=1.0), Call(a.of([1, 1, 1]), a.of([1, 1 + 5e-6, 1 + 5e-5]))],
        ["float32"],
        bad=lambda a: [Call(a(2, 3), a(3))],
        differentiable=False,
    ),
    Record(
        "math.polyval",
        lambda a: [Call([a(), a(17), a()], a(17)), Call([], a(3))],
        SINGLE,
        bad=lambda a: [Call(a(2), a(2))],
    ),
    Record("scalar_mul", lambda a: [Call(a(), a(17))], SINGLE, bad=lambda a: [Call(a(1), a(2))]),
    Record(
        "math.accumulate_n",
        lambda a: [Call([a(3), a(3)], [3], a.dtype)],
        ["float32"],
        bad=lambda a: [Call([a(3)], [2]), Call([a(3)], tensor_dtype="int8")],
        large=lambda a: Call([a(2**20), a(2**20)]),
    ),
    Record(
        "AccumulateNV2",
        lambda a: [Call([a(2, 3), a(2, 3)], shape=[None, 3])],
        SINGLE,
        bad=lambda a: [Call([a(3)], shape=[2])],
        differs="TensorFlow only runs it in graphs that it has rewritten",
        looped=True,
    ),
    Record(
        "Pow",
        lambda a: [*positive(a), Call(a(17), a.of(3).item()), Call(a(5), a.of(2).item())],
        ["int32", *FLOATS],
        edges=lambda a: [Call(a.of([0, 0, -2, -2, -2, 0, 5]), a.of([1, 2, 2, 3, 0.5, -1, 0]))],
        bad=lambda a: [Call(a(2), a.of([1, -1])), Call(2, -1)],
    ),
    Record(
        "pow at zero",
        lambda a: [Call(a.of(0))],
        function=lambda tf, x: tf.pow(x, [0.0, 1.0, 2.0]),
        differs="TensorFlow's gradient of x ** 0 is NaN at 0",
    ),
    Record("Maximum", pairs, [*SINGLE, "uint8"], edges=ties),
    Record("Minimum", pairs, [*SINGLE, "int64"], edges=ties),
    Record("SquaredDifference", pairs, [*SINGLE, "int32"]),
    Record(
        "AddN",
        lambda a: [Call([a(2, 17), a(2, 17), a(2, 17)]), Call([a()])],
        [*SINGLE, "int64"],
        bad=lambda a: [Call([a(2, 3), a(3)])],
    ),
    Record("add_n", lambda a: [Call((a(3), a(3)))], SINGLE, bad=lambda a: [Call([])]),
    Record(
        "add", lambda a: [Call(a(), a(), name="sum")], ["string", "float32"], large=lambda a: Call(a(2**16), a(2**16))
    ),
    Record(
        "divide",
        positive,
        ["int32", "uint8", "int16", "float32"],
        bad=lambda a: [Call(a(2), np.ones(2)), Call(a(2), 2.5), Call(np.array(True), np.array(True))],
    ),
    Record("math.divide_no_nan", zero_divisor, ["int32"]),
    Record(
        "arithmetic operators",
        positive,
        [*SINGLE, "int32"],
        function=every_way("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
    ),
    Record("unary operators", lambda a: [Call(a(5))], [*SINGLE, "int32"], function=lambda tf, x: [-x, abs(x)]),
]
