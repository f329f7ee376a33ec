"""Checks each operator's own algorithms against NumPy on its dense matrix."""

import numpy as np
import pytest

import thalweg as tf
from tests.linalg.operators import POSITIVE, cases, tensors
from thalweg import linalg

CASES = cases(tf)
each_case = pytest.mark.parametrize("name", CASES)


def close(got, want):
    assert tuple(got.shape) == np.shape(want)
    np.testing.assert_allclose(got, want, atol=1e-9, rtol=1e-9)


def adjoint(x):
    return np.asarray(x).conj().mT


@each_case
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_equals_its_matrix(name, dtype):
    op = CASES[name](a := tensors(tf, dtype))
    matrix = op.to_dense().numpy()
    rows, columns = matrix.shape[-2:]
    x, y, v = a(3, 1, columns, 2).numpy(), a(2, rows).numpy(), a(columns).numpy()
    assert op.shape == matrix.shape == tuple(op.shape_tensor().numpy()) and op.is_square == (rows == columns)
    close(op @ x, matrix @ x)
    close(tf.constant(y) @ op, y @ matrix)
    close(op.matmul(y, adjoint=True, adjoint_arg=True), adjoint(matrix) @ adjoint(y))
    close(op.matvec(v), matrix @ v)
    close(op.H.to_dense(), adjoint(matrix))
    close(op.H.matmul(op).to_dense(), adjoint(matrix) @ matrix)
    close(op.diag_part(), matrix.diagonal(0, -2, -1))
    close(op.trace(), np.trace(matrix, 0, -2, -1))
    close(op.add_to_tensor(matrix), 2 * matrix)
    close(type(op)(**op.parameters).to_dense(), matrix)
    close(op[..., None].to_dense(), matrix[..., None, :, :])
    if matrix.ndim > 2:
        close(op[1].to_dense(), matrix[1])
    if op.is_square:
        close(op.determinant(), np.linalg.det(matrix))
    if op.is_self_adjoint:
        close(np.sort(op.eigvals().numpy().real), np.linalg.eigvalsh(matrix))
    if op.is_self_adjoint and op.is_positive_definite:
        close(op.cholesky().to_dense(), np.linalg.cholesky(matrix))
        op.assert_positive_definite()
    if op.is_square and name != "zeros":
        op.assert_non_singular()
        close(op.solve(x), np.linalg.solve(matrix, x))
        close(op.solvevec(v, adjoint=True), np.linalg.solve(adjoint(matrix), v))
        close(op.inverse().to_dense(), np.linalg.inv(matrix))
        close(op.log_abs_determinant(), np.linalg.slogdet(matrix)[1])
        close(op.cond(), np.linalg.cond(matrix))


@each_case
def test_is_an_argument_of_functions_at_any_shape(name):
    op = CASES[name](a := tensors(tf, "float64"))
    x = a(op.shape[-1], 2)

    def program(op, x):
        solved = [op.solve(x), op.log_abs_determinant()] if solvable else []
        return [op.matmul(x), op.to_dense(), op.diag_part(), op.shape_tensor(), *solved]

    def loosened(tensor):
        return tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=[None] * tensor.shape.rank)

    solvable = op.is_square and name != "zeros"
    loose = tf.function(lambda *args: program(*tf.nest.map_structure(loosened, args, expand_composites=True)))
    for got, want in zip(loose(op, x), program(op, x), strict=True):
        close(got, want.numpy())


def test_functions_trace_once_and_return_operators():
    doubled = tf.function(lambda op: linalg.LinearOperatorScaledIdentity(2, 2.0) @ op)
    for values in ([1.0, 2], [3.0, 4]):
        close(doubled(linalg.LinearOperatorDiag(values)).diag, 2 * np.array(values))
    assert doubled.experimental_get_tracing_count() == 1


def test_follows_its_variables():
    diag, u = tf.Variable([1.0, 2]), tf.Variable([[1.0], [0]])
    op = linalg.LinearOperatorLowRankUpdate(linalg.LinearOperatorDiag(diag), u)
    assert {id(v) for v in op.trainable_variables} == {id(diag), id(u)}
    diag.assign([3.0, 2])
    with tf.GradientTape() as tape:
        determinant = tf.function(lambda op: op.determinant())(op)
    to_diag, to_u = tape.gradient(determinant, [diag, u])
    np.testing.assert_allclose([determinant, *to_diag, *to_u[:, 0]], [8, 2, 4, 4, 0], atol=1e-5)


