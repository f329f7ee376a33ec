"""Elementwise functions. Most are one row of a table: how operands are promoted, what is computed, and a docstring."""

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor

from ._axes import broadcast
from ._promotion import asarray, comparable, divisible, inexact, promoted, refuse, widened

Kernel = Callable[..., Tensor]
_SIGNED = dtypes.INEXACT | {tf.int8, tf.int16, tf.int32, tf.int64}


class Unary(Protocol):
    def __call__(self, x: Any) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x1: Any, x2: Any) -> Tensor: ...


def _unary(promote: Callable[..., list[Tensor]], kernel: Kernel, doc: str) -> Unary:
    def function(x: Any) -> Tensor:
        return kernel(*promote(x))

    function.__doc__ = doc
    return function


def _binary(promote: Callable[..., list[Tensor]], kernel: Kernel, doc: str) -> Binary:
    def function(x1: Any, x2: Any) -> Tensor:
        return kernel(*promote(x1, x2))

    function.__doc__ = doc
    return function


def _truths(*values: Any) -> list[Tensor]:
    return [asarray(value, tf.bool) for value in values]


def _wide(kernel: Kernel, unless: Any = dtypes.NUMBERS) -> Kernel:
    return functools.partial(widened, kernel, unless=unless)


def _numbers(promote: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
    """The same promotion, except that booleans become int8."""
    return lambda *values: [tf.cast(x, tf.int8) if x.dtype.is_bool else x for x in promote(*values)]


def _by_parts(test: Kernel, join: Kernel) -> Kernel:
    """A test of floats, extended to complex numbers."""
    return lambda x: join(test(tf.math.real(x)), test(tf.math.imag(x))) if x.dtype.is_complex else test(x)


def _magnitude(x: Tensor) -> Tensor:
    return x if x.dtype.is_bool or x.dtype.is_unsigned else tf.abs(x)


def _cube_root(x: Tensor) -> Tensor:
    root = tf.sign(x) * tf.abs(x) ** (1 / 3)
    step = (x / root / root - root) / 3  # of Newton's method, because 1 / 3 is rounded
    return root + tf.stop_gradient(tf.where(tf.math.is_finite(step), step, tf.zeros_like(step)))


def _hypotenuse(x: Tensor, y: Tensor) -> Tensor:
    top = tf.stop_gradient(tf.maximum(tf.abs(x), tf.abs(y)))
    scale = tf.where(tf.math.is_finite(top) & (top > 0), top, tf.ones_like(top))  # so that no square overflows
    length = scale * tf.sqrt(tf.square(x / scale) + tf.square(y / scale))
    return tf.where(tf.math.is_inf(x) | tf.math.is_inf(y), asarray(math.inf, x.dtype), length)


def _log_of_sum(x: Tensor, y: Tensor, log_base: float = 1.0) -> Tensor:
    first = x >= y  # selecting, unlike max and abs, gives the right gradient at a tie
    high, low = tf.where(first, x, y), tf.where(first, y, x)
    gap = tf.where(tf.math.is_inf(high) & tf.equal(x, y), asarray(0, x.dtype), low - high)
    return high + tf.math.log1p(tf.exp(gap * log_base)) / log_base


def _sinc(x: Tensor) -> Tensor:
    zero, angle = tf.equal(x, 0), x * math.pi
    safe = tf.where(zero, tf.ones_like(x), angle)
    return tf.where(zero, 1 - tf.square(angle) / 6, tf.sin(safe) / safe)  # the series gives the derivatives at 0


def _step(x: Tensor, at_zero: Tensor) -> Tensor:
    elsewhere = tf.where(tf.math.is_nan(x), tf.stop_gradient(x), tf.cast(x > 0, x.dtype))
    return tf.where(tf.equal(x, 0), at_zero, elsewhere)


def _sign_bit(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        raise TypeError("A complex number has no sign bit.")
    return tf.bitcast(x, tf.as_dtype(f"int{8 * x.dtype.size}")) < 0


def _common_divisor(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise ValueError(f"gcd and lcm need integers, not {x.dtype.name}.")

    def turn(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:  # of Euclid's algorithm; finished pairs stay as they are
        rest = a % tf.where(tf.equal(b, 0), tf.ones_like(b), b)
        return tf.ensure_shape(tf.where(tf.equal(b, 0), a, b), a.shape), tf.ensure_shape(rest, b.shape)

    return _magnitude(tf.while_loop(lambda a, b: tf.reduce_any(tf.not_equal(b, 0)), turn, tuple(broadcast([x, y])))[0])


def _common_multiple(x: Tensor, y: Tensor) -> Tensor:
    return _magnitude(x // tf.maximum(_common_divisor(x, y), 1) * y)


def _reciprocal(x: Tensor) -> Tensor:
    return tf.math.reciprocal(x) if x.dtype in dtypes.INEXACT else tf.cast(1 / tf.cast(x, tf.float32), x.dtype)


sin = _unary(inexact, tf.sin, "The sine of angles in radians.")
cos = _unary(inexact, tf.cos, "The cosine of angles in radians.")
tan = _unary(inexact, tf.tan, "The tangent of angles in radians.")
sinh = _unary(inexact, tf.sinh, "The hyperbolic sine.")
cosh = _unary(inexact, tf.cosh, "The hyperbolic cosine.")
tanh = _unary(inexact, tf.tanh, "The hyperbolic tangent.")
arcsin = _unary(inexact, tf.asin, "The angle whose sine is `x`.")
arccos = _unary(inexact, tf.acos, "The angle whose cosine is `x`.")
arctan = _unary(inexact, tf.atan, "The angle whose tangent is `x`.")
arcsinh = _unary(inexact, tf.asinh, "The number whose `sinh` is `x`.")
arccosh = _unary(inexact, tf.acosh, "The number whose `cosh` is `x`.")
arctanh = _unary(inexact, tf.atanh, "The number whose `tanh` is `x`.")
arctan2 = _binary(inexact, tf.atan2, "The angle of the point `(x2, x1)`, between -pi and pi.")
hypot = _binary(inexact, _hypotenuse, "`sqrt(x1 ** 2 + x2 ** 2)`, without overflow in the squares.")
sinc = _unary(inexact, _sinc, "`sin(pi * x) / (pi * x)`, which is 1 at 0.")
deg2rad = _unary(inexact, lambda x: x * (math.pi / 180), "Degrees as radians.")
rad2deg = _unary(inexact, lambda x: x * (180 / math.pi), "Radians as degrees.")

exp = _unary(inexact, tf.exp, "`e ** x`.")
exp2 = _unary(inexact, lambda x: 2**x, "`2 ** x`.")
expm1 = _unary(inexact, tf.math.expm1, "`exp(x) - 1`, accurate near 0.")
log = _unary(inexact, tf.math.log, "The logarithm to base e.")
log2 = _unary(inexact, lambda x: tf.math.log(x) / math.log(2), "The logarithm to base 2.")
log10 = _unary(inexact, lambda x: tf.math.log(x) / math.log(10), "The logarithm to base 10.")
log1p = _unary(inexact, tf.math.log1p, "`log(1 + x)`, accurate near 0.")
logaddexp = _binary(inexact, _log_of_sum, "`log(exp(x1) + exp(x2))`, without overflow.")
logaddexp2 = _binary(inexact, lambda x, y: _log_of_sum(x, y, math.log(2)), "`log2(2**x1 + 2**x2)`, without overflow.")
sqrt = _unary(inexact, tf.sqrt, "The square root.")
cbrt = _unary(inexact, _cube_root, "The real cube root, which has the sign of `x`.")
square = _unary(_numbers(promoted), tf.square, "`x * x`.")
power = _binary(_numbers(promoted), _wide(tf.pow, _SIGNED), "`x1 ** x2`.")
float_power = _binary(inexact, tf.pow, "`x1 ** x2`, with integers taken as float64.")

add = _binary(promoted, _wide(tf.add), "`x1 + x2`; for booleans, whether either is true.")
subtract = _binary(promoted, tf.subtract, "`x1 - x2`.")
multiply = _binary(promoted, _wide(tf.multiply), "`x1 * x2`; for booleans, whether both are true.")
true_divide = _binary(divisible, tf.truediv, "`x1 / x2`. Integers give floats.")
floor_divide = _binary(_numbers(promoted), tf.math.floordiv, "`x1 / x2`, rounded down.")
mod = _binary(_numbers(promoted), tf.math.floormod, "What `floor_divide` leaves over, which has the sign of `x2`.")
reciprocal = _unary(_numbers(promoted), _reciprocal, "`1 / x`, which for integers is rounded towards zero.")
positive = _unary(promoted, tf.identity, "`+x`: the same values.")
negative = _unary(promoted, lambda x: 0 - x if x.dtype.is_unsigned else -x, "`-x`.")
absolute = _unary(promoted, _magnitude, "The distance from zero.")
fabs = _unary(inexact, tf.abs, "The distance from zero, as a float.")
conjugate = _unary(_numbers(promoted), tf.math.conj, "The numbers with their imaginary parts negated.")
maximum = _binary(promoted, _wide(tf.maximum), "The larger of each pair, or NaN if either is.")
minimum = _binary(promoted, _wide(tf.minimum), "The smaller of each pair, or NaN if either is.")
gcd = _binary(promoted, _common_divisor, "The largest integer that divides both.")
lcm = _binary(promoted, _common_multiple, "The smallest positive integer that both divide, or 0 if either is 0.")
heaviside = _binary(inexact, _step, "0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero.")
nextafter = _binary(inexact, tf.math.nextafter, "The float next to `x1`, on the side of `x2`.")
floor = _unary(inexact, tf.floor, "Rounds down, to floats.")
ceil = _unary(inexact, tf.math.ceil, "Rounds up, to floats.")
fix = _unary(inexact, lambda x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x)), "Rounds towards zero, to floats.")

equal = _binary(comparable, tf.equal, "`x1 == x2`.")
not_equal = _binary(comparable, tf.not_equal, "`x1 != x2`.")
less = _binary(_numbers(comparable), tf.less, "`x1 < x2`.")
less_equal = _binary(_numbers(comparable), tf.less_equal, "`x1 <= x2`.")
greater = _binary(_numbers(comparable), tf.greater, "`x1 > x2`.")
greater_equal = _binary(_numbers(comparable), tf.greater_equal, "`x1 >= x2`.")
logical_and = _binary(_truths, tf.logical_and, "True where neither is zero.")
logical_or = _binary(_truths, tf.logical_or, "True unless both are zero.")
logical_xor = _binary(_truths, tf.not_equal, "True where just one is zero.")
logical_not = _unary(_truths, tf.logical_not, "True where it is zero.")
bitwise_and = _binary(promoted, lambda x, y: x & y, "The bits that are set in both.")
bitwise_or = _binary(promoted, lambda x, y: x | y, "The bits that are set in either.")
bitwise_xor = _binary(promoted, lambda x, y: x ^ y, "The bits that are set in just one.")
bitwise_not = _unary(promoted, lambda x: ~x, "Every bit flipped.")

isnan = _unary(inexact, _by_parts(tf.math.is_nan, tf.logical_or), "True where some part is NaN.")
isinf = _unary(inexact, _by_parts(tf.math.is_inf, tf.logical_or), "True where some part is infinite.")
isfinite = _unary(inexact, _by_parts(tf.math.is_finite, tf.logical_and), "True where no part is infinite or NaN.")
isposinf = _unary(inexact, lambda x: tf.math.is_inf(x) & (x > 0), "True where it is `inf`.")
isneginf = _unary(inexact, lambda x: tf.math.is_inf(x) & (x < 0), "True where it is `-inf`.")
iscomplex = _unary(inexact, lambda x: tf.not_equal(imag(x), 0), "True where the imaginary part is not zero.")
isreal = _unary(inexact, lambda x: tf.equal(imag(x), 0), "True where the imaginary part is zero.")
signbit = _unary(inexact, _sign_bit, "True for negative numbers, including -0.0.")

for _name, _function in list(globals().items()):
    if getattr(_function, "__qualname__", "").endswith(".<locals>.function"):
        _function.__name__ = _function.__qualname__ = _name


def divmod(x1: Any, x2: Any) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `mod`, as a pair."""
    return floor_divide(x1, x2), mod(x1, x2)


def sign(x: Any, out: None = None, where: None = None, **kwargs: Any) -> Tensor:
    """`x / abs(x)`, and 0 at zero."""
    refuse(out=out, where=where, **kwargs)
    x = asarray(x)
    if x.dtype.is_complex:  # spelt out, because tf.sign has a gradient of zero
        return tf.math.divide_no_nan(x, tf.cast(tf.abs(x), x.dtype))
    return tf.minimum(x, 1) if x.dtype.is_unsigned else tf.sign(x)


def real(val: Any) -> Tensor:
    """The real parts."""
    x = asarray(val)
    return tf.math.real(x) if x.dtype.is_complex else x


def imag(val: Any) -> Tensor:
    """The imaginary parts, which are zeros for a real dtype."""
    x = asarray(val)
    return tf.math.imag(x) if x.dtype.is_complex else tf.zeros_like(x)


def angle(z: Any, deg: bool = False) -> Tensor:
    """The direction of each number in the complex plane: in radians, or with `deg` in degrees."""
    (z,) = inexact(z)
    radians = tf.math.angle(z) if z.dtype.is_complex else tf.stop_gradient(tf.atan2(tf.zeros_like(z), z))
    return rad2deg(radians) if deg else radians


def around(a: Any, decimals: Any = 0) -> Tensor:
    """Rounds to a number of decimal places, which may be negative. Ties go to the even neighbour."""
    x = asarray(a)
    if x.dtype.is_complex:
        return tf.complex(around(real(x), decimals), around(imag(x), decimals))
    if isinstance(decimals, int) and (decimals == 0 or (decimals > 0 and not x.dtype.is_floating)):
        return tf.round(x) if x.dtype.is_floating else x
    # Only whole powers of ten are exact, so one of the two factors is always 1.
    wide, places = asarray(x, tf.float64 if x.dtype is not tf.float32 else None), asarray(decimals, tf.float64)
    up, down = (tf.cast(tf.round(10 ** tf.maximum(n, 0)), wide.dtype) for n in (places, -places))
    return tf.cast(tf.round(wide * up / down) * down / up, x.dtype)


def clip(a: Any, a_min: Any, a_max: Any) -> Tensor:
    """Raises what is below `a_min` and then lowers what is above `a_max`. One of them may be None."""
    if a_min is None and a_max is None:
        raise ValueError("clip needs a_min, a_max or both.")
    x = a if a_min is None else maximum(a, a_min)
    return x if a_max is None else minimum(x, a_max)


def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Tensor:
    """True where `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    a, b = inexact(a, b)
    near = less_equal(tf.abs(a - b), add(atol, multiply(rtol, tf.abs(b))))
    close = (near & isfinite(b)) | tf.equal(a, b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex, whatever the values."""
    return asarray(x).dtype.is_complex


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex, whatever the values."""
    return not iscomplexobj(x)
