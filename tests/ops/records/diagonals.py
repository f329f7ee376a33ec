import numpy as np

from tests.ops.record import Call, Record

SINGLE = ("float32", "float64")
PARTIAL_SHAPES = "TensorFlow refuses these at partial shapes, so it is given them only as edges"


def from_bands(a):
    return [
        Call(a(2, 3), 0, -1, -1, 0),
        Call(a(3), -1, 4, 5, 7),
        Call(a(2, 4, 3), [-1, 2], 3, 4, 7, align="LEFT_RIGHT"),
        Call(a(2, 3), [1, 2], -1, -1, 0, align="RIGHT_RIGHT"),
    ]


def to_bands(a):
    return [
        Call(a(2, 3, 4), 1, 0),
        Call(a(4, 3), -2, 0),
        Call(a(2, 3, 4), [-2, 2], 7),
        Call(a(4, 3), [-2, -1], 7, align="LEFT_RIGHT"),
    ]


def norms(a):
    return [
        Call(a(4, 5)),
        Call(a(4, 5), 1, 1),
        Call(a(4, 5), np.inf, -1, True),
        Call(a(4, 5), 2.5, 0),
        Call(a(2, 3, 4), "fro", [-2, -1]),
        Call(a(2, 3, 4), 1, (2, 0), True),
        Call(a(2, 3, 4), np.inf, (0, 2)),
        Call(a(2, 3, 4), 2, (-1, 0)),
    ]


def spread(a):
    return Call(a(256, 64))


def diagonal_for(a):
    return Call(a(256, 64, 64), a(256, 64), 0)


def older(name, single, band, large=None):
    return [
        Record(name, lambda a: [single(a)], ["float32"], lambda a: [band(a)], differentiable=False, large=large),
        Record(name, lambda a: [band(a)], ["float64"], differs="TensorFlow's gradient aligns a band wrongly"),
    ]


RECORDS = [
    Record(
        "MatrixDiagV3", from_bands, ["float64"], differs=PARTIAL_SHAPES, large=lambda a: Call(a(256, 64), 0, -1, -1, 0)
    ),
    Record("MatrixSetDiagV3", lambda a: [Call(a(3, 4), a(4, 3), [-1, 2])], ["float64"], differs=PARTIAL_SHAPES),
    Record(
        "MatrixDiag",
        lambda a: [Call(a(2, 3))],
        (*SINGLE, "bool"),
        lambda a: [Call(a(2, 0))],
        lambda a: [Call(a())],
        large=spread,
    ),
    *older("MatrixDiagV2", lambda a: Call(a(2, 3), 0, -1, -1, 5), lambda a: Call(a(2, 2, 3), [0, 1], -1, -1, 5)),
    Record(
        "MatrixDiagV3",
        lambda a: from_bands(a)[:1],
        ["float32"],
        from_bands,
        bad=lambda a: [Call(a(2), 0, 3, 3, 0), Call(a(2, 2), [1, 0], -1, -1, 0), Call(a(2, 2), [0, 2], -1, -1, 0)],
        large=lambda a: Call(a(256, 64), 0, -1, -1, 0),
    ),
    Record(
        "MatrixDiagPart",
        lambda a: [Call(a(2, 3, 4))],
        (*SINGLE, "int32"),
        lambda a: [Call(a(0, 0))],
        lambda a: [Call(a(3))],
    ),
    *older("MatrixDiagPartV2", lambda a: Call(a(2, 3, 3), 1, 0), lambda a: Call(a(2, 3, 3), [-1, 1], 5)),
    Record("MatrixDiagPartV3", to_bands, SINGLE, bad=lambda a: [Call(a(2, 2), 2, 0), Call(a(2, 2), [0, 1, 1], 0)]),
    Record(
        "MatrixSetDiag",
        lambda a: [Call(a(2, 4, 3), a(2, 3))],
        SINGLE,
        bad=lambda a: [Call(a(2, 3), a(3))],
        large=lambda a: Call(a(256, 64, 64), a(256, 64)),
    ),
    *older(
        "MatrixSetDiagV2",
        lambda a: Call(a(2, 3, 3), a(2, 2), 1),
        lambda a: Call(a(3, 3), a(2, 3), [0, 1]),
        diagonal_for,
    ),
    Record(
        "MatrixSetDiagV3",
        lambda a: [Call(a(2, 3, 4), a(2, 2), 2)],
        SINGLE,
        lambda a: [Call(a(3, 4), a(4, 3), [-1, 2])],
        bad=lambda a: [Call(a(2, 3, 3), a(3), 0)],
        large=diagonal_for,
    ),
    Record(
        "MatrixBandPart",
        lambda a: [Call(a(2, 5, 17), -1, 0), Call(a(4, 3), np.array(1), np.array(-1))],
        (*SINGLE, "bool"),
        lambda a: [Call(a.of([[np.nan, np.inf], [np.nan, 1]]), 0, 0)],
        lambda a: [Call(a(2, 2), 3, 0), Call(a(2, 2), np.array(0), np.array(3)), Call(a(2), 0, 0)],
    ),
    Record(
        "Diag", lambda a: [Call(a(2, 3))], SINGLE, bad=lambda a: [Call(a())], looped=True, large=lambda a: Call(a(1000))
    ),
    Record(
        "DiagPart",
        lambda a: [Call(a(2, 3, 2, 3))],
        SINGLE,
        bad=lambda a: [Call(a(2, 3)), Call(a(2, 2, 2))],
        looped=True,
        large=lambda a: Call(a(1000, 1000)),
    ),
    Record("Cross", lambda a: [Call(a(4, 3), a(4, 3))], (*SINGLE, "int32"), bad=lambda a: [Call(a(2, 3), a(3))]),
    Record(
        "BatchMatMul",
        lambda a: [Call(a(2, 3, 4), a(2, 5, 4), adj_y=True)],
        SINGLE,
        bad=lambda a: [Call(a(1, 2, 2), a(2, 2, 2))],
    ),
    Record(
        "SparseMatMul",
        lambda a: [Call(a(3, 4), a(5, 4), transpose_b=True)],
        ["float32"],
        looped=True,
        large=lambda a: Call(a(512, 512), a(512, 512)),
    ),
    Record("linalg.trace", lambda a: [Call(a(2, 3, 4))], SINGLE),
    Record("linalg.adjoint", lambda a: [Call(a(2, 3, 4))], ["complex64"]),
    Record(
        "norm",
        norms,
        SINGLE,
        lambda a: [Call(a.of([0, 0]))],
        lambda a: [Call(a(2), -1), Call(a(2), "fro"), Call(a(2, 2), 3, [0, 1]), Call(a(2, 2), axis=[0, 0])],
    ),
    Record("norm", lambda a: [Call(a(4, 5)), Call(a(4, 5), 1)], ["complex64", "complex128"]),
    Record("linalg.normalize", lambda a: [Call(a(4, 5), 1, -1)], SINGLE),
]
