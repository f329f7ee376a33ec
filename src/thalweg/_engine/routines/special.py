"""Special functions of two operands that SciPy lacks, or is slow at. They work on vectors, in float64."""

import math

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT64, Val
from thalweg._engine.targets.special_math import bernoulli, digamma_of_positive, log_gamma_of_positive
from thalweg._engine.targets.vector_math import exp, log

_ZETA_TERMS = 9  # with so many added singly, the formula's remainder is below 1e-16 of the sum
_MOST_TERMS = 10**6  # about ten times the root of `a` are needed


def _series(f: Routine, a: Val, x: Val, tolerance: float) -> tuple[Val, Val]:
    """The sum of x^n / (a (a + 1) ... (a + n)), and the derivative of its logarithm in `a`."""
    n, term, harmonic, total, slope = (f.variable(v, FLOAT64) for v in (0, 1.0 / a, 1.0 / a, 0, 0))
    with f.repeat() as leave_if:
        total.set(total.get() + term.get())
        slope.set(slope.get() - term.get() * harmonic.get())
        n.set(n.get() + 1)
        step = 1.0 / (a + n.get())
        term.set(term.get() * (x * step))
        harmonic.set(harmonic.get() + step)
        leave_if(~(term.get() > total.get() * tolerance) | (n.get() > _MOST_TERMS))
    return f.select(n.get() > _MOST_TERMS, math.nan, total.get()), slope.get() / total.get()


def _continued_fraction(f: Routine, a: Val, x: Val, tolerance: float) -> tuple[Val, Val]:
    """Legendre's fraction for 1 - P, by Lentz's method, and the derivative of its logarithm in `a`."""
    first = 1.0 / (x + 1.0 - a)
    n, value, slope = (f.variable(v, FLOAT64) for v in (0, first, first))
    # The ratios of each convergent's numerator and denominator to the next one's, with their derivatives.
    ratios = [[f.variable(v, FLOAT64) for v in pair] for pair in ((0, 0), (first, first * first))]
    with f.repeat() as leave_if:
        n.set(k := n.get() + 1)
        above, below, growths = k * (a - k), x + 1.0 - a + k * 2.0, []
        for ratio, ratio_slope in ratios:
            growth = below + above * ratio.get()
            relative_slope = (k * ratio.get() + above * ratio_slope.get() - 1.0) * (1.0 / growth)
            ratio.set(1.0 / growth)
            ratio_slope.set(-relative_slope * (1.0 / growth))
            growths.append((growth, relative_slope))
        factor, change = growths[0][0] * (1.0 / growths[1][0]), growths[0][1] - growths[1][1]
        value.set(value.get() * factor)
        slope.set(slope.get() + change)
        leave_if(~(abs(factor - 1.0) + abs(change) > tolerance) | (k > _MOST_TERMS))
    return f.select(n.get() > _MOST_TERMS, math.nan, value.get()), slope.get()


@routine
def slopes_in_a(f: Routine, shapes: Elements, limits: Elements, slopes: Elements, *, of_x: bool) -> None:
    """The derivative in `a` of the regularised incomplete gamma function P(a, x). Each item is one element.

    With `of_x`, the derivative of the `x` that keeps P the same.
    """
    tolerance = 1e-8 if slopes.type.bits == 32 else 1e-15
    with f.items() as i:
        a, x = shapes[i].to(FLOAT64), limits[i].to(FLOAT64)
        valid = (a > 0) & (x > 0)
        slope = f.variable(f.select(valid | x.equals(0), f.value(0, FLOAT64), math.nan))
        weight, weight_slope = exp(a * log(x) - x - log_gamma_of_positive(a)), log(x) - digamma_of_positive(a)
        if of_x:  # dividing by the density, which is weight / x, leaves nothing that can underflow
            weight = -x
        for expansion, applies, sign in ((_series, x < a + 2.0, 1), (_continued_fraction, x >= a + 2.0, -1)):
            with f.when(valid & (abs(weight) > 0) & applies):
                value, relative_slope = expansion(f, a, x, tolerance)
                slope.set(weight * value * (weight_slope + relative_slope) * sign)
        slopes[i] = slope.get().to(slopes.type)


@routine
def hurwitz_zeta(f: Routine, powers: Elements, starts: Elements, sums: Elements) -> None:
    """The sum of (q + n)^-x by Euler and Maclaurin's formula, for x in (1, 1e6) and a positive, finite q."""

    def compute(i: Val, lanes: int) -> None:
        x, q = (operand.vector(i, lanes).to(FLOAT64) for operand in (powers, starts))
        *head, last = (exp(-x * log(q + n)) for n in range(_ZETA_TERMS + 1))
        r = 1.0 / (q + _ZETA_TERMS)
        tail, rising = (q + _ZETA_TERMS) / (x - 1.0) + 0.5, x * r
        for n, number in bernoulli():
            tail += rising * (number / math.factorial(n))
            rising *= (x + (n - 1)) * (x + n) * (r * r)
        sums[i] = sum(head[::-1], last * tail).to(sums.type)

    f.sweep(sums.shape[0], f.machine.vector_bits // 64, compute)
