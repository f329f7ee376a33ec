import numpy as np

from tests.ops.record import FLOATS, Call, Record

NAN, INF = np.nan, np.inf
SINGLE = ("float32", "float64")


def along_axes(a):
    return [Call(a(3, 35), -1), Call(a(2, 3, 4, 2), [3, 1]), Call(a(5, 17), [0], keep_dims=True)]


def degenerate(a):
    return [Call(a(0, 3), 0), Call(a(0, 3), 1), Call(a(2), [])]


def bad_axes(a):
    return [Call(a(2, 3), 2), Call(a(2, 3), [1, -1]), Call(a(), 0)]


def ties(a):
    return [Call(a.of([[1, 3, 3, 1], [2, NAN, 0, 5], [INF, -INF, INF, 0]]), 1), Call(a(0, 3), 0)]


def public(a):
    return [Call(a(3, 5)), Call(a(2, 3, 4), (0, -1), True), Call(a(4, 3), axis=1)]


def curvature_of_product(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_prod(x, 1)
    return tape.gradient(y, x)


ZEROS = [[2, 0, 3], [0, 0, 4], [0, 0, 0], [1, 2, 3]]
RECORDS = [
    Record("Sum", along_axes, [*SINGLE, "int32"], degenerate, bad_axes),
    Record("Mean", along_axes, [*FLOATS, "int32"], degenerate),
    Record("Prod", lambda a: [*along_axes(a)[1:], Call(a.of(ZEROS), 1)], [*SINGLE, "int64"], degenerate),
    Record("Max", along_axes, [*SINGLE, "uint8"], ties),
    Record("Min", along_axes, [*SINGLE, "int32"], ties),
    *(Record(name, lambda a: [*along_axes(a), *degenerate(a)], ["bool"]) for name in ("All", "Any")),
    *(
        Record(
            name,
            lambda a: [Call(a(3, 35), -1), Call(a(5, 17), 0, output_type="int32")],
            ["float32", "int64", "bool"],
            lambda a: [Call(a.of([[1, 3, 3, 1], [2, NAN, 0, 5], [NAN] * 4, [INF] * 4]), 1), Call(a(0, 3), 1)],
            lambda a: [Call(a(2, 0), 1), Call(a(2), 1), Call(a(), 0)],
            differentiable=False,
        )
        for name in ("ArgMax", "ArgMin")
    ),
    Record(
        "argmax", lambda a: [Call(a(4, 3))], ["float32"], differentiable=False, large=lambda a: Call(a(1024, 1024), 1)
    ),
    Record("reduce_sum", lambda a: [*public(a), Call(a()), Call(a(2, 3), np.array([1], np.int32))], SINGLE),
    Record("reduce_mean", lambda a: [Call(a(35, low=100, high=250)), Call(a(0))], ["uint8", "int32"]),
    Record("math.reduce_variance", public, SINGLE, bad=lambda a: [Call(np.arange(3))]),
    Record("math.reduce_std", lambda a: public(a)[1:2], SINGLE),
    Record(
        "reduce_logsumexp", public, SINGLE, lambda a: [Call(a.of([[-INF, -INF], [INF, 1], [1000, 999], [-INF, 0]]), 1)]
    ),
    Record("math.l2_normalize", lambda a: [Call(a(3, 5)), Call(a(3, 5), 1)], SINGLE, lambda a: [Call(a.of([0, 0]))]),
    Record("curvature of a product", lambda a: [Call(a.of(ZEROS))], ["float64"], function=curvature_of_product),
    Record(
        "clip_by_value",
        lambda a: [Call(a(2, 17), -1, 1), Call(a(3, 5), a(5), a(3, 1))],
        [*SINGLE, "int32"],
        lambda a: [Call(a.of([0, 1, 2, NAN]), a.of(0), a.of(1))],
        lambda a: [Call(a(), a(2), a(2))],
    ),
    Record(
        "clip_by_norm",
        lambda a: [Call(a(3, 5), 1.5), Call(a(6, 3), a.of(2), [1])],
        SINGLE,
        lambda a: [Call(a.of([0, 0]), 1.0)],
    ),
    Record(
        "clip_by_global_norm",
        lambda a: [Call([a(3, 5), None, a()], 1.5), Call((a(3),), 50.0), Call([a(3)], 1.0, a.of(4))],
        SINGLE,
        bad=lambda a: [Call(a(3), 1.0)],
    ),
    Record(
        "clip_by_global_norm",
        lambda a: [Call([a.of([INF, 1])], 1.0), Call([a(2)], INF), Call([a.of([0])], 1.0)],
        ["float32"],
        differentiable=False,
    ),
    Record("EuclideanNorm", along_axes, [*SINGLE, "int32"], bad=bad_axes),
    Record(
        "EuclideanNorm", lambda a: [Call(a(2, 3), 1)], ["complex128"], differs="TensorFlow's complex gradient is wrong"
    ),
    Record("math.count_nonzero", public, ["int32", "string", "bool"]),
    Record("math.zero_fraction", lambda a: [Call(a(3, 17)), Call(a(0))], ["int32"], differentiable=False),
]
