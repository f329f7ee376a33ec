import numpy as np

from tests.ops.record import Call, Record

SINGLE = ("float32", "float64")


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


RECORDS = [
    Record(
        "MatrixDiag",
        lambda a: [Call(a(2, 3))],
        (*SINGLE, "bool", "string"),
        lambda a: [Call(a(2, 0))],
        lambda a: [Call(a())],
        large=spread,
    ),
    Record("MatrixDiagV2", lambda a: [Call(a(2, 2, 3), [0, 1], -1, -1, 5)], SINGLE),
    Record(
        "MatrixDiagV3",
        from_bands,
        SINGLE,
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
    Record("MatrixDiagPartV2", lambda a: [Call(a(2, 3, 3), [-1, 1], 5)], SINGLE),
    Record("MatrixDiagPartV3", to_bands, SINGLE, bad=lambda a: [Call(a(2, 2), 2, 0), Call(a(2, 2), [0, 1, 1], 0)]),
    Record("MatrixSetDiag", lambda a: [Call(a(2, 4, 3), a(2, 3))], SINGLE, bad=lambda a: [Call(a(2, 3), a(3))]),
    Record("MatrixSetDiagV2", lambda a: [Call(a(2, 3, 3), a(2, 2, 3), [-1, 0])], SINGLE),
    Record(
        "MatrixSetDiagV3",
        lambda a: [Call(a(2, 3, 4), a(2, 2), 2), Call(a(3, 4), a(4, 3), [-1, 2])],
        SINGLE,
        bad=lambda a: [Call(a(2, 3, 3), a(3), 0)],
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
