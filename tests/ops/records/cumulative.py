import numpy as np

from tests.ops.record import Call, Record

SINGLE = ("float32", "float64")
ZEROS = [[3, 0, 4, 2, 5], [2, 0, 0, 3, 0], [0, 1, 2, 3, 0]]


def directions(a):
    return [Call(a(3, 17), 1), Call(a(4, 2, 3), -3, exclusive=True, reverse=True), Call(a(0, 2), 0, exclusive=True)]


def curvature(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.cumprod(x, 1, reverse=True)
    return tape.gradient(y, x)


RECORDS = [
    Record(
        "Cumsum",
        directions,
        [*SINGLE, "float16", "int32", "complex64"],
        lambda a: [Call(a.of([1, np.inf, 2, -np.inf]), 0, exclusive=True)],
        lambda a: [Call(a(2), 1), Call(a(), 0), Call(a(2), [0])],
    ),
    Record("Cumprod", directions, [*SINGLE, "int64"], large=lambda a: Call(a(1024, 1024, low=0.9, high=1.1), 0)),
    Record(
        "Cumprod",
        lambda a: [Call(a.of(ZEROS), 1), Call(a.of(ZEROS), 1, exclusive=True, reverse=True)],
        ["float64", "complex128"],
        differs="TensorFlow's gradient is wrong at zeros, and for complex numbers",
    ),
    Record(
        "curvature of a running product",
        lambda a: [Call(a.of(ZEROS))],
        ["float64"],
        function=curvature,
        differs="TensorFlow's gradient is wrong at zeros",
    ),
    Record(
        "CumulativeLogsumexp",
        lambda a: [Call(a(3, 17), 1), Call(a(4, 3), 0, reverse=True)],
        SINGLE,
        lambda a: [Call(a.of([1000, 999, -1000, 1001]), 0), Call(a(5), 0, exclusive=True)],
        slack=10,
    ),
]
