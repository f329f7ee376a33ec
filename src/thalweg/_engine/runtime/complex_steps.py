"""Quicker steps for large complex arrays, which native regions don't take.

NumPy calls the C library once for each complex number, but has vector code for real ones. So complex64 functions are
computed from their parts, in double precision where squares could overflow or cancel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.primitives.elementwise import CAST
from thalweg._engine.primitives.graph import Primitive
from thalweg._engine.primitives.reductions import REDUCE
from thalweg._engine.routines import complex_loops

MANY = 2**16  # elements, from which these steps pay
_BLOCK, _SHORT = 2**13, 16  # elements whose temporaries stay in the cache, and in a row that is too short for NumPy
Parts = tuple[Array, Array]
Formula = Callable[[Array, Array], Parts]


def _doubled(formula: Formula) -> Formula:
    return lambda a, b: formula(a.astype(np.float64), b.astype(np.float64))


def _mirrored(formula: Formula) -> Formula:
    """Makes sin of sinh, and so on: for these odd functions, `f(iz) / i` just swaps the parts."""
    return lambda a, b: formula(b, a)[::-1]


def _sinh(a: Array, b: Array) -> Parts:
    return np.sinh(a) * np.cos(b), np.cosh(a) * np.sin(b)


def _cosh(a: Array, b: Array) -> Parts:
    return np.cosh(a) * np.cos(b), np.sinh(a) * np.sin(b)


def _tanh(a: Array, b: Array) -> Parts:
    sinh, cos = np.sinh(a), np.cos(b)
    divisor = sinh * sinh + cos * cos
    return np.tanh(a) * ((1 + sinh * sinh) / divisor), np.sin(b) * cos / divisor


def _sqrt(a: Array, b: Array) -> Parts:
    larger = np.sqrt((np.sqrt(a * a + b * b) + abs(a)) * 0.5)
    smaller = abs(b) * 0.5 / larger
    return np.maximum(smaller, np.copysign(larger, a)), np.copysign(np.maximum(smaller, np.copysign(larger, -a)), b)


def _atanh(a: Array, b: Array) -> Parts:
    size, square = abs(a), b * b
    real = np.log1p(4 * size / ((1 - size) ** 2 + square)) * 0.25
    return np.copysign(real, a), np.arctan2(2 * b, (1 - a) * (1 + a) - square) * 0.5


def _asin(a: Array, b: Array) -> Parts:
    """Kahan's form, in which nothing cancels and the sign of zero picks the side of a cut. So is `_acos`."""
    (c, d), (e, f) = _sqrt(1 - a, -b), _sqrt(1 + a, b)
    return np.arctan2(a, c * e - d * f), np.arcsinh(c * f - d * e)


def _acos(a: Array, b: Array) -> Parts:
    (c, d), (e, f) = _sqrt(1 - a, -b), _sqrt(1 + a, b)
    return 2 * np.arctan2(c, e), np.arcsinh(d * e - c * f)


def _acosh(a: Array, b: Array) -> Parts:
    real, imag = _acos(a, b)
    return abs(imag), np.copysign(real, b)


_FORMULAS: dict[Primitive, Formula] = {
    p.exp: lambda a, b: ((size := np.exp(a)) * np.cos(b), size * np.sin(b)),
    p.log: _doubled(lambda a, b: (np.log(a * a + b * b) * 0.5, np.arctan2(b, a))),
    p.sqrt: _doubled(_sqrt),
    p.sinh: _sinh,
    p.cosh: _cosh,
    p.tanh: _tanh,
    p.sin: _mirrored(_sinh),
    p.cos: lambda a, b: _cosh(-b, a),
    p.tan: _mirrored(_tanh),
    p.asin: _doubled(_asin),
    p.acos: _doubled(_acos),
    p.atan: _doubled(_mirrored(_atanh)),
    p.asinh: _doubled(_mirrored(_asin)),
    p.acosh: _doubled(_acosh),
    p.atanh: _doubled(_atanh),
}


def _from_parts(primitive: Primitive, x: Array) -> Array:
    flat, result = arrays.dense(x).reshape(-1), arrays.empty((x.size,), x.dtype)
    for start in range(0, x.size, _BLOCK):
        z, out = flat[start : start + _BLOCK], result[start : start + _BLOCK]
        out.real, out.imag = _FORMULAS[primitive](z.real.copy(), z.imag.copy())
        if not all(np.isfinite(each.view(np.float32)).all() for each in (z, out)):  # the C library knows the limits
            special = ~(np.isfinite(z) & np.isfinite(out))
            out[special] = primitive.numpy(z[special])
    return result.reshape(x.shape)


def _into_kept_memory(ufunc: np.ufunc, dtype: Any, *operands: Array) -> Array:
    """Fresh pages would cost more than the arithmetic."""
    return ufunc(*operands, out=arrays.empty(np.broadcast(*operands).shape, dtype))


def quicker(primitive: Primitive, dtype: Any, shapes: list[Any], params: dict[str, Any]) -> Callable[..., Array] | None:
    """A replacement for the NumPy meaning, if there is one, given the result's dtype and the operands' shapes."""
    if primitive in _FORMULAS and dtype == np.complex64:
        return partial(_from_parts, primitive)
    if primitive is CAST:
        return partial(arrays.copy, dtype=dtype)
    if primitive is p.make_complex and shapes[0] == shapes[1]:
        return complex_loops.joined
    if primitive is REDUCE and params["block"] is None and max(shapes[0][1:]) <= _SHORT:
        return partial(complex_loops.folded, combine=params["combine"])
    if primitive in complex_loops.ARITHMETIC:
        x, y = shapes
        if x and y and x != y and x[:-1] == y[:-1] and max(x[-1], y[-1]) <= _SHORT:
            return partial(complex_loops.by_rows, combine=primitive)
    return partial(_into_kept_memory, primitive.numpy, dtype) if isinstance(primitive.numpy, np.ufunc) else None
