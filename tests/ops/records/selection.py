import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

FEW = ("float32", "float64", "string")


def ints(values):
    return np.array(values, np.int32)


def mask(*shape):
    return np.asarray(np.random.default_rng(3).random(shape) < 0.5)


def keys(a):
    key = np.s_
    static = [key[1], key[:, 1:], key[..., None, ::-2], key[-1, 3:-99:-1, 0], key[2:1], key[:, -2 : 2**40], key[()]]
    return [
        *(Call(a(3, 5, 35), lambda each=each: each) for each in static),
        Call(a(3, 17), lambda i: i, ints(-1)),
        Call(a(4, 3, 17), lambda i, j: key[1:, i, None, j], np.array(2), np.array(5)),
        Call(a(7), lambda i, j: key[i:j], ints(1), ints(-2)),
    ]


RECORDS = [
    Record(
        "Slice",
        lambda a: [
            Call(a(3, 35), [1, 2], [-1, 17]),
            Call(a(3, 2), [3, 0], [0, 2]),
            Call(a(4, 35), ints([2, 18]), [2, 17]),
            Call(a(5), ints([2]), [-1]),
        ],
        FEW,
        bad=lambda a: [
            *(Call(a(3), [2], [2]), Call(a(3), [-1], [1]), Call(a(3), [0], [-2]), Call(a(3, 2), [0], [1])),
            *(Call(a(3), ints([2]), [2]), Call(a(3), ints([-1]), [1])),
        ],
    ),
    Record(
        "StridedSlice",
        lambda a: [
            Call(a(5, 35), [4, 1], [0, 99], [-3, 2]),
            Call(a(2, 3, 4), [0, 0, 1], [0, 0, 2], [1, 1, 1], new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4),
            Call(a(0, 3), [0], [0], [-1], begin_mask=1, end_mask=1),
        ],
        [*FEW, "uint8"],
        bad=lambda a: [
            *(Call(a(3), [0], [1], [0]), Call(a(3), [0, 0], [1, 1], [1, 1]), Call(a(3), [0], [1, 1], [1])),
            *(Call(a(3), begin, [4], [1], shrink_axis_mask=1) for begin in ([3], ints([3]), ints([-4]))),
            Call(a(3), [0, 0], [0, 0], [1, 1], ellipsis_mask=3),
        ],
        large=lambda a: Call(a(1024, 1024), [0, 1], [1024, -1], [2, 1]),
    ),
    Record(
        "getitem",
        keys,
        ["float32", "float64"],
        function=lambda tf, x, key, *indices: x[key(*indices)],
        bad=lambda a: [
            *(Call(a(3), lambda key=key: key) for key in (3, -4, (0, 0), 1.0, np.s_[::0], np.s_[:1.5], (..., ...))),
            *(Call(a(3), lambda i: i, index) for index in (ints([0]), ints(3), a())),
        ],
    ),
    Record("strided_slice", lambda a: [Call(a(5, 3), [1], [4]), Call(a(5), [1], ints([4]))], ["float32"]),
    Record(
        "StridedSliceGrad",
        lambda a: [
            Call([5, 35], [4, 1], [0, 99], [-3, 2], a(2, 17)),
            Call([3, 17], ints([-1]), [0], [1], a(17), shrink_axis_mask=1),
        ],
        ["float32", "float64"],
        bad=lambda a: [Call([5], [0], [3], [1], a(2))],
        large=lambda a: Call([1024, 1024], [1], [-1], [2], a(511, 1024)),
    ),
    Record(
        "Select",
        lambda a: [Call(mask(*shape), a(3, 17), a(3, 17)) for shape in ((), (3,), (3, 17))],
        FEW,
        bad=lambda a: [Call(mask(2), a(3, 2), a(3, 2)), Call(mask(2), a(2), a(1)), Call(mask(2, 1), a(2, 2), a(2, 2))],
        large=lambda a: Call(mask(1024, 1024), a(1024, 1024), a(1024, 1024)),
    ),
    Record(
        "SelectV2",
        lambda a: [Call(mask(3, 35), a(35), a()), Call(mask(3, 1), a(2, 1, 17), a(3, 17)), Call(mask(0), a(1), a(0))],
        EVERY_KIND,
        edges=lambda a: [Call(np.array([True, False]), a.of([1, np.nan]), a.of([np.inf, 2]))],
        bad=lambda a: [Call(mask(2), a(3), a(3))],
        large=lambda a: Call(mask(1024, 1024), a(1024, 1024), a()),
    ),
    Record("where", lambda a: [Call(mask(5), a(5), 0), Call(mask(5), 1.5, 2)], bad=lambda a: [Call(mask(2), a(2))]),
    Record(
        "GatherV2",
        lambda a: [
            Call(a(5, 17), ints([[4, 0], [0, 0]]), 0),
            Call(a(2, 35), np.arange(34, -1, -2), -1),
            Call(a(2, 3, 4), ints(1), 1),
            Call(a(0, 3), ints([]), 0),
            Call(a(2, 5, 3), ints([[4, 4], [0, 1]]), 1, batch_dims=1),
            Call(a(2, 3, 4), ints([[3], [1]]), 2, batch_dims=-1),
        ],
        ["float32", "float64", "uint8", "string"],
        bad=lambda a: [
            *(Call(a(3), ints([3]), 0), Call(a(3), ints([-1]), 0), Call(a(3), ints([0]), 1), Call(a(), ints([0]), 0)),
            Call(a(2, 3), ints([[3], [0]]), 1, batch_dims=1),
            Call(a(2, 3), ints([[0]]), 1, batch_dims=1),
        ],
        large=lambda a: Call(a(2**14, 64), np.arange(2**14) * 7 % 2**14, 0),
    ),
    Record(
        "gather",
        lambda a: [Call(a(4, 2), [3, 1]), Call(a(2, 3), ints([2, 0]), batch_dims=1), Call(a(2, 3), 1, axis=ints(1))],
        ["float64"],
        large=lambda a: Call(a(1024, 1024), np.arange(1024) * 7 % 1024, axis=1),
    ),
    Record(
        "UnsortedSegmentSum",
        lambda a: [
            Call(a(5, 17), ints([2, 0, -1, 2, 2]), 4),
            Call(a(2, 3), np.array([[0, 1, 1], [1, -5, 0]]), 2),
            Call(a(0, 2), ints([]), 3),
        ],
        ["float32", "float64", "float16", "int32"],
        bad=lambda a: [Call(a(2), ints([0, 2]), 2), Call(a(3), ints([0, 1]), 2), Call(a(1), ints([-1]), -1)],
    ),
    Record(
        "TensorStridedSliceUpdate",
        lambda a: [
            Call(a(5, 35), [4, 1], [0, 99], [-3, 2], a(2, 17)),
            Call(a(3, 4), ints([-1]), [0], [1], a(), shrink_axis_mask=1),
        ],
        ["float32", "float64"],
        bad=lambda a: [Call(a(5), [0], [3], [0], a(3))],
        looped=True,
        large=lambda a: Call(a(2**10, 2**10), [1], [-1], [2], a(511, 2**10)),
    ),
]
