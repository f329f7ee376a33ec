"""Products of vectors, matrices and tensors, and polynomials."""

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor

from ._axes import at_least, rank_of, sizes_of, with_rank
from ._elementwise import add, multiply
from ._promotion import asarray, promoted, refuse, widened
from ._shaping import moveaxis, ravel

_MULTIPLIED = dtypes.INEXACT | dtypes.INDICES  # what every contraction takes as it is


def _contract(product: Callable[..., Tensor], *operands: Any) -> Tensor:
    return widened(product, *promoted(*operands), unless=_MULTIPLIED)


def matmul(x1: Any, x2: Any) -> Tensor:
    """Matrix products over the last two axes. A vector counts as a row on the left, and as a column on the right."""
    x, y = (at_least(operand, 1) for operand in promoted(x1, x2))
    result = _contract(tf.matmul, x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y)
    added = [axis for axis, operand in ((-2, x), (-1, y)) if operand.ndim == 1]
    return tf.squeeze(result, added) if added else result


def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    """Sums products over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    return _contract(lambda x, y: tf.tensordot(x, y, axes), a, b)


def _over_last_axis(a: Any, b: Any, axis_of_b: int) -> Tensor:
    x, y = promoted(a, b)
    if 0 in (rank_of(x), rank_of(y)):
        return multiply(x, y)
    return tensordot(x, y, [[rank_of(x) - 1], [max(rank_of(y) + axis_of_b, 0)]])


def dot(a: Any, b: Any) -> Tensor:
    """Sums products over the last axis of `a` and the last but one, or the only one, of `b`. A scalar multiplies."""
    return _over_last_axis(a, b, -2)


def inner(a: Any, b: Any) -> Tensor:
    """Sums products over the last axis of each. A scalar multiplies."""
    return _over_last_axis(a, b, -1)


def vdot(a: Any, b: Any) -> Tensor:
    """`dot` of the flattened values, with the first conjugated."""
    x, y = map(ravel, promoted(a, b))
    return dot(tf.math.conj(x) if x.dtype.is_complex else x, y)


def outer(a: Any, b: Any) -> Tensor:
    """The matrix of each element of `a` times each element of `b`."""
    x, y = map(ravel, promoted(a, b))
    return multiply(x[:, None], y)


def kron(a: Any, b: Any) -> Tensor:
    """Blocks that are `b` times each element of `a`."""
    x, y = promoted(a, b)
    rank = max(rank_of(x), rank_of(y))
    x, y = with_rank(x, rank), with_rank(y, rank)
    blocks = multiply(x[(slice(None), None) * rank], y[(None, slice(None)) * rank])
    return tf.reshape(blocks, asarray([m * n for m, n in zip(sizes_of(x), sizes_of(y))], tf.int32))


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Tensor:
    """`tf.einsum` of the promoted operands. The options are `dtype`, `optimize`, and `casting` ("safe" or "no")."""
    dtype, casting, optimize = kwargs.pop("dtype", None), kwargs.pop("casting", "safe"), kwargs.pop("optimize", False)
    refuse(casting=None if casting in ("safe", "no") else casting, **kwargs)
    if casting == "no" and len({asarray(x).dtype for x in operands} | {asarray(operands[0], dtype).dtype}) > 1:
        raise TypeError('With casting="no", the operands and the result must have one dtype.')
    strategy = optimize if isinstance(optimize, str) else "greedy"
    operands = operands if dtype is None else tuple(asarray(x, dtype) for x in operands)
    return _contract(lambda *xs: tf.einsum(subscripts, *xs, optimize=strategy), *operands)


def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Tensor:
    """Cross products of vectors of length 3, or of 2 with a zero added. Two of length 2 give only the last part."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = (moveaxis(operand, place, -1) for operand, place in zip(promoted(a, b), (axisa, axisb)))
    lengths = {x.shape[-1], y.shape[-1]}
    if not lengths <= {2, 3}:
        raise ValueError(f"cross needs vectors of a known length, 2 or 3, not {x.shape[-1]} and {y.shape[-1]}.")
    u, v = ([*tf.unstack(operand, axis=-1), tf.zeros_like(operand[..., 0])] for operand in (x, y))

    def minor(i: int, j: int) -> Tensor:
        return u[i] * v[j] - u[j] * v[i]

    return minor(0, 1) if lengths == {2} else tf.stack([minor(1, 2), minor(2, 0), minor(0, 1)], axisc)


def polyval(p: Any, x: Any) -> Tensor:
    """The value at `x` of the polynomial with the coefficients `p`, highest power first."""
    p, x = promoted(p, x)
    p = with_rank(p, 1)

    def step(value: Tensor, coefficient: Tensor) -> Tensor:
        return add(multiply(value, x), coefficient)

    if p.shape[0] is None:
        return tf.foldl(step, p, multiply(tf.zeros_like(x), tf.zeros(tf.shape(p)[1:], p.dtype)))
    value = tf.zeros_like(x)
    for coefficient in tf.unstack(p):
        value = step(value, coefficient)
    return value
