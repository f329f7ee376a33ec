import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

FEW = ("float32", "float64", "string")
MIRRORED = [[[2, 1], [0, 3]], [[0, 0], [16, 16]]]

RECORDS = [
    Record(
        "Pack",
        lambda a: [Call([a(), a()]), Call([a(2, 17), a(2, 17), a(2, 17)], axis=-1), Call([a(0, 2)], axis=1)],
        EVERY_KIND,
        bad=lambda a: [Call([a(2), a(3)]), Call([a(2), a(2, 1)]), Call([a(2)], axis=2)],
        large=lambda a: Call([a(1024, 512), a(1024, 512)]),
    ),
    Record(
        "stack",
        lambda a: [Call([a(2), [1, 2]]), Call([a(2), a(2)], 1), Call([]), Call([1, 2.5])],
        ["float32"],
        bad=lambda a: [Call([a(2)], 2)],
        large=lambda a: Call([a(1024, 512), a(1024, 512)], 1),
    ),
    Record(
        "Unpack",
        lambda a: [Call(a(3, 17), num=3), Call(a(5, 2), num=2, axis=-1), Call(a(2, 0), num=2)],
        FEW,
        bad=lambda a: [Call(a(3), num=2), Call(a(), num=1)],
        large=lambda a: Call(a(4, 2**18), num=4),
    ),
    Record("unstack", lambda a: [Call(a(2, 3), 3, 1)], ["float32"], bad=lambda a: [Call(a(2), axis=1)]),
    Record(
        "ConcatV2",
        lambda a: [
            Call([a(3, 17), a(3, 0), a(3, 18)], -1),
            Call([a(2, 5), a(1, 5)], 0),
            Call([a(2), a(3)], np.array(0)),
        ],
        EVERY_KIND,
        bad=lambda a: [Call([a(2, 3), a(3, 2)], 0), Call([a(2), a(2, 1)], 0), Call([a(), a()], 0)],
    ),
    Record(
        "concat",
        lambda a: [Call([a(2)], 0), Call(a(2), 0), Call([[1], a(2)], 0)],
        ["float32"],
        large=lambda a: Call([a(1024, 512), a(1024, 512)], 0),
    ),
    Record(
        "Split",
        lambda a: [Call(-1, a(2, 51), num_split=3), Call(0, a(4, 3), num_split=1), Call(0, a(0, 2), num_split=2)],
        FEW,
        bad=lambda a: [Call(0, a(5), num_split=2), Call(1, a(4), num_split=2)],
    ),
    Record(
        "SplitV",
        lambda a: [Call(a(2, 35), [17, -1, 0], 1, num_split=3), Call(a(5, 2), np.array([1, 4]), -2, num_split=2)],
        FEW,
        bad=lambda a: [Call(a(5), lengths, 0, num_split=2) for lengths in ([2, 2], [-1, -1], [7, -1], [7, -2], [5])],
    ),
    Record(
        "split",
        lambda a: [Call(a(4, 6), 2), Call(a(4, 6), [1, -1], 1)],
        ["float32"],
        bad=lambda a: [Call(a(4), np.array(2))],
    ),
    Record(
        "Tile",
        lambda a: [Call(a(2, 17), [3, 2]), Call(a(3, 1), [1, 5]), Call(a(2, 3), [0, 2]), Call(a(), [])],
        FEW,
        bad=lambda a: [Call(a(2), [-1]), Call(a(2, 3), [2])],
        large=lambda a: Call(a(256, 256), [4, 4]),
    ),
    Record(
        "Pad",
        lambda a: [Call(a(2, 17), [[1, 0], [2, 16]]), Call(a(0, 2), [[1, 1], [0, 0]]), Call(a(3), np.array([[1, 2]]))],
        EVERY_KIND,
        bad=lambda a: [Call(a(2), [[-1, 0]]), Call(a(2, 2), [[1, 1]]), Call(a(2), [1, 1])],
    ),
    Record(
        "PadV2",
        lambda a: [Call(a(2, 17), [[1, 0], [2, 3]], 7)],
        ["float32", "float64", "int64"],
        bad=lambda a: [Call(a(2), [[1, 1]], a(2))],
    ),
    Record(
        "pad",
        lambda a: [Call(a(3), [[1, 2]]), Call(a(3), [[1, 2]], "reflect"), Call(a(3), [[1, 2]], constant_values=a())],
        ["int32", "string"],
        bad=lambda a: [Call(a(3), [[1, 2]], "wrap")],
    ),
    Record(
        "PadV2",
        lambda a: [Call(a(2, 3), [[1, 0], [2, 1]], a())],
        ["float64"],
        differs="TensorFlow gives constant_values no gradient.",
    ),
    Record(
        "MirrorPad",
        lambda a: [Call(a(3, 17), widths, mode=mode) for widths in MIRRORED for mode in ("REFLECT", "SYMMETRIC")],
        FEW,
        bad=lambda a: [Call(a(3), [[3, 0]], mode="REFLECT"), Call(a(3), [[0, 4]], mode="SYMMETRIC")],
    ),
    Record(
        "MirrorPadGrad",
        lambda a: [Call(a(6, 20), MIRRORED[0], mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
        ["float32", "float64"],
        bad=lambda a: [Call(a(3), [[2, 2]], mode="REFLECT")],
    ),
    Record("Concat", lambda a: [Call(1, [a(3, 17), a(3, 2)])], FEW, bad=lambda a: [Call(2, [a(2), a(2)])]),
    Record(
        "ConcatOffset",
        lambda a: [Call(-1, [a.of([2, 3]), a.of([2, 1]), [2, 5]])],
        ["int32"],
        bad=lambda a: [Call(0, [[2, 3], [2, 1]]), Call(0, [[2, 3], [2]])],
        large=lambda a: None,
    ),
    Record(
        "ParallelConcat",
        lambda a: [Call([a(1, 3), a(1, 3)], shape=[2, 3])],
        ["float64"],
        bad=lambda a: [Call([a(2, 3)], shape=[2, 3]), Call([a(1, 3)], shape=[1, None])],
        differs="TensorFlow can't run it eagerly",
        looped=True,
    ),
    Record(
        "TileGrad",
        lambda a: [Call(a(6, 4), [3, 2])],
        ["float64"],
        bad=lambda a: [Call(a(3), [2]), Call(a(3), [0])],
        differs="TensorFlow has retired this op",
    ),
    Record(
        "repeat",
        lambda a: [
            Call(a(3, 17), np.array([2, 0, 3]), 0),
            Call(a(2, 3), 2, -1),
            Call(a(2, 2), [1, 0, 0, 2]),
            Call(a(), [3]),
            Call(a(0), 2),
        ],
        FEW,
        bad=lambda a: [Call(a(2), -1), Call(a(2), [1, 2, 3]), Call(a(2), [[1, 1]]), Call(a(2), 1, 1)],
        large=lambda a: Call(a(2**14, 64), np.arange(2**14) % 3, 0),
    ),
]
