import functools

import numpy as np

from tests.ops.record import Call, Record, by_position

SINGLE = ("float32", "float64")
BOTH = (*SINGLE, "complex128")
NAN = [[np.nan, 1], [1, 2]]
# Two algorithms round differently, by more than one elementwise op does.
Linalg = functools.partial(Record, dtypes=BOTH, slack=20)


def regular(a, *shape):
    """Matrices that are far from singular."""
    reach = min(0.3, 0.6 / shape[-1] ** 0.5)
    return a(*shape, low=-reach, high=reach) + a.of(2 * np.eye(*shape[-2:]))


def squares(a):
    return [Call(regular(a, 2, 3, 3))]


def not_square(a):
    return [Call(a(2, 3)), Call(a(2))]


def singular(a):
    return a.of([[1, 2], [2, 4]])


def stack(a):
    return Call(regular(a, 256, 64, 64))


def system(a):
    return Call(regular(a, 256, 64, 64), a(256, 64, 8))


def oblongs(a):
    return [Call(a(2, 4, 3)), Call(a(2, 3)), Call(a(3, 2), full_matrices=True)]


def gram(tf, x):
    return tf.matmul(x, x, adjoint_b=True)


def weighted(tf, left, values, right):
    """A function of the factors that doesn't depend on the signs of their columns."""
    return tf.matmul(left * tf.exp(values / 4)[..., None, :], right, adjoint_b=True)


def of_svd(tf, x, **attrs):
    s, u, v = tf.raw_ops.Svd(input=x, **attrs)
    count = tf.shape(s)[-1]
    return s, weighted(tf, u[..., :count], s, v[..., :count]), gram(tf, u[..., count:])


def of_eigh(tf, x):
    e, v = tf.raw_ops.SelfAdjointEigV2(input=x)
    return e, weighted(tf, v, e, v), tf.raw_ops.SelfAdjointEigV2(input=x, compute_v=False).e


def of_eig(tf, x):
    e, v = tf.raw_ops.Eig(input=x, Tout=tf.complex64 if x.dtype == tf.float32 else tf.complex128)
    return tf.reduce_sum(e * e, -1), weighted(tf, v, e, v)


def of_qr(tf, x, **attrs):
    q, r = tf.raw_ops.Qr(input=x, **attrs)
    return tf.abs(q), tf.abs(r), q @ r


def rising_eigenvalues(tf, x):
    return tf.sort(tf.abs(tf.eigvals(x)))


def spaced(a, *shape):
    """Matrices whose eigenvalues have clearly different magnitudes."""
    return a(*shape, low=-0.2, high=0.2) + a.of(np.diag(np.arange(1, shape[-1] + 1)))


def triangles(a):
    return [
        Call(regular(a, 2, 3, 3), a(2, 3, 2)),
        Call(regular(a, 2, 1, 3, 3), a(2, 3, 1), lower=False, adjoint=True),
        Call(regular(a, 3, 3), a(3, 2), adjoint=True),
    ]


def bands(a):
    return [
        Call(a(2, 2, 4, low=1), a(2, 4, 3)),
        Call(a(3, 4, low=1), a(2, 4, 1), lower=False),
        Call(a(2, 4, low=1), a(4, 2), adjoint=True),
    ]


def formats(a):
    return [
        Call(regular(a, 2, 4, 4), a(2, 4, 2), "matrix"),
        Call([a(3), a(4, low=1), a(4)], a(2, 4), "sequence", transpose_rhs=True),
    ]


def from_lu(tf, x, b):
    factors = tf.linalg.lu(x)
    return tf.linalg.lu_solve(*factors, b), tf.linalg.lu_reconstruct(*factors), tf.linalg.lu_matrix_inverse(*factors)


