"""Transcendental functions as polynomials. tests/targets/test_vector_math.py bounds their errors.

The coefficients are Taylor's, or are fitted here at Chebyshev points, so there is no table to trust.
"""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from thalweg._engine.targets.language import FLOAT64, Val, Variable


def _is_double(x: Val) -> bool:
    return x.type.bits == 64


def _mantissa_bits(x: Val) -> int:
    return 52 if _is_double(x) else 23


def polynomial(x: Val, coefficients: Sequence[float]) -> Val:
    """The constant comes first."""
    total = x.f.value(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = x.f.math("fmuladd", total, x, coefficient)
    return total


def approximate(function: Callable[[float], float], x: Val, low: float, high: float, degree: int) -> Val:
    """The polynomial that meets the function at the interval's Chebyshev points."""
    middle, radius = (low + high) / 2, (high - low) / 2
    points = radius * np.cos((np.arange(degree + 1) + 0.5) * np.pi / (degree + 1))
    coefficients = np.linalg.solve(np.vander(points, increasing=True), [function(middle + t) for t in points])
    return polynomial(x - middle, coefficients.tolist())


@functools.cache
def _fitted(
    function: Callable[[float], float], weight: Callable[[float], float], high: float, above: int, below: int
) -> tuple[list[float], list[float]]:
    """Polynomials of these degrees whose ratio has the least weighted error from 0 to `high`."""
    points = (1 + np.cos((np.arange(64) + 0.5) * np.pi / 64)) ** 2 / 4
    values, weights = (np.array([g(high * t) for t in points]) for g in (function, weight))
    powers, divisors = np.vander(points, max(above, below) + 1, increasing=True), np.ones(64)
    terms = np.hstack([powers[:, : above + 1], -values[:, None] * powers[:, 1 : below + 1]])
    for _ in range(6):  # multiplied by the denominator, the error is linear. Each round divides by the last one's
        solution = np.linalg.lstsq(terms * (weights / divisors)[:, None], values * weights / divisors, rcond=0)[0]
        top, bottom = solution[: above + 1], np.append(1, solution[above + 1 :])
        divisors = powers[:, : below + 1] @ bottom
    return (top / high ** np.arange(above + 1)).tolist(), (bottom / high ** np.arange(below + 1)).tolist()


def _clamp(x: Val, low: float, high: float) -> Val:
    """NaN passes through."""
    return x.f.smaller(high, x.f.larger(low, x))


def _bias(x: Val) -> int:
    return 1023 if _is_double(x) else 127


def _power_of_two(field: Val) -> Val:
    """The number whose exponent field is the low bits of this integer."""
    return (field << _mantissa_bits(field)).bits_as("f")


# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2 = 2 * sum(Fraction(1, k * 3**k) for k in range(1, 61, 2))
_LN2_HIGH = round(_LN2 * 2**15) / 2**15
_LN2_LOW = float(_LN2 - Fraction(_LN2_HIGH))


def _nearest_power(x: Val, offset: int) -> tuple[Val, Val]:
    """The n nearest to x / ln 2, and an integer whose low bits are n + offset."""
    rounder = 1.5 * 2 ** _mantissa_bits(x) + offset  # adding it leaves the nearest integer in the low bits
    shifted = x.f.math("fmuladd", x, 1 / math.log(2), rounder)
    return shifted - rounder, shifted.bits_as("u")


def _less_logs_of_two(x: Val, n: Val) -> Val:
    return x.f.math("fmuladd", n, -_LN2_LOW, x.f.math("fmuladd", n, -_LN2_HIGH, x))


def _small_expm1(r: Val) -> Val:
    """For an argument within ln 2 / 2 of 0."""
    tail = polynomial(r, [1 / math.factorial(k) for k in range(2, 14 if _is_double(r) else 8)])
    return r.f.math("fmuladd", r * r, tail, r)


def _exp_parts(x: Val, halvings: int = 0) -> tuple[Val, Val]:
    """(q, scale) such that exp(x) = (1 + q) * scale * 2**halvings."""
    n, field = _nearest_power(x, _bias(x) - halvings)
    return _small_expm1(_less_logs_of_two(x, n)), _power_of_two(field)


def _overflow_point(x: Val) -> float:
    return 710.0 if _is_double(x) else 89.0


def exp(x: Val) -> Val:
    x = _clamp(x, -1.2 * _overflow_point(x), _overflow_point(x))
    n, fields = _nearest_power(x, 2 * _bias(x))
    half = fields >> 1  # scaling in two steps lets the result overflow or underflow by itself
    scale = _power_of_two(half)
    return x.f.math("fmuladd", _small_expm1(_less_logs_of_two(x, n)), scale, scale) * _power_of_two(fields - half)


def _expm1_within_range(x: Val) -> Val:
    q, half_scale = _exp_parts(x, 1)
    return x.f.math("fmuladd", q, half_scale, half_scale - 0.5) * 2.0


def expm1(x: Val) -> Val:
    return x.f.select(abs(x) < 2.0**-60, x, _expm1_within_range(_clamp(x, -40, _overflow_point(x))))


def tanh(x: Val) -> Val:
    q, scale = _exp_parts(x.f.smaller(20, abs(x)) * 2.0)
    grown = x.f.math("fmuladd", q, scale, scale - 1.0)
    return x.f.math("copysign", grown / (grown + 2.0), x)


def log(x: Val) -> Val:
    f, shift, scaled = x.f, _mantissa_bits(x), None
    # The exponent is read from the bits, which must be a normal number's.
    if f.keeps_subnormal_doubles and _is_double(x):
        x = f.select(scaled := x < 2.0**-1022, x * 2.0**shift, x)
    n = (x.bits_as("i") - f.value(math.sqrt(0.5), x.type).bits_as("i")) >> shift
    d = (x.bits_as("i") - (n << shift)).bits_as("f") - 1.0  # x = (1 + d) * 2**n, with 1 + d within sqrt(2) of 1
    s = d / (d + 2.0)  # log(1 + d) = 2 atanh(s) = d - s * (d - tail)
    tail = s * s * polynomial(s * s, [2 / k for k in range(3, 23 if _is_double(x) else 11, 2)])
    exponent = (n if scaled is None else f.select(scaled, n - shift, n)).to(x.type)
    small = f.math("fmuladd", exponent, _LN2_LOW, f.math("fmuladd", s, tail - d, d))
    result = f.select(x < math.inf, f.math("fmuladd", exponent, _LN2_HIGH, small), x)
    return f.select(x.equals(0), -math.inf, f.select(x < 0, math.nan, result))


def log1p(x: Val) -> Val:
    rounded = x + 1.0
    lost = x.f.select((rounded > 0) & (x < 2.0**60), (x - (rounded - 1.0)) / rounded, 0)
    return x.f.select(rounded.equals(1), x, log(rounded) + lost)


def _half_exp(magnitude: Val) -> Val:
    """exp(magnitude) / 2, which overflows later than `exp`."""
    q, scale = _exp_parts(magnitude.f.smaller(_overflow_point(magnitude) + 0.6, magnitude), 3)
    return magnitude.f.math("fmuladd", q, scale, scale) * 4.0


def cosh(x: Val) -> Val:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def sinh(x: Val) -> Val:
    half = _half_exp(abs(x))
    tail = polynomial(x * x, [1 / math.factorial(k) for k in range(3, 21 if _is_double(x) else 13, 2)])
    return x.f.select(abs(x) < 1, x.f.math("fmuladd", x * x * x, tail, x), x.f.math("copysign", half - 0.25 / half, x))


def _log1p_or_log_of_twice(excess: Val, x: Val) -> Val:
    """log1p(excess), where the excess tends to 2x, but overflows sooner."""
    huge = x > 2.0**60
    return log1p(x.f.select(huge, x, excess)) + huge.to(x.type) * math.log(2)


def asinh(x: Val) -> Val:
    a = abs(x)
    return x.f.math("copysign", _log1p_or_log_of_twice(a + a * a / (1.0 + x.f.math("sqrt", a * a + 1.0)), a), x)


def acosh(x: Val) -> Val:
    excess = (x - 1.0) + x.f.math("sqrt", (x - 1.0) * (x + 1.0))
    return x.f.select(x < 1, math.nan, _log1p_or_log_of_twice(excess, x))


def atanh(x: Val) -> Val:
    a = abs(x)
    return x.f.math("copysign", log1p(a * 2.0 / (1.0 - a)) * 0.5, x)


# The functions below are for float32 only.


def power(x: Val, y: Val) -> Val:
    f, (x, y) = x.f, x.f.matched(x, y)
    magnitude = exp(log(abs(x).to(FLOAT64)) * y.to(FLOAT64)).to(x.type)
    whole = f.math("floor", y).equals(y)
    odd = whole & f.math("floor", y * 0.5).differs(y * 0.5)
    result = f.select(odd, f.math("copysign", magnitude, x), magnitude)
    result = f.select((x < 0) & (x > -math.inf) & ~whole, math.nan, result)
    return f.select(y.equals(0) | x.equals(1) | (x.equals(-1) & abs(y).equals(math.inf)), 1, result)


_ERF_IS_ONE, _ERFC_IS_ZERO = 4.2, 9.39  # at the second, the exponential's scale is the one whose field is 0


def _scaled_erfc(x: float) -> float:
    return math.exp(x * x) * math.erfc(x)


def _erfc_weight(x: float) -> float:
    return 1 / _scaled_erfc(x)


def erfc(x: Val) -> Val:
    f, a = x.f, x.f.smaller(_ERFC_IS_ZERO, abs(x))
    above, below = (polynomial(a, terms) for terms in _fitted(_scaled_erfc, _erfc_weight, _ERFC_IS_ZERO, 4, 5))
    # The exponential would magnify the rounding error of a square, so that is taken in two parts. The first is exact.
    high, (n, field) = (a.bits_as("i") & -(2**12)).bits_as("f"), _nearest_power(-a * a, _bias(x))
    q = _small_expm1(f.math("fmuladd", high - a, high + a, _less_logs_of_two(-high * high, n)))
    tail = f.math("fmuladd", q, above / below, above / below) * _power_of_two(field)
    return f.select(x < 0, 2.0 - tail, tail)


def _erf_exponent(x: float) -> float:
    return (math.log(math.erfc(x)) if x > 0.1 else math.log1p(-math.erf(x))) / x


def _erf_weight(x: float) -> float:
    return x * math.erfc(x) / math.erf(x)


def erf(x: Val) -> Val:
    """1 - exp(x * g(x)) for a smooth g. Its errors matter less and less as x grows."""
    f, a = x.f, x.f.smaller(_ERF_IS_ONE, abs(x))
    g = polynomial(a, _fitted(_erf_exponent, _erf_weight, _ERF_IS_ONE, 8, 0)[0])
    q, scale = _exp_parts(a * g)
    return f.math("copysign", f.math("fmuladd", q, scale, scale - 1.0), x)


@functools.cache
def _inverse_pi_pieces() -> list[float]:
    """1/pi as a sum of numbers of 29 bits, each of which multiplies any float32 exactly in float64."""

    def arctan_of_inverse(n: int) -> Fraction:
        return sum((Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(50)), Fraction())

    bits = int(2**203 / (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)))
    return [math.ldexp(bits >> shift & 2**29 - 1, shift - 203) for shift in range(174, -1, -29)]


