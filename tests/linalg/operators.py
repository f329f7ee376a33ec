"""Operators of every class, for either library. Each is made from `a(*shape)`, which gives tensors of one dtype."""

import numpy as np

from tests.ops.record import Maker

POSITIVE = {"is_self_adjoint": True, "is_positive_definite": True}


def tensors(tf, dtype, wrap=None):
    """Makes seeded tensors. Their elements have real parts from 1 to 2, unless `small` is set."""
    maker = Maker(dtype)

    def a(*shape, small=False):
        array = maker(*shape, low=-0.2, high=0.2) if small else maker(*shape, low=-0.5, high=0.5) + maker.of(1.5)
        return (wrap or tf.constant)(array)

    a.dtype = tf.as_dtype(dtype)
    return a


def cases(tf):
    """By name, functions of `a` that make an operator."""
    linalg = tf.linalg

    def regular(a, *shape):
        return a(*shape, small=True) + tf.eye(*shape[-2:], dtype=a.dtype)

    def full(a, *shape):
        return linalg.LinearOperatorFullMatrix(regular(a, *shape))

    def positive(a, *shape):
        root = regular(a, *shape)
        square = tf.matmul(root, root, adjoint_b=True)
        return linalg.LinearOperatorFullMatrix((square + linalg.adjoint(square)) / 2, **POSITIVE)

    def diag(a, *shape):
        return linalg.LinearOperatorDiag(a(*shape))

    def lower(a, *shape):
        return linalg.LinearOperatorLowerTriangular(regular(a, *shape))

    def circulant(cls, transform, *grid):
        def make(a):
            kernel = a(2, *grid, small=True) + tf.constant(np.eye(1, np.prod(grid)).reshape(grid) * 2, a.dtype)
            return cls(transform(tf.cast(kernel, tf.complex128)), a.dtype)

        return make

    return {
        "full": lambda a: full(a, 2, 3, 3),
        "oblong": lambda a: full(a, 2, 3),
        "positive": lambda a: positive(a, 2, 3, 3),
        "diag": lambda a: diag(a, 2, 3),
        "identity": lambda a: linalg.LinearOperatorIdentity(3, [2], a.dtype),
        "scaled": lambda a: linalg.LinearOperatorScaledIdentity(3, a(2)),
        "zeros": lambda a: linalg.LinearOperatorZeros(3, batch_shape=[2], dtype=a.dtype),
        "lower": lambda a: lower(a, 2, 3, 3),
        "tridiag": lambda a: linalg.LinearOperatorTridiag(a(2, 3, 4)),
        "tridiag rows": lambda a: linalg.LinearOperatorTridiag([a(2, 3, small=True), a(2, 3), a(2, 3)], "sequence"),
        "householder": lambda a: linalg.LinearOperatorHouseholder(a(2, 3)),
        "permutation": lambda a: linalg.LinearOperatorPermutation([[1, 2, 0], [0, 2, 1]], a.dtype),
        "circulant": circulant(linalg.LinearOperatorCirculant, tf.signal.fft, 3),
        "circulant 2d": circulant(linalg.LinearOperatorCirculant2D, tf.signal.fft2d, 2, 3),
        "circulant 3d": circulant(linalg.LinearOperatorCirculant3D, tf.signal.fft3d, 2, 1, 3),
        "toeplitz": lambda a: linalg.LinearOperatorToeplitz(a(2, 3), a(2, 3, small=True)),
        "adjoint": lambda a: linalg.LinearOperatorAdjoint(full(a, 2, 3, 3)),
        "inversion": lambda a: linalg.LinearOperatorInversion(positive(a, 2, 3, 3)),
        "composition": lambda a: linalg.LinearOperatorComposition([diag(a, 3), lower(a, 2, 3, 3)]),
        "oblong composition": lambda a: linalg.LinearOperatorComposition([full(a, 2, 3), full(a, 3, 2)]),
        "kronecker": lambda a: linalg.LinearOperatorKronecker([full(a, 2, 2), diag(a, 2, 3)]),
        "positive kronecker": lambda a: linalg.LinearOperatorKronecker([positive(a, 2, 2), positive(a, 3, 3)]),
        "oblong kronecker": lambda a: linalg.LinearOperatorKronecker([full(a, 2, 3), diag(a, 2), full(a, 1, 2)]),
        "update": lambda a: linalg.LinearOperatorLowRankUpdate(diag(a, 3), a(2, 3, 2), a(2), a(3, 2, small=True)),
        "positive update": lambda a: linalg.LinearOperatorLowRankUpdate(positive(a, 3, 3), a(3, 1)),
        "block diag": lambda a: linalg.LinearOperatorBlockDiag([positive(a, 2, 2), positive(a, 2, 3, 3)]),
        "oblong block diag": lambda a: linalg.LinearOperatorBlockDiag([full(a, 2, 3), diag(a, 2)], is_square=False),
        "block lower": lambda a: linalg.LinearOperatorBlockLowerTriangular(
            [[diag(a, 2)], [full(a, 2, 1, 2), full(a, 1, 1)], [full(a, 2, 2), full(a, 2, 1), lower(a, 2, 2)]]
        ),
    }