NO_GRADIENT = "TensorFlow has no gradient for it"
RECORDS = [
    Linalg(
        "MatrixInverse",
        lambda a: [*squares(a), Call(regular(a, 2, 2), adjoint=True)],
        edges=lambda a: [Call(a(0, 0))],
        bad=lambda a: [*not_square(a), Call(singular(a)), Call(a.of(NAN))],
        large=stack,
    ),
    Linalg("MatrixDeterminant", squares, edges=lambda a: [Call(a(2, 0, 0))], bad=not_square, large=stack),
    Linalg(
        "MatrixDeterminant",
        lambda a: [Call(np.stack([singular(a), regular(a, 2, 2), 0 * singular(a)]))],
        dtypes=["float64", "complex128"],
        differs="TensorFlow fails on the gradient at a singular matrix",
    ),
    Linalg("LogMatrixDeterminant", squares, bad=not_square, large=stack),
    Linalg(
        "MatrixSolve",
        lambda a: [Call(regular(a, 2, 3, 3), a(2, 3, 2)), Call(regular(a, 3, 3), a(3, 1), adjoint=True)],
        bad=lambda a: [Call(singular(a), a(2, 1)), Call(a(2, 2), a(3, 1)), Call(a(2, 2), a(2, 2, 1))],
        large=system,
    ),
    Linalg(
        "MatrixSolveLs",
        lambda a: [Call(regular(a, 2, 4, 3), a(2, 4, 2), 0.0), Call(regular(a, 2, 3), a(2, 1), 0.5)],
        bad=lambda a: [Call(0 * a(2, 2), a(2, 1), 0.0), Call(a(2, 2), a(3, 1), 0.0)],
        large=lambda a: Call(regular(a, 256, 64, 32), a(256, 64, 8), 0.0),
    ),
    Linalg("MatrixSolveLs", lambda a: [Call(regular(a, 2, 2, 3), a(2, 2, 2), 0.0, fast=False)], differs=NO_GRADIENT),
    Linalg(
        "linalg.lstsq",
        lambda a: [Call(regular(a, 2, 4, 3), a(2, 4, 2)), Call(regular(a, 2, 3), a(2, 2, 1), 0.5)],
        dtypes=SINGLE,
        looped=True,
    ),
    Linalg(
        "MatrixTriangularSolve",
        triangles,
        edges=lambda a: [Call(a(2, 2), a(2, 0))],
        bad=lambda a: [Call(a(2, 3), a(2, 1)), Call(a(2, 2), a(3, 1))],
        large=system,
    ),
    Linalg("BandedTriangularSolve", bands, bad=lambda a: [Call(0 * a(2, 2), a(2, 1)), Call(a(2, 2), a(3, 1))]),
    Linalg(
        "TridiagonalSolve",
        lambda a: [Call(a(2, 3, 5), a(2, 5, 2)), Call(a(3, 2), a(2, 1), partial_pivoting=False)],
        edges=lambda a: [Call(a(3, 1), a(1, 1))],
        bad=lambda a: [Call(a(2, 3), a(3, 1)), Call(a(3, 3), a(2, 1))],
    ),
    Linalg(
        "TridiagonalMatMul",
        lambda a: [Call(a(2, 1, 4), a(2, 1, 4), a(2, 1, 4), a(2, 4, 3))],
        bad=lambda a: [Call(a(1, 2), a(1, 2), a(1, 3), a(2, 1))],
    ),
    Linalg(
        "Cholesky",
        squares,
        function=lambda tf, x: tf.raw_ops.Cholesky(input=gram(tf, x)),
        large=stack,
    ),
    Linalg(
        "Cholesky",
        lambda a: [Call(np.stack([-regular(a, 2, 2), regular(a, 2, 2)]))],
        # TensorFlow leaves the upper triangle of a failed factor uninitialised.
        function=lambda tf, x: tf.linalg.band_part(by_position(tf, "Cholesky")(x), -1, 0),
        dtypes=["float32"],
        differentiable=False,
        bad=not_square,
        large=lambda a: Call(spaced(a, 256, 64, 64)),
    ),
    Linalg("CholeskyGrad", lambda a: [Call(regular(a, 2, 3, 3), a(2, 3, 3))], dtypes=["float32"], differentiable=False),
    Linalg("Lu", lambda a: [Call(a(2, 4, 4)), Call(a(3, 3))], differs=NO_GRADIENT, large=stack),
    Linalg(
        "Lu",
        lambda a: [Call(a(2, 4, 4)), Call(a(3, 3), output_idx_type="int64")],
        dtypes=["float32"],
        differentiable=False,
        bad=lambda a: [*not_square(a), Call(singular(a))],
        large=stack,
    ),
    Linalg(
        "linalg.lu_solve",
        lambda a: [Call(a(2, 3, 3), a(3, 2))],
        dtypes=["float32"],
        function=from_lu,
        differentiable=False,
        looped=True,
        large=system,
    ),
    Linalg("Qr", lambda a: oblongs(a)[:2], function=of_qr, large=stack),
    Linalg(
        "Qr",
        lambda a: [*oblongs(a), Call(a(2, 0), full_matrices=True)],
        dtypes=["float32"],
        differentiable=False,
        bad=lambda a: [Call(a(2))],
        large=stack,
    ),
    Linalg("Svd", oblongs, function=of_svd, large=stack),
    Linalg(
        "svd",
        lambda a: [Call(a(2, 3, 4))],
        dtypes=SINGLE,
        function=lambda tf, x: tf.linalg.svd(x, compute_uv=False),
        edges=lambda a: [Call(a.of(NAN))],
    ),
    Linalg("SelfAdjointEigV2", lambda a: [Call(a(2, 3, 3))], function=of_eigh, large=stack),
    Linalg(
        "SelfAdjointEig",
        lambda a: [Call(a(2, 3, 3))],
        dtypes=["float32"],
        differentiable=False,
        differs="TensorFlow only runs it in old graphs",
    ),
    Linalg("Eig", lambda a: [Call(spaced(a, 2, 3, 3))], function=of_eig, large=lambda a: Call(spaced(a, 4096, 8, 8))),
    Linalg(
        "eigvals",
        lambda a: [Call(spaced(a, 2, 3, 3))],
        dtypes=["float32", "complex64"],
        function=rising_eigenvalues,
        looped=True,
        bad=lambda a: [Call(a.of(NAN)), Call(a(2, 3))],
    ),
    Linalg(
        "MatrixSquareRoot",
        squares,
        edges=lambda a: [Call(a(0, 0))],
        bad=not_square,
        looped=True,
        large=lambda a: Call(regular(a, 256, 16, 16)),
    ),
    Linalg(
        "MatrixLogarithm", squares, dtypes=["complex128"], bad=not_square, large=lambda a: Call(regular(a, 256, 16, 16))
    ),
    Linalg("MatrixExponential", squares, dtypes=SINGLE, differs="TensorFlow only runs it in old graphs"),
    Linalg(
        "linalg.expm",
        lambda a: [Call(a(2, 3, 3) * a.of([[[0]], [[4]]]))],
        dtypes=SINGLE,
        looped=True,
        slack=100,
        large=stack,
    ),
    Linalg("linalg.logdet", squares, dtypes=SINGLE, function=lambda tf, x: tf.linalg.logdet(gram(tf, x))),
    Linalg(
        "linalg.pinv",
        lambda a: [Call(a(2, 4, 3)), Call(regular(a, 2, 3) * a.of([[1], [0.1]]), 0.5)],
        dtypes=SINGLE,
        looped=True,
    ),
    Linalg(
        "linalg.matrix_rank",
        lambda a: [Call(np.stack([singular(a), regular(a, 2, 2)]))],
        dtypes=["float32"],
        differentiable=False,
        looped=True,
    ),
    Linalg("linalg.tridiagonal_solve", formats, edges=lambda a: [Call(a(3, 4), a(4))], dtypes=["float32"], looped=True),
    Linalg(
        "linalg.eigh_tridiagonal",
        lambda a: [Call(a(4), a(3)), Call(a(4), a(3), select="i", select_range=(1, 2))],
        dtypes=SINGLE,
        differs="TensorFlow's gradient is wrong, and it needs static shapes",
        looped=True,
        large=lambda a: Call(a(500), a(499)),
    ),
]
