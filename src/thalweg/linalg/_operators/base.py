"""The base class of linear operators, which derives everything from a shape and a product."""

from __future__ import annotations

import abc
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import thalweg as tf
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import Dimension, TensorShape
from thalweg._engine.core import dispatch
from thalweg._engine.core.module import Module
from thalweg._engine.core.tensor import Tensor
from thalweg.linalg._stacks import broadcast_batches, with_batch

Hint = bool | None


class Hints(NamedTuple):
    """What an operator is promised to be, or not to be. None promises nothing."""

    is_non_singular: Hint = None
    is_self_adjoint: Hint = None
    is_positive_definite: Hint = None
    is_square: Hint = None

    def knowing(self, **facts: Hint) -> Hints:
        """Adds what follows from an operator's structure. Raises ValueError if a hint says otherwise."""
        facts = {name: fact for name, fact in facts.items() if fact is not None}
        for name, fact in facts.items():
            if getattr(self, name) not in (None, fact):
                raise ValueError(f"{name} can't be {not fact}: the operator's structure or other hints make it {fact}.")
        return self._replace(**facts)


def _derived(name: str) -> Any:
    """An operator class that is built on this module."""
    return getattr(importlib.import_module("thalweg.linalg"), f"LinearOperator{name}")


def require(condition: Tensor, message: str) -> Any:
    """An op that fails unless all of the condition holds."""
    return tf.Assert(tf.reduce_all(condition), [message])


