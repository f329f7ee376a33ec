"""How ops reach LAPACK.

NumPy's `linalg` functions work in double precision only, and one bad matrix fails their whole stack. The generalised
ufuncs beneath them have neither fault: they give NaN for the matrices that fail, and set the "invalid" flag.
"""

import contextvars
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import QUIET, Typed
from thalweg._engine.routines.routine import threads
from thalweg._engine.routines.sharing import in_pieces

stacked: Any = _umath_linalg
LOOP_FROM = 4096  # multiply-adds for each matrix, from which a Python loop over LAPACK calls costs little
_WORTH_A_THREAD = 2**15  # elements
_MOST_SIDE = 64  # past this, BLAS starts threads of its own

_STRICT = contextvars.Context()
_STRICT.run(np.seterr, all="ignore", invalid="raise")


def on_host(function: Callable[..., Any], operands: Sequence[Value], *shapes: Shape) -> Any:
    """Calls a function that gives an array, or a tuple of them, of these shapes and of the first operand's dtype."""
    results = on_host_as(function, operands, [(operands[0].dtype, shape) for shape in shapes])
    return results[0] if len(shapes) == 1 else results


def on_host_as(function: Callable[..., Any], operands: Sequence[Value], types: Sequence[Typed]) -> list[Value]:
    """Like `on_host`, for results of any dtypes. The function never sees half precision, and raises no warnings."""

    dtypes, has_halves = [dtype for dtype, _ in types], any(x.dtype.itemsize == 2 for x in operands)

    def converted(*arrays: Array) -> list[Array]:
        returned = function(*map(p.widened, arrays) if has_halves else arrays)
        return list(map(np.asarray, returned, dtypes)) if len(dtypes) > 1 else [np.asarray(returned, dtypes[0])]

    return p.host_call(lambda *arrays: QUIET.copy().run(converted, *arrays), operands, types)


def shared_out(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the threads a part each of a large batch of small matrices. Operands are scalars, or have that batch."""

    def call(x: Array, *others: Array) -> Any:
        if x.size < 2 * _WORTH_A_THREAD or max(x.shape[-2:]) > _MOST_SIDE:
            return function(x, *others)
        batch = x.shape[:-2]
        stacks = [y.reshape(math.prod(batch), *y.shape[-2:]) if y.ndim else y for y in (x, *others)]
        found = in_pieces(function, stacks, min(x.size // _WORTH_A_THREAD, threads()))

        def batched(y: Array) -> Array:
            return y.reshape(batch + y.shape[1:])

        return tuple(map(batched, found)) if isinstance(found, tuple) else batched(found)

    return call


def or_fail(cause: str, ufunc: Callable[..., Any], *arrays: Array) -> Any:
    """Calls one of the `stacked` ufuncs, and raises BadOperand if it fails on any matrix."""
    try:
        return _STRICT.copy().run(ufunc, *arrays)
    except FloatingPointError:
        raise BadOperand(cause) from None


def where_finite(function: Callable[[Array], Sequence[Array]], x: Array) -> Sequence[Array]:
    """The results for the finite matrices, and NaN for the others, on which LAPACK's iterations may never end."""
    if (finite := np.isfinite(x)).all():
        return function(x)
    chosen = finite.all((-2, -1))
    results = []
    for found in function(x[chosen]):
        results.append(np.full(chosen.shape + found.shape[1:], np.nan, found.dtype))
        results[-1][chosen] = found
    return results


def adjoint_of(x: Array) -> Array:
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def identities(batch: Shape, order: int, dtype: Any) -> Array:
    return np.broadcast_to(np.eye(order, dtype=dtype), (*batch, order, order))
