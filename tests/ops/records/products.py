import numpy as np

from tests.ops.record import Call, Record

SINGLE = ("float32", "float64")


def matrices(a):
    return [
        Call(a(7, 17), a(17, 35)),
        Call(a(5, 3), a(5, 4), transpose_a=True),
        Call(a(3, 5), a(4, 5), transpose_b=True),
        Call(a(5, 3), a(4, 5), transpose_a=True, transpose_b=True),
        Call(a(2, 0), a(0, 3)),
    ]


def batches(a):
    return [
        Call(a(2, 3, 17), a(17, 5)),
        Call(a(2, 3, 4), a(5, 4), adj_y=True),
        Call(a(2, 4, 3), a(4, 5), adj_x=True),
        Call(a(2, 1, 4, 3), a(3, 5, 4), adj_x=True, adj_y=True),
        Call(a(3, 4), a(2, 4, 5)),
        Call(a(0, 3, 4), a(4, 2)),
    ]


def equations(a):
    cases = {
        "ij->ji": [(2, 3)],
        "ijk->j": [(2, 3, 4)],
        "iji->ij": [(3, 2, 3)],
        "i->ii": [(3,)],
        "i...->...": [(2, 3, 4)],
        "abc,cde->abde": [(2, 3, 4), (4, 2, 5)],
        "aecd,abcd->acbe": [(2, 3, 2, 5), (2, 4, 2, 5)],
        "...C,CD->...D": [(2, 3, 4), (4, 5)],
        "i...j,...jk->...ki": [(2, 1, 3), (2, 4, 3, 5)],
        "ij,ij->i": [(3, 17), (3, 17)],
        "iij,kl->jl": [(2, 2, 3), (4, 5)],
        ",i->i": [(), (3,)],
        "ij,jk->ik": [(2, 0), (0, 3)],
    }
    return [Call([a(*shape) for shape in shapes], equation=equation) for equation, shapes in cases.items()]


def bad_equations(a):
    return [
        Call([a(2), a(3)], equation="i,i->"),
        Call([a(2), a(1)], equation="i,i->i"),
        Call([a(2)], equation="ij->i"),
        Call([a(2)], equation="...->"),
        Call([a(2)], equation="i"),
        Call([a(2), a(2), a(2)], equation="i,i,i->i"),
    ]


RECORDS = [
    Record("MatMul", lambda a: matrices(a)[:1], ["float16", "int32"], large=lambda a: Call(a(512, 512), a(512, 512))),
    Record(
        "MatMul",
        matrices,
        SINGLE,
        bad=lambda a: [Call(a(2, 3), a(2, 3)), Call(a(3), a(3, 2))],
        large=lambda a: Call(a(512, 512), a(512, 512)),
    ),
    Record("BatchMatMulV2", batches, SINGLE, bad=lambda a: [Call(a(2, 3, 4), a(3, 4, 5)), Call(a(2, 2), a(2))]),
    Record("BatchMatMulV3", lambda a: [Call(a(2, 3, 4), a(4, 5), Tout=a.dtype)], SINGLE),
    Record(
        "Einsum",
        equations,
        SINGLE,
        bad=bad_equations,
        large=lambda a: Call([a(16, 128, 256), a(256, 8, 32)], equation="abc,cde->abde"),
    ),
    Record(
        "matmul",
        lambda a: [Call(a(3, 2), a(3, 4), adjoint_a=True), Call(a(2, 3, 4), a(2, 5, 4), transpose_b=True)],
        SINGLE,
        bad=lambda a: [Call(a(2, 2), a(2, 2), transpose_a=True, adjoint_a=True), Call(a(2), a(2))],
        large=lambda a: Call(a(512, 512), a(512, 512), adjoint_a=True),
    ),
    Record(
        "matmul",
        lambda a: [Call(a(2, 3, low=90, high=120), a(3, 4), output_type="int32")],
        ["int8"],
        large=lambda a: Call(a(512, 512), a(512, 512), output_type="int32"),
    ),
    Record(
        "matmul operator",
        lambda a: [Call(a(2, 2))],
        SINGLE,
        function=lambda tf, x: [x @ x, [[1, 2]] @ x[:2]],
        large=lambda a: Call(a(512, 512)),
    ),
    Record(
        "linalg.matvec",
        lambda a: [Call(a(3, 4), a(4)), Call(a(2, 4, 3), a(2, 4), transpose_a=True)],
        SINGLE,
        large=lambda a: Call(a(1024, 1024), a(1024)),
    ),
    Record("linalg.matrix_transpose", lambda a: [Call(a(2, 3, 4))], ["float64", "bool"], bad=lambda a: [Call(a(3))]),
    Record(
        "einsum",
        lambda a: [
            Call("bA", a(2, 3)),
            Call("ii", a(3, 3)),
            Call("ij, jk, kl -> il", a(2, 9), a(9, 8), a(8, 1)),
            Call("...i,ij,...j,k->...k", a(2, 3), a(3, 4), a(2, 4), a(2), optimize="optimal"),
        ],
        SINGLE,
        bad=lambda a: [Call("i->ii", a(2)), Call("i,i", a(2)), Call("i1", a(2)), Call("i->j", a(2))],
        large=lambda a: Call("bij,bjk->bik", a(32, 128, 128), a(32, 128, 128)),
    ),
    Record(
        "tensordot",
        lambda a: [
            Call(a(2, 3, 4), a(4, 5), 1),
            Call(a(2), a(3), 0),
            Call(a(2, 3, 4), a(2, 5, 4), [[-1, 0], [2, 0]]),
            Call(a(3, 2), a(4, 3), (0, np.int64(1))),
        ],
        SINGLE,
        bad=lambda a: [Call(a(2), a(2), 2), Call(a(2), a(3), 1), Call(a(2, 2), a(2, 2), [[0, 1], [0]])],
    ),
]
