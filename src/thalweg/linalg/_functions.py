"""Functions of square matrices. Where a result doesn't exist, it is NaN."""

import math
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m

# For each precision, the degree of a Padé approximant and the 1-norm up to which it is exact (Higham, 2005).
_APPROXIMANTS = {dtypes.float32: (7, 3.92), dtypes.float64: (13, 5.37)}


def sqrtm(input: Any, name: str | None = None) -> Tensor:
    """The principal square root. A real matrix with a negative eigenvalue has none."""
    return raw.MatrixSquareRoot(input, name=name)


matrix_square_root = sqrtm


def logm(input: Any, name: str | None = None) -> Tensor:
    """The principal logarithm of complex matrices."""
    return raw.MatrixLogarithm(input, name=name)


def _pade(x: Tensor, degree: int) -> Tensor:
    terms = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    power, square = m.identity_like(x), x @ x
    even, odd = terms[0] * power, terms[1] * power
    for k in range(2, degree, 2):
        power = square if k == 2 else power @ square
        even, odd = even + terms[k] * power, odd + terms[k + 1] * power
    odd = x @ odd
    return raw.MatrixSolve(even - odd, even + odd)


def expm(input: Any, name: str | None = None) -> Tensor:
    """The matrix exponential, by scaling and squaring."""
    x = convert_to_tensor(input)
    if x.dtype in (dtypes.float16, dtypes.bfloat16):
        return tf.cast(expm(tf.cast(x, dtypes.float32)), x.dtype, name)
    if x.dtype.real_dtype not in _APPROXIMANTS:
        raise ValueError(f"expm needs floating-point or complex numbers, not {x.dtype.name}.")
    degree, reach = _APPROXIMANTS[x.dtype.real_dtype]
    norm = tf.reduce_max(tf.reduce_sum(tf.abs(tf.stop_gradient(x)), -2, keepdims=True), -1, keepdims=True)
    finite = norm < math.inf
    halvings = tf.math.ceil(tf.math.log(tf.maximum(tf.where(finite, norm, 0) / reach, 1)) / math.log(2))
    result = _pade(tf.where(finite, x, 0) * tf.cast(0.5**halvings, x.dtype), degree)

    def square(done: Tensor, y: Tensor) -> list[Tensor]:
        factor = tf.where(done < halvings, y, 0)  # the square of a finished matrix could overflow
        return [done + 1, tf.ensure_shape(tf.where(done < halvings, factor @ factor, y), result.shape)]

    _, result = tf.while_loop(
        lambda done, _: tf.reduce_any(done < halvings), square, [tf.zeros([], norm.dtype), result]
    )
    return tf.ensure_shape(tf.where(finite, result, math.nan), x.shape, name)
