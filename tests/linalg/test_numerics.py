"""What records can't show: singular and infinite input, both sides of size thresholds, and NumPy as an oracle."""

import numpy as np
import pytest
import scipy.linalg

import thalweg as tf
from tests.ops.record import Maker
from thalweg import linalg

EAGER_AND_TRACED = pytest.mark.parametrize("way", [lambda f: f, tf.function])


def gradient(function):
    def found(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return found


def cofactors(x):
    minors = [[np.delete(np.delete(x, i, 0), j, 1) for j in range(len(x))] for i in range(len(x))]
    return np.linalg.det(minors) * (-1) ** np.add.outer(range(len(x)), range(len(x)))


@EAGER_AND_TRACED
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_determinants_have_gradients_at_every_rank(way, dtype):
    random = np.random.default_rng(0)
    x = np.stack([random.integers(-3, 4, (4, rank)) @ random.integers(-3, 4, (rank, 4)) for rank in [*range(5)] * 20])
    got = way(gradient(linalg.det))(tf.constant(x, dtype))
    np.testing.assert_allclose(got, list(map(cofactors, x)), rtol=1e-4, atol=0.02 if dtype == "float32" else 1e-9)


@pytest.mark.parametrize("x", [np.diag([2.0, 0, 0]), np.array([[1.0, 2, 0], [2, 4, 0], [0, 1, 3]])])
def test_singular_determinants_have_second_derivatives(x):
    direction = Maker("float64")(3, 3)
    got = gradient(lambda x: gradient(linalg.det)(x) * direction)(tf.constant(x))
    np.testing.assert_allclose(got, (cofactors(x + direction) - cofactors(x - direction)) / 2, atol=1e-12)


def polar_factor(x):
    _, u, v = linalg.svd(x)
    return tf.matmul(u, v, adjoint_b=True)


@pytest.mark.parametrize(
    "function, x",
    [
        (linalg.pinv, np.eye(3)),
        (polar_factor, np.eye(3)),
        (linalg.sqrtm, np.eye(3)),
        (linalg.expm, np.zeros((3, 3))),
        (lambda x: tf.reduce_sum(linalg.eigvalsh(x) ** 2), np.eye(3)),
        (lambda x: tf.reduce_sum(linalg.svd(x)[0] ** 2), np.zeros((3, 2))),
        (lambda x: tf.norm(x) ** 2 + tf.norm(x, 3) ** 3 + linalg.global_norm([x]) ** 2, np.zeros(3)),
    ],
)
def test_gradients_at_equal_and_zero_values(function, x):
    direction = Maker("float64")(*x.shape)
    weights = Maker("float64")(*function(tf.constant(x)).shape, low=0) ** 2
    slope = np.sum(weights * (function(x + 1e-6 * direction) - function(x - 1e-6 * direction))) / 2e-6
    assert np.vdot(gradient(lambda x: function(x) * weights)(tf.constant(x)), direction) == pytest.approx(
        slope, abs=1e-6
    )


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["cholesky", "det", "expm", "logm", "pinv", "qr", "slogdet", "sqrtm", "svd"])
def test_a_bad_matrix_spoils_only_itself(name, poison):
    function, x = (
        getattr(linalg, name),
        np.stack([np.eye(3) + 0.1] * 2).astype("complex64" if name == "logm" else "float32"),
    )
    x[0, 1, 0] = poison
    for got, want in zip(tf.nest.flatten(function(x)), tf.nest.flatten(function(x[1]))):
        np.testing.assert_allclose(got[1], want, atol=1e-6)
    assert not all(np.isfinite(y[0]).all() for y in tf.nest.flatten(function(x)))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("order", [5, 40])