@pytest.mark.parametrize(
    "left, right, kind",
    [
        ("diag", "scaled", "Diag"),
        ("scaled", "scaled", "ScaledIdentity"),
        ("identity", "diag", "Diag"),
        ("diag", "lower", "LowerTriangular"),
        ("lower", "scaled", "LowerTriangular"),
        ("full", "zeros", "Zeros"),
        ("circulant", "circulant", "Circulant"),
        ("block diag", "block diag", "BlockDiag"),
        ("full", "diag", "Composition"),
    ],
)
def test_products_keep_structure(left, right, kind):
    a = tensors(tf, "complex128")
    left, right = CASES[left](a), CASES[right](a)
    assert type(left @ right).__name__ == f"LinearOperator{kind}"
    close((left @ right).to_dense(), left.to_dense().numpy() @ right.to_dense().numpy())
    close(left.solve(right).to_dense(), np.linalg.solve(left.to_dense(), right.to_dense()))


@pytest.mark.parametrize("name", ["block diag", "block lower"])
def test_operands_in_blocks(name):
    op = CASES[name](a := tensors(tf, "float64"))
    blocks = [a(size) for size in ([2, 3] if name == "block diag" else [2, 1, 2])]
    for method in (op.matvec, op.solvevec):
        close(tf.concat(method(blocks, adjoint=True), -1), method(tf.concat(blocks, 0), adjoint=True).numpy())


def test_a_subclass_needs_only_a_shape_and_a_product():
    class Doubling(linalg.LinearOperator):
        def _shape(self):
            return tf.TensorShape([2, 2])

        def _matmul(self, x, adjoint=False, adjoint_arg=False):
            return 2 * x

    op = Doubling(tf.float64, **POSITIVE)
    close(op.solvevec([2, 4]), [1, 2])
    close(linalg.logdet(op), np.log(4))
    close(tf.function(lambda op: linalg.trace(linalg.inv(op)))(op), 1)


def test_refusals():
    singular, oblong = (
        linalg.LinearOperatorFullMatrix(tf.ones([2, 2])),
        linalg.LinearOperatorFullMatrix(tf.ones([2, 3])),
    )
    for error, call in [
        (tf.errors.InvalidArgumentError, singular.assert_non_singular),
        (tf.errors.InvalidArgumentError, linalg.LinearOperatorDiag([1.0, -1]).assert_positive_definite),
        (tf.errors.InvalidArgumentError, linalg.LinearOperatorDiag([1j]).assert_self_adjoint),
        (tf.errors.InvalidArgumentError, linalg.LinearOperatorCirculant([1, 2, 3.0]).assert_hermitian_spectrum),
        (NotImplementedError, oblong.determinant),
        (NotImplementedError, singular.eigvals),
        (ValueError, oblong.inverse),
        (ValueError, singular.cholesky),
        (ValueError, lambda: oblong.matmul(tf.ones([2, 2]))),
        (TypeError, lambda: singular.matmul(tf.ones([2, 2], tf.float64))),
        (ValueError, lambda: linalg.LinearOperatorFullMatrix(tf.ones([2, 3]), is_non_singular=True)),
        (ValueError, lambda: linalg.LinearOperatorDiag(1.0)),
        (ValueError, lambda: linalg.LinearOperatorIdentity(-1)),
        (ValueError, lambda: linalg.LinearOperatorPermutation([0, 0])),
        (ValueError, lambda: linalg.LinearOperatorComposition([oblong, oblong])),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize("way", [lambda f: f, tf.function])
def test_conjugate_gradient(way):
    op = CASES["positive"](a := tensors(tf, "complex128"))
    rhs = a(2, 3) * [[1], [0]]
    jacobi = linalg.LinearOperatorDiag(1 / op.diag_part())
    state = way(lambda rhs: linalg.experimental.conjugate_gradient(op, rhs, jacobi, tol=1e-12))(rhs)
    assert state.i == 3
    close(state.x, op.solvevec(rhs).numpy())
