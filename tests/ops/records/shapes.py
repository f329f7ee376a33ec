import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

FEW = ("float32", "float64", "string")

RECORDS = [
    Record("Shape", lambda a: [Call(a(2, 3)), Call(a()), Call(a(0, 4), out_type="int64")], FEW, differentiable=False),
    Record("ShapeN", lambda a: [Call([a(2, 3), a()]), Call([a(0)], out_type="int64")], ["int32"]),
    Record("Size", lambda a: [Call(a(2, 3)), Call(a()), Call(a(0, 4), out_type="int64")], ["int32"]),
    Record("Rank", lambda a: [Call(a(2, 3)), Call(a())], ["int32"]),
    Record(
        "Reshape",
        lambda a: [Call(a(2, 6), [3, -1]), Call(a(1), []), Call(a(0, 3), [-1, 1]), Call(a(5, 7), [7, 5])],
        FEW,
        bad=lambda a: [Call(a(2, 3), [4, -1]), Call(a(4), [-1, -1]), Call(a(4), [5])],
    ),
    Record(
        "ExpandDims",
        lambda a: [Call(a(2, 3), -1), Call(a(), 0), Call(a(2, 3), [1]), Call(a(2, 3), np.array(1))],
        FEW,
        bad=lambda a: [Call(a(2), 2)],
    ),
    Record(
        "Squeeze",
        lambda a: [Call(a(1, 3, 1)), Call(a(1, 3, 1), axis=[-1]), Call(a(1, 1, 0), axis=[0, 1])],
        FEW,
        bad=lambda a: [Call(a(2, 1), axis=[0]), Call(a(1), axis=[1])],
    ),
    Record("squeeze", lambda a: [Call(a(1, 3, 1)), Call(a(1, 3, 1), 0), Call(a(1), [])], ["int32"]),
    Record(
        "Transpose",
        lambda a: [Call(a(17, 35), [1, 0]), Call(a(2, 3, 5), [1, 2, 0]), Call(a(2, 0), [1, 0]), Call(a(), [])],
        EVERY_KIND,
        bad=lambda a: [Call(a(2, 3), [0, 0]), Call(a(2, 3), [0]), Call(a(2, 3), [0, 2])],
        large=lambda a: Call(a(1024, 1024), [1, 0]),
    ),
    Record(
        "transpose",
        lambda a: [Call(a(2, 3, 4)), Call(a(2, 3, 4), [-1, 0, 1]), Call(a(2, 3, 4), np.array([1, 2, 0]))],
        ["float64"],
    ),
    Record(
        "InvertPermutation",
        lambda a: [Call(a.of([3, 0, 1, 2])), Call(a.of([]))],
        ["int32", "int64"],
        bad=lambda a: [Call(a.of([0, 0])), Call(a.of([1, 2])), Call(a.of([-1, 0]))],
        large=lambda a: Call(a.of(np.random.default_rng(0).permutation(2**20))),
    ),
    Record(
        "ReverseV2",
        lambda a: [Call(a(3, 35), [-1]), Call(a(2, 3, 4), [0, 2]), Call(a(0, 2), [0]), Call(a(3), [])],
        FEW,
        bad=lambda a: [Call(a(2, 3), [1, -1]), Call(a(2), [1]), Call(a(2), 0)],
    ),
    Record(
        "BroadcastTo",
        lambda a: [Call(a(17), [3, 17]), Call(a(3, 1), [2, 3, 17]), Call(a(), [0, 2])],
        FEW,
        bad=lambda a: [Call(a(2), [3]), Call(a(2, 3), [3]), Call(a(2), [1]), Call(a(1), [-1])],
        large=lambda a: Call(a(1024), [1024, 1024]),
    ),
    Record(
        "BroadcastGradientArgs",
        lambda a: [Call([2, 1, 4], [3, 1]), Call([1, 2], [1, 2]), Call(a.of([]), a.of([5]))],
        ["int32"],
        bad=lambda a: [Call([2], [3])],
        large=lambda a: None,
    ),
    Record("Reverse", lambda a: [Call(a(3, 17), [False, True])], FEW, bad=lambda a: [Call(a(2), [True, True])]),
    Record(
        "BroadcastArgs",
        lambda a: [Call([2, 1, 4], [3, 1]), Call(a.of([]), a.of([5]))],
        ["int32"],
        bad=lambda a: [Call([2], [3])],
        large=lambda a: None,
    ),
]