def test_routines_and_lapack_agree(dtype, order):
    a = Maker(dtype)
    x, b = a(2, order, order) + order * np.eye(order), a(2, order, 3)
    for lower, triangle in ((True, np.tril(x)), (False, np.triu(x))):
        np.testing.assert_allclose(triangle @ linalg.triangular_solve(x, b, lower).numpy(), b)
        np.testing.assert_allclose(triangle.conj().mT @ linalg.triangular_solve(x, b, lower, True).numpy(), b)
    x = a(2, order, order)
    np.testing.assert_allclose(linalg.lu_reconstruct(*linalg.lu(x)), x)


def test_singular_tridiagonal_systems():
    diagonals, b = [[1.0, 1, 1], [1, 1, 1], [0, 1, 0]], tf.ones([3])
    assert np.isnan(linalg.tridiagonal_solve(diagonals, b)).all()
    assert np.isfinite(linalg.tridiagonal_solve(diagonals, b, perturb_singular=True)).all()


def test_roots_and_logarithms_off_the_positive_axis():
    assert np.isnan(linalg.sqrtm(-tf.eye(2))).all() and np.isnan(linalg.logm(tf.zeros([2, 2], tf.complex64))).all()
    np.testing.assert_allclose(linalg.sqrtm(tf.ones([3, 3], tf.float64)), np.ones((3, 3)) / 3**0.5, atol=1e-7)
    x = np.array(
        [[[-1, 50], [0, 1e-3j]], [[3j, 1], [0, 3j]], [[1, 2], [3, 4j]]]
    )  # the first two lack good eigenvectors
    np.testing.assert_allclose(linalg.logm(x), list(map(scipy.linalg.logm, x)), rtol=1e-10)


def test_an_empty_diagonal_leaves_only_padding():
    assert linalg.diag(tf.zeros([0]), k=1, padding_value=7).numpy().tolist() == [[7]]


def test_eigenvalues_in_a_range():
    values, vectors = linalg.eigh_tridiagonal([1, 2, 3 + 0j], [1j, 1], False, "v", (1, 3))
    np.testing.assert_allclose(values, [2])
    np.testing.assert_allclose(
        np.array([[1, 1j, 0], [-1j, 2, 1], [0, 1, 3]]) @ vectors.numpy(), 2 * vectors, atol=1e-12
    )


@EAGER_AND_TRACED
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_transforms_along_any_axes(way, name):
    x, function = Maker("float64" if name == "rfftn" else "complex128")(3, 4, 5), getattr(tf.signal, name + "d")
    for arguments in [(None, None, None), ([6, 2], [2, 0], "ortho"), (None, [1], "forward")]:
        np.testing.assert_allclose(way(function)(x, *arguments), getattr(np.fft, name)(x, *arguments), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_factors_and_solutions_that_span_several_tiles(dtype, vector_bits_by_turns):
    rng, order = np.random.default_rng(0), 131
    roots = rng.normal(size=(2, order, order))
    matrices = (roots @ roots.mT / order + np.eye(order)).astype(dtype)
    junk, tolerance = np.triu(np.full((order, order), np.nan, dtype), 1), 200 * np.finfo(dtype).eps
    factors = tf.linalg.cholesky(matrices + junk).numpy()
    np.testing.assert_allclose(factors, np.linalg.cholesky(matrices), atol=tolerance)
    for lower, adjoint, columns in [(True, False, 70), (True, True, 9), (False, False, 8), (False, True, 70)]:
        triangles, spoilt = (factors, factors + junk) if lower else (factors.mT, (factors + junk).mT)
        rhs = rng.normal(size=(3, 1, order, columns)).astype(dtype)
        found = tf.linalg.triangular_solve(spoilt, rhs, lower=lower, adjoint=adjoint)
        np.testing.assert_allclose(found, np.linalg.solve(triangles.mT if adjoint else triangles, rhs), atol=tolerance)


def test_a_large_matrix_that_has_no_cholesky_factor_spoils_only_its_own():
    matrices = np.stack([np.eye(70)] * 2)
    matrices[0, 50, 50] = -1
    expected = [np.tril(np.full((70, 70), np.nan)), np.eye(70)]
    np.testing.assert_array_equal(tf.linalg.cholesky(matrices), expected)
