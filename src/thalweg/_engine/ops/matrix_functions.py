"""The square root, logarithm and exponential of a matrix. Where one doesn't exist, it is NaN."""

import warnings
from collections.abc import Callable

import numpy as np
import scipy.linalg

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import COMPLEX, INEXACT
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.lapack import on_host, stacked, where_finite
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import size_of
from thalweg._engine.primitives import Value

_NEAR = 0.25  # within this distance of the identity, eight points of quadrature give a logarithm to double precision
_POINTS = 8
_MOST_ROOTS = 100
_LOSS = 30  # the factor by which a quicker way may multiply rounding errors


def _function_of(x: Value, function: Callable[[Array], Array]) -> Value:
    """The function gets a flat stack of finite matrices that isn't empty."""

    def of_finite(a: Array) -> list[Array]:
        return [function(a.reshape(-1, *a.shape[-2:])).reshape(a.shape) if a.size else a.copy()]

    batch, order = m.square_shape(x)
    return on_host(lambda a: where_finite(of_finite, a)[0], [x], (*batch, order, order))


def _largest(x: Array) -> Array:
    return np.abs(x).max((1, 2), keepdims=True)


def _square_root(x: Array) -> Array:
    with warnings.catch_warnings(action="ignore", category=scipy.linalg.LinAlgWarning):
        root = scipy.linalg.sqrtm(x)
    if root.dtype.kind == x.dtype.kind:
        return np.where(np.isfinite(_largest(root)), root, np.nan)
    # An eigenvalue of zero may be rounded to below zero, and its root is then this far from being real.
    return np.where(_largest(root.imag) <= 4 * np.finfo(x.dtype).eps ** 0.5 * _largest(root), root.real, np.nan)


def _logarithm(x: Array) -> Array:
    """By eigenvectors, wherever they are independent enough to give the result's precision."""
    wide = x.astype(np.complex128)
    values, vectors = stacked.eig(wide)
    inverse = stacked.inv(vectors)
    result = vectors * np.log(values)[:, None] @ inverse
    poor = ~(_largest(inverse)[:, 0, 0] * np.finfo(np.float64).eps < _LOSS * np.finfo(x.dtype).eps)
    if poor.any():
        result[poor] = _logarithm_by_roots(wide[poor])
    result[stacked.slogdet(wide)[0] == 0] = np.nan
    return result


def _logarithm_by_roots(x: Array) -> Array:
    """Takes square roots until near the identity, and then integrates (x - 1) / (1 + t (x - 1)) from 0 to 1."""
    identity, scales = np.eye(x.shape[-1]), np.ones((len(x), 1, 1))
    for _ in range(_MOST_ROOTS):
        distance = np.abs(x - identity).sum(1).max(1)
        if not (far := (distance > _NEAR) & np.isfinite(distance)).any():
            break
        x[far] = _square_root(x[far])
        scales[far] *= 2
    x -= identity
    quadrature = zip(*np.polynomial.legendre.leggauss(_POINTS))
    return scales * sum(weight / 2 * stacked.solve(identity + (point + 1) / 2 * x, x) for point, weight in quadrature)


@raw_op("MatrixSquareRoot(input: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def square_root(input: Value) -> Value:
    return _function_of(input, _square_root)


@raw_op("MatrixLogarithm(input: T) -> output: T", T=COMPLEX, work=no_work, batching="leading axes")
def logarithm(input: Value) -> Value:
    return _function_of(input, _logarithm)


@raw_op("MatrixExponential(input: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def exponential(input: Value) -> Value:
    return _function_of(input, scipy.linalg.expm)


@square_root.gradient
@logarithm.gradient
@exponential.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    """A function of the block matrix [[x, d], [0, x]] has its derivative along d as its upper right block."""

    def size(y: Tensor) -> Tensor:
        magnitudes = raw.ComplexAbs(y, Tout=y.dtype.real_dtype) if y.dtype.is_complex else raw.Abs(y)
        largest = raw.Max(raw.StopGradient(magnitudes), [-2, -1], keep_dims=True)
        return raw.Cast(raw.SelectV2(largest > 0, largest, 1), DstT=y.dtype)

    x, order = op.inputs[0], size_of(op.inputs[0], -1)
    scale = size(x) / size(grad)  # blocks of unlike sizes would lose accuracy
    # The adjoints go outside, because the roots of negative numbers don't commute with conjugation.
    top, bottom = raw.ConcatV2([x, m.adjoint(grad) * scale], -1), raw.ConcatV2([raw.ZerosLike(x), x], -1)
    return m.adjoint(op.bound.op(raw.ConcatV2([top, bottom], -2))[..., :order, order:]) / scale