class LinearOperator(Module, metaclass=abc.ABCMeta):
    """A batch of matrices, of shape `[..., range_dimension, domain_dimension]`.

    A subclass defines `_shape` and `_matmul`, and `_shape_tensor` if its shape isn't static. Any other method whose
    name is a public one's with an underscore before it can be overridden; by default it works on the dense matrix.

    The `is_*` hints are promises that choose algorithms. Only the `assert_*` methods check them. "Positive definite"
    means that x* A x has a positive real part, so it doesn't imply "self-adjoint".
    """

    __array_ufunc__ = None
    _TF_MODULE_IGNORED_PROPERTIES = frozenset({"_parameters"})

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(is_non_singular=is_positive_definite or None)
        self._hints = hints.knowing(is_square=hints.is_non_singular or is_self_adjoint or None)
        self._dtype, self._name = as_dtype(dtype), name or type(self).__name__
        self._graph_parents, self._parameters = tuple(graph_parents or ()), parameters and dict(parameters)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def parameters(self) -> dict[str, Any]:
        """Arguments from which the constructor makes such an operator."""
        return dict(self._parameters or {})

    @property
    def graph_parents(self) -> list[Any]:
        return list(self._graph_parents)

    @property
    def is_non_singular(self) -> Hint:
        return self._hints.is_non_singular

    @property
    def is_self_adjoint(self) -> Hint:
        return self._hints.is_self_adjoint

    @property
    def is_positive_definite(self) -> Hint:
        return self._hints.is_positive_definite

    @property
    def is_square(self) -> Hint:
        rows, columns = self.shape[-2], self.shape[-1]
        return self._hints.knowing(is_square=None if None in (rows, columns) else rows == columns).is_square

    @abc.abstractmethod
    def _shape(self) -> TensorShape:
        """The static shape."""

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a _shape_tensor method, since its shape isn't static.")

    @property
    def shape(self) -> TensorShape:
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.rank

    @property
    def range_dimension(self) -> Dimension:
        """The number of rows."""
        return Dimension(self.shape[-2])

    @property
    def domain_dimension(self) -> Dimension:
        """The number of columns."""
        return Dimension(self.shape[-1])

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        with tf.name_scope(name):
            return tf.constant(shape.as_list()) if (shape := self.shape).is_fully_defined() else self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor(name)[:-2]

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        return tf.size(self.shape_tensor(name))

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-2]

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-1]

    def _size(self, axis: int) -> Any:
        """The rows (-2) or columns (-1), as an int if that is static."""
        return self.shape_tensor()[axis] if (size := self.shape[axis]) is None else size

    def _operand(self, x: Any, axis: int | None = None, adjoint: bool = False) -> Any:
        """A tensor or operator of this one's dtype, with as many rows as this has along an axis."""
        if not isinstance(x, LinearOperator):
            x = tf.convert_to_tensor(x, dtype_hint=self.dtype)
        if x.dtype is not self.dtype:
            raise TypeError(f"{self.name} has dtype {self.dtype.name}, but its operand has {x.dtype.name}.")
        if axis is None:
            return x
        if x.shape.rank in (0, 1) or not self.shape[axis:][:1].is_compatible_with([x.shape[-1 if adjoint else -2]]):
            raise ValueError(f"{self.name} has shape {self.shape}, which doesn't suit an operand of shape {x.shape}.")
        return x if not adjoint else x.adjoint() if isinstance(x, LinearOperator) else tf.linalg.adjoint(x)

    def _require_square(self, what: str) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"{self.name} isn't square, so it has no {what}.")

    @property
    def _has_cholesky(self) -> bool:
        return bool(self.is_self_adjoint and self.is_positive_definite)

    @abc.abstractmethod
    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        """This operator, or its adjoint, times matrices."""

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        """The product with another operator, if it has a structure that this class knows."""
        return None

    def _after(self, left: LinearOperator) -> LinearOperator | None:
        """Like `_times`, with this operator on the right."""
        return None

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        """This operator, or its adjoint, times matrices or their adjoints. If `x` is an operator, so is the result."""
        with tf.name_scope(name):
            x = self._operand(x, -2 if adjoint else -1, adjoint_arg)
            if not isinstance(x, LinearOperator):
                return self._matmul(x, adjoint=adjoint)
            left = self.adjoint() if adjoint else self
            return left._times(x) or x._after(left) or _derived("Composition")([left, x])

    def _on_vectors(self, method: Callable[..., Any], x: Any, adjoint: bool, name: str) -> Any:
        return method(self._operand(x)[..., None], adjoint, name=name)[..., 0]

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        """Like `matmul`, for vectors."""
        return self._on_vectors(self.matmul, x, adjoint, name)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        if self._has_cholesky:
            return tf.linalg.cholesky_solve(tf.linalg.cholesky(self.to_dense()), rhs)
        matrix, rhs = broadcast_batches(self.to_dense(), rhs)
        return tf.linalg.solve(matrix, rhs, adjoint)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        """Like `matmul`, by this operator's inverse."""
        self._require_square("exact solutions")
        if self.is_non_singular is False:
            raise NotImplementedError(f"{self.name} is singular, so it has no exact solutions.")
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg, name)
        with tf.name_scope(name):
            return self._solve(self._operand(rhs, -1 if adjoint else -2, adjoint_arg), adjoint=adjoint)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        """Like `solve`, for vectors."""
        return self._on_vectors(self.solve, rhs, adjoint, name)

    def _linop_adjoint(self) -> LinearOperator:
        return _derived("Adjoint")(self)

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """The conjugate transpose, as an operator."""
        with tf.name_scope(name):
            return self if self.is_self_adjoint else self._linop_adjoint()

    @property
    def H(self) -> LinearOperator:
        """The adjoint."""
        return self.adjoint()

    def _linop_inverse(self) -> LinearOperator:
        return _derived("Inversion")(self)

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """The inverse, as an operator."""
        if self.is_square is False or self.is_non_singular is False:
            raise ValueError(f"{self.name} has no inverse, since it is singular or isn't square.")
        with tf.name_scope(name):
            return self._linop_inverse()

    def _linop_cholesky(self) -> LinearOperator:
        return _derived("LowerTriangular")(tf.linalg.cholesky(self.to_dense()), is_non_singular=True)

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """The lower triangular operator L for which L L* is this one."""
        if not self._has_cholesky:
            raise ValueError(
                f"A Cholesky factor needs is_self_adjoint and is_positive_definite, which {self.name} lacks."
            )
        with tf.name_scope(name):
            return self._linop_cholesky()

    def _to_dense(self) -> Tensor:
        return self.matmul(tf.eye(self._size(-1), batch_shape=self.batch_shape_tensor(), dtype=self.dtype))

    def to_dense(self, name: str = "to_dense") -> Tensor:
        """The matrices."""
        with tf.name_scope(name):
            return self._to_dense()

    def _determinant(self) -> Tensor:
        return tf.exp(self.log_abs_determinant()) if self._has_cholesky else tf.linalg.det(self.to_dense())

    def determinant(self, name: str = "det") -> Tensor:
        self._require_square("determinant")
        with tf.name_scope(name):
            return self._determinant()

    def _log_abs_determinant(self) -> Tensor:
        return tf.linalg.logdet(self.to_dense()) if self._has_cholesky else tf.linalg.slogdet(self.to_dense())[1]

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        """The logarithm of the determinant's magnitude, in the operator's dtype."""
        self._require_square("determinant")
        with tf.name_scope(name):
            return tf.cast(self._log_abs_determinant(), self.dtype)

    def _diag_part(self) -> Tensor:
        return tf.linalg.diag_part(self.to_dense())

    def diag_part(self, name: str = "diag_part") -> Tensor:
        """The main diagonals."""
        with tf.name_scope(name):
            return self._diag_part()

    def _trace(self) -> Tensor:
        return tf.reduce_sum(self.diag_part(), -1)

    def trace(self, name: str = "trace") -> Tensor:
        with tf.name_scope(name):
            return self._trace()

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        """The sum of this operator's matrices and others."""
        with tf.name_scope(name):
            return self._add_to_tensor(self._operand(x))

    def _eigvals(self) -> Tensor:
        return tf.linalg.eigvalsh(self.to_dense())

    def eigvals(self, name: str = "eigvals") -> Tensor:
        """The eigenvalues of a self-adjoint operator, in no particular order."""
        if not self.is_self_adjoint:
            raise NotImplementedError(f"eigvals needs is_self_adjoint, which {self.name} lacks.")
        with tf.name_scope(name):
            return self._eigvals()

    def _singular_values(self) -> Tensor:
        """In any order."""
        return tf.abs(self.eigvals()) if self.is_self_adjoint else tf.linalg.svd(self.to_dense(), compute_uv=False)

    def _cond(self) -> Tensor:
        values = self._singular_values()
        return tf.reduce_max(values, -1) / tf.reduce_min(values, -1)

    def cond(self, name: str = "cond") -> Tensor:
        """The condition number: the ratio of the largest singular value to the smallest."""
        with tf.name_scope(name):
            return self._cond()

    def _assert_non_singular(self) -> Any:
        real = self.dtype.real_dtype
        rounding = tf.cast(tf.maximum(self._size(-1), 100), real) * float(np.finfo(real.as_numpy_dtype).eps)
        return require(self.cond() * rounding < 1, f"{self.name} is singular, to within rounding.")

    def assert_non_singular(self, name: str = "assert_non_singular") -> Any:
        """An op that fails if any of the matrices is singular."""
        with tf.name_scope(name):
            return self._assert_non_singular()

    def _assert_positive_definite(self) -> Any:
        matrix = self.to_dense()
        pivots = tf.linalg.diag_part(tf.linalg.cholesky(matrix + tf.linalg.adjoint(matrix)))
        return require(tf.math.real(pivots) > 0, f"{self.name} isn't positive definite.")

    def assert_positive_definite(self, name: str = "assert_positive_definite") -> Any:
        """An op that fails unless all the matrices are positive definite."""
        with tf.name_scope(name):
            return self._assert_positive_definite()

    def _assert_self_adjoint(self) -> Any:
        matrix = self.to_dense()
        return require(tf.equal(matrix, tf.linalg.adjoint(matrix)), f"{self.name} isn't self-adjoint.")

    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> Any:
        """An op that fails unless all the matrices are exactly self-adjoint."""
        with tf.name_scope(name):
            return self._assert_self_adjoint()

    def _mapped(self, function: Callable[[Any, int], Any]) -> LinearOperator:
        """An operator made of `function(part, core)` for each tensor in this one. `core` counts its own axes."""
        return _derived("FullMatrix")(function(self.to_dense(), 2), *self._hints)

    def __getitem__(self, slices: Any) -> LinearOperator:
        """Indexes the batch axes."""
        slices, batch = slices if isinstance(slices, tuple) else (slices,), self.batch_shape_tensor()
        if not any(item is Ellipsis for item in slices):
            slices = (*slices, ...)
        return self._mapped(lambda x, core: with_batch(x, batch, core)[(*slices, *[slice(None)] * core)])

    __iter__ = None  # or Python would iterate by indexing

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other)

    def __rmatmul__(self, other: Any) -> Any:
        return tf.linalg.adjoint(self.matmul(other, adjoint=True, adjoint_arg=True))