def to_half_turns(x: Val, phase: float = 0) -> Val:
    """x / pi + phase, in float64. Whole turns are dropped exactly, so it is right for arguments of any size."""
    f, (first, *rest), is_huge = x.f, _inverse_pi_pieces(), abs(x) > 2.0**28

    def within_a_turn(part: Val) -> Val:
        return f.math("fmuladd", f.math("rint", part * 0.5), -2.0, part)

    leading = within_a_turn(x.to(FLOAT64) * first) + phase
    half_turns, kept = Variable(f.math("fmuladd", x.to(FLOAT64), math.fsum(rest), leading)), Variable(x)
    with f.when(is_huge.any()):
        wide = kept.get().to(FLOAT64)  # work on `x` itself would move out of the branch
        half_turns.set(
            f.select(is_huge, sum((within_a_turn(wide * piece) for piece in rest), leading), half_turns.get())
        )
    return half_turns.get()


def sine_of_half_turns(half_turns: Val) -> Val:
    """sin(half_turns * pi), for float64, to within 1e-9 of itself. A huge argument must have float32's precision."""
    rounder = 1.5 * 2**52
    shifted = half_turns + rounder
    r = half_turns - (shifted - rounder)
    sine = r * polynomial(r * r, [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7)])
    return (sine.bits_as("u") ^ (shifted.bits_as("u") << 63)).bits_as("f")  # an odd number of them flips the sign


