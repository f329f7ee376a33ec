import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

RECORDS = [
    Record("ZerosLike", lambda a: [Call(a(2, 17)), Call(a(0))], ["float32", "string"], differentiable=False),
    Record("OnesLike", lambda a: [Call(a(2, 17)), Call(a())], ["float32", "bool"], differentiable=False),
    Record("zeros_like", lambda a: [Call(a(2, 3)), Call(a(2, 3), "string"), Call([1.5], "int8")], ["int32"]),
    Record("ones_like", lambda a: [Call(a(2, 3)), Call(a(2, 3), "bool")], ["int32"]),
    Record(
        "zeros",
        lambda a: [Call([2, 3]), Call(3, "int8"), Call((), "string"), Call(a.of([2, 0])), Call([a.of(2), 3], "bool")],
        ["int32"],
        bad=lambda a: [Call([-1]), Call([None, 2])],
    ),
    Record("ones", lambda a: [Call([2, 3]), Call([], "bool")], ["int32"], bad=lambda a: [Call([2], "string")]),
    Record(
        "Fill",
        lambda a: [Call([3, 17], a()), Call([], a()), Call([0, 2], a())],
        EVERY_KIND,
        bad=lambda a: [Call([-1], a()), Call([2], a(2)), Call([[2]], a())],
    ),
    Record(
        "Range",
        lambda a: [Call(0, 2000, 3), Call(a.of(7), a.of(-3), a.of(-2)), Call(a.of(1), a.of(1), a.of(1))],
        ["int32", "int64", "float32"],
        bad=lambda a: [Call(1, 5, 0), Call(5, 1, 1), Call(1, 5, -1), Call([0, 1], 5, 1)],
        differentiable=False,
    ),
    Record(
        "range",
        lambda a: [
            *(Call(5), Call(a.of(5)), Call(0, 1, 0.1), Call(1, 0, -0.3), Call(2, a.of(4.5), dtype="float64")),
            *(Call(3, dtype="float32"), Call(np.array(3.5), dtype="int32"), Call(2**40, 2**40 + 2)),
        ],
        ["int32", "int64"],
        bad=lambda a: [Call(-1), Call(0.5, 3, dtype="int32"), Call(0.0, np.inf)],
    ),
    Record(
        "OneHot",
        lambda a: [
            Call(np.array([0, -1, 16, 17]), 17, a(), a()),
            Call(np.array([[1, 0, 2], [2, 2, 0]], np.int32), 3, a(), a(), axis=1),
            Call(np.array(3, np.uint8), 300, a(), a(), axis=0),
            Call(np.array([1]), 0, a(), a()),
        ],
        ["float32", "int64", "string"],
        bad=lambda a: [Call([0], -1, a(), a()), Call([0], 2, a(2), a()), Call([0], 2, a(), a(), axis=2)],
        differentiable=False,
    ),
    Record(
        "one_hot",
        lambda a: [Call(a(5), 3), Call(a(5), 3, 2), Call(a(5), 3, 0.9, 0.1, 0, "float64"), Call(a(5), 3, True, False)],
        ["int32"],
        bad=lambda a: [Call(a(2), 3, 1, 0.0), Call(a(2), 3, np.array(1), dtype="float32")],
    ),
    Record(
        "eye",
        lambda a: [Call(3), Call(0), Call(2, 17, dtype="int32"), Call(3, 2, [2, 1], "bool"), Call(a.of(2))],
        ["int32"],
        bad=lambda a: [Call(-1)],
    ),
    Record(
        "LinSpace",
        lambda a: [Call(a(), a(), 35), Call(a(), a(), 1)],
        ["float32", "float64"],
        bad=lambda a: [Call(a(), a(), 0), Call(a(2), a(), 2)],
        differentiable=False,
        looped=True,
        large=lambda a: Call(a(), a(), 2**20),
    ),
    Record(
        "linspace",
        lambda a: [
            Call(a(), a(), 35),
            Call(a(2, 1), a(3), 4, axis=-2),
            Call(a(), a(), 1),
            Call(a(2), a(2), 0),
            Call(0, 5, np.array(3)),
        ],
        ["float32", "float64"],
        bad=lambda a: [Call(a(), a(), -1)],
        large=lambda a: Call(a(), a(), 2**20),
    ),
    Record(
        "Empty",
        lambda a: [Call([2, 3], dtype="float32", init=True)],
        ["int32"],
        bad=lambda a: [Call([-1], dtype="int32")],
        large=lambda a: Call([2**10, 2**10], dtype="float32", init=True),
    ),
    Record(
        "meshgrid",
        lambda a: [Call(a(3), a(4)), Call(a(2), a(3), a(2, 2), indexing="ij"), Call(a(2))],
        ["float32", "float64"],
        bad=lambda a: [Call(a(2), indexing="yx"), Call(a(2), sparse=True)],
        large=lambda a: Call(a(2**10), a(2**10)),
    ),
    Record(
        "sequence_mask",
        lambda a: [Call(a(5, high=9), 7), Call(a(2, 3, high=5), dtype="float32"), Call(a(0))],
        ["int32", "int64"],
        bad=lambda a: [Call(a(2), [3])],
        large=lambda a: Call(a(2**12, high=256), 256),
    ),
]
