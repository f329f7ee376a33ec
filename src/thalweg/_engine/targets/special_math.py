"""Special functions of float32 as branch-free code. tests/targets/test_vector_math.py bounds their errors.

Where terms would cancel, they work in float64. As in `vector_math`, coefficients are derived here, not tabulated.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from thalweg._engine.primitives.special import library
from thalweg._engine.targets.language import FLOAT64, Val
from thalweg._engine.targets.vector_math import approximate, exp, log, polynomial, sine_of_half_turns, to_half_turns


def _scipy(name: str) -> Any:
    return getattr(library(), name)


@functools.cache
def bernoulli() -> list[tuple[int, float]]:
    """The Bernoulli numbers of Stirling's series, each with its index."""
    numbers = [Fraction(1)]
    for n in range(1, 17):
        numbers.append(-sum(math.comb(n + 1, k) * b for k, b in enumerate(numbers)) / Fraction(n + 1))
    return [(n, float(numbers[n])) for n in range(2, 17, 2)]


_SHIFT = 8  # from here on, Stirling's series is as accurate as float64


def _rising_product(x: Val) -> tuple[Val, Val]:
    """x (x + 1) ... (x + _SHIFT - 1), and its derivative."""
    product, slope = x, x.f.value(1, x.type)
    for k in range(1, _SHIFT):
        product, slope = product * (x + k), x.f.math("fmuladd", slope, x + k, product)
    return product, slope


def log_gamma_of_positive(x: Val) -> Val:
    """For float64 below 1e38. The error is about 1e-14, which is not relatively small near 1 and 2."""
    z = x + _SHIFT
    tail = polynomial((1.0 / z) * (1.0 / z), [b / (n * (n - 1)) for n, b in bernoulli()]) * (1.0 / z)
    return (z - 0.5) * log(z) - z + (tail + math.log(2 * math.pi) / 2) - log(_rising_product(x)[0])


def digamma_of_positive(x: Val) -> Val:
    """The derivative of `log_gamma_of_positive`."""
    z, (product, slope) = x + _SHIFT, _rising_product(x)
    r = 1.0 / z
    return log(z) - r * (0.5 + r * polynomial(r * r, [b / n for n, b in bernoulli()])) - slope / product


def lgamma(x: Val) -> Val:
    f, wide = x.f, x.to(FLOAT64)
    direct = log_gamma_of_positive(f.select(x < 0, 1.0 - wide, wide))
    reflected = math.log(math.pi) - log(abs(sine_of_half_turns(wide))) - direct
    result = f.select(x < 0, reflected, direct).to(x.type)
    return f.select(abs(x) > 1e37, math.inf, f.select(x.equals(1) | x.equals(2), 0, result))


def digamma(x: Val) -> Val:
    f, wide = x.f, x.to(FLOAT64)
    direct = digamma_of_positive(f.select(x < 0, 1.0 - wide, abs(wide)))
    sine = sine_of_half_turns(wide)
    reflected = f.select(sine.equals(0), math.nan, direct - math.pi * sine_of_half_turns(wide + 0.5) / sine)
    return f.select(x.equals(math.inf), x, f.select(x < 0, reflected, direct).to(x.type))


def _erfinv_over_x(w: float) -> float:
    x = math.sqrt(-math.expm1(-w))
    return _scipy("erfcinv")(math.exp(-w) / (1 + x)) / x


def _erfinv_factor(w: Val, scale: float) -> Val:
    """scale * erfinv(x) / x, which is smooth as a function of w = -log(1 - x * x)."""
    root = w.f.math("sqrt", w)
    near = approximate(lambda w: scale * _erfinv_over_x(w), w, 0, 5, 10)
    far = approximate(lambda t: scale * t * _erfinv_over_x(t**-2), 1.0 / root, 0.1, 0.45, 11)
    return w.f.select(w < 5, near, root * far)


def erfinv(x: Val) -> Val:
    return x * _erfinv_factor(-log((1.0 - x) * (1.0 + x)), 1)


def ndtri(p: Val) -> Val:
    return (p * 2.0 - 1.0) * _erfinv_factor(-log(p * 4.0 * (1.0 - p)), math.sqrt(2))


def _bessel_series(x: Val, order: int, sign: int, terms: int) -> Val:
    """The power series of I, or with a negative sign of J."""
    series = [sign**k / (2**order * math.factorial(k) * math.factorial(k + order)) for k in range(terms)]
    total = polynomial(x * x * 0.25, series)
    return total * x if order else total


def _second_kind_near_zero(name: str, x: Val, order: int, first_kind: Val, weight: float, pole: float) -> Val:
    """Y or K up to 2: weight * log(x / 2) * first_kind + pole / x, and a remainder that is a power series."""

    def remainder(square: float) -> float:
        at = math.sqrt(square)
        singular = weight * math.log(at / 2) * _scipy(f"{'j' if name == 'y' else 'i'}{order}")(at) + pole / at
        return (_scipy(f"{name}{order}")(at) - singular) / at**order

    regular = approximate(remainder, x * x, 0, 4, 8)
    logarithmic = log(x * 0.5) * first_kind * weight
    if not order:
        return logarithmic + regular
    return x.f.select(x.equals(0), math.copysign(math.inf, pole), pole / x + (logarithmic + regular * x))