def sin(x: Val) -> Val:
    return x.f.select(x.equals(0), x, sine_of_half_turns(to_half_turns(x)).to(x.type))


def cos(x: Val) -> Val:
    return sine_of_half_turns(to_half_turns(x, 0.5)).to(x.type)


def tan(x: Val) -> Val:
    half_turns = to_half_turns(x)
    sine, cosine = (sine_of_half_turns(angle).to(x.type) for angle in (half_turns, half_turns + 0.5))
    return x.f.select(x.equals(0), x, sine / cosine)


def atan2(y: Val, x: Val) -> Val:
    f, (y, x) = y.f, y.f.matched(y, x)
    steep = abs(y) > abs(x)
    ratio = f.select(steep, abs(x), abs(y)) / f.select(steep, abs(y), abs(x))
    ratio = f.select(abs(x).equals(abs(y)), x.differs(0).to(x.type), ratio)  # for two zeros, or two infinities
    tail = approximate(lambda s: (math.atan(math.sqrt(s)) / math.sqrt(s) - 1) / s, ratio * ratio, 0, 1, 8)
    angle = f.math("fmuladd", ratio * ratio * ratio, tail, ratio)
    angle = f.select(steep, math.pi / 2 - angle, angle)
    return f.math("copysign", f.select(x.bits_as("i") < 0, math.pi - angle, angle), y)


def atan(x: Val) -> Val:
    return atan2(x, x.f.value(1, x.type))


def _other_side(x: Val) -> Val:
    return x.f.math("sqrt", (1.0 - x) * (1.0 + x))


def asin(x: Val) -> Val:
    return atan2(x, _other_side(x))


def acos(x: Val) -> Val:
    return atan2(_other_side(x), x)