def _matmul(a: Any, b: Any, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool, *_: Any) -> Any:
    if (transpose_a or transpose_b) and (a if isinstance(a, LinearOperator) else b).dtype.is_complex:
        raise ValueError("With a complex LinearOperator, matmul takes adjoint_a and adjoint_b but not transposes.")
    flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    if isinstance(a, LinearOperator):
        return a.matmul(b, flip_a, flip_b)
    return tf.linalg.adjoint(b.matmul(a, not flip_b, not flip_a))


def _cholesky_solve(chol: LinearOperator, rhs: Any, name: str | None) -> Any:
    return chol.solve(chol.solve(rhs), adjoint=True)


def _diag_part(x: LinearOperator, name: str | None, k: Any, *options: Any) -> Tensor:
    return x.diag_part() if type(k) is int and k == 0 else tf.linalg.diag_part(x.to_dense(), name, k, *options)


# The functions of `tf.linalg` that take operators, with the parameters that may be one.
_HANDLERS: dict[str, tuple[Any, ...]] = {
    "adjoint": (lambda x, name: x.adjoint(), "matrix"),
    "cholesky": (lambda x, name: x.cholesky(), "input"),
    "cholesky_solve": (_cholesky_solve, "chol"),
    "det": (lambda x, name: x.determinant(), "input"),
    "diag_part": (_diag_part, "input"),
    "inv": (lambda x, adjoint, name: x.inverse().adjoint() if adjoint else x.inverse(), "input"),
    "logdet": (lambda x, name: x.log_abs_determinant(), "matrix"),
    "matmul": (_matmul, "a", "b"),
    "solve": (lambda x, rhs, adjoint, name: x.solve(rhs, adjoint), "matrix"),
    "trace": (lambda x, name: x.trace(), "x"),
}
for _name, (_handler, *_parameters) in _HANDLERS.items():
    dispatch.handles(f"linalg.{_name}", dispatch.listing(LinearOperator), *_parameters)(_handler)
dispatch.claim_operators(LinearOperator)