def _over_root(name: str, x: Val, start: float) -> Val:
    """A scaled Bessel function, which decays like 1 / sqrt(x), from `start` on."""
    function = _scipy(name)
    return approximate(lambda t: function(1 / t) / math.sqrt(t), 1.0 / x, 0, 1 / start, 8) / x.f.math("sqrt", x)


def _bessel_i(x: Val, order: int, scaled: bool) -> Val:
    a = abs(x)
    near, far = _bessel_series(a, order, 1, 15), _over_root(f"i{order}e", a, 8)
    if scaled:
        near *= exp(-a)
    else:  # in two steps, since exp(a) overflows before the result does
        far = x.f.select(a > 100, math.inf, far * exp(a * 0.5) * exp(a * 0.5))
    result = x.f.select(a < 8, near, far)
    return x.f.math("copysign", result, x) if order else result


def _bessel_k(x: Val, order: int, scaled: bool) -> Val:
    near = _second_kind_near_zero("k", x, order, _bessel_series(x, order, 1, 8), 2 * order - 1, order)
    far = _over_root(f"k{order}e", x, 2)
    return x.f.select(x < 2, near * exp(x), far) if scaled else x.f.select(x < 2, near, far * exp(-x))


def _wave(envelope: Callable[[float], complex], t: Val, end: float, half_turns: Val, degree: int) -> Val:
    """The imaginary part of envelope(t) * exp(i pi half_turns), where t is in [0, end] and the envelope is smooth."""
    size = approximate(lambda t: abs(envelope(t)), t, 0, end, degree)
    lead = approximate(lambda t: float(np.angle(envelope(t))) / math.pi, t, 0, end, degree)
    return size * sine_of_half_turns(half_turns + lead)


def _oscillating_bessel(x: Val, order: int, phase: float) -> Val:
    """Y from 2 on, in float64; with a phase of half a half turn, J."""
    wide, hankel = x.to(FLOAT64), _scipy("hankel1e")
    wave = _wave(lambda t: hankel(order, 1 / t) / math.sqrt(t), 1.0 / wide, 0.5, to_half_turns(x, phase), 10)
    return wave / x.f.math("sqrt", wide)


def _bessel_j(x: Val, order: int) -> Val:
    far = _oscillating_bessel(abs(x), order, 0.5).to(x.type)
    far = x.f.select(x < 0, -far, far) if order else far
    return x.f.select(abs(x) < 2, _bessel_series(x, order, -1, 8), far)


def _bessel_y(x: Val, order: int) -> Val:
    wide = x.to(FLOAT64)
    first_kind = _bessel_series(wide, order, -1, 9)
    near = _second_kind_near_zero("y", wide, order, first_kind, 2 / math.pi, -2 / math.pi * order)
    return x.f.select(x < 2, near, _oscillating_bessel(x, order, 0)).to(x.type)


def bessel(name: str) -> Callable[[Val], Val]:
    """The function with a name such as `j0` or `k1e`, where `e` takes out the exponential growth or decay."""
    kind, order = name[0], int(name[1])
    if kind in "jy":
        return functools.partial(_bessel_j if kind == "j" else _bessel_y, order=order)
    return functools.partial(_bessel_i if kind == "i" else _bessel_k, order=order, scaled=name.endswith("e"))


def fresnel(cosine: bool) -> Callable[[Val], Val]:
    def envelope(t: float) -> complex:
        # The integral of exp(i pi u u / 2) from x to infinity, by way of the Faddeeva function.
        x = t**-0.5
        return x * (1 + 1j) / 2 * _scipy("wofz")((1 + 1j) * math.sqrt(math.pi) / 2 * x)

    def emit(x: Val) -> Val:
        a, first = x.f.smaller(2.0**40, abs(x)).to(FLOAT64), 0 if cosine else 1
        angle = a * a * (math.pi / 2)
        series = [(-1) ** (n // 2) / (math.factorial(n) * (2 * n + 1)) for n in range(first, 32, 2)]
        near = polynomial(angle * angle, series) * (a if cosine else a * angle)
        far = 0.5 - _wave(envelope, 1.0 / (a * a), 0.25, a * a * 0.5 + 0.5 * cosine, 9) / a
        return x.f.math("copysign", x.f.select(a < 2, near, far).to(x.type), x)

    return emit


def expint(x: Val) -> Val:
    wide = x.f.smaller(100, x).to(FLOAT64)
    near = log(wide) + polynomial(wide, [np.euler_gamma, *(1 / (k * math.factorial(k)) for k in range(1, 56))])
    far = exp(wide) / wide * polynomial(1.0 / wide, [math.factorial(k) for k in range(18)])
    return x.f.select(x < 20, near, far).to(x.type)
