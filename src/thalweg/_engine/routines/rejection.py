"""Rejection samplers. Each spends a Philox stream's numbers in the order in which TensorFlow does, so that seeds agree.

A sample has a stretch of the stream to itself, so threads can't change it. Parameters are vectors, and `samples` has a
column for each of their elements. Stretches are numbered down the columns.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from thalweg._engine.routines.philox import Stream, working_type
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT64, Val
from thalweg._engine.targets.vector_math import exp, log, log1p, polynomial

BLOCKS_RESERVED = 256  # for each sample
BLOCKS_FOR_BOUNDED = 500  # for each sample of `bounded_normals`
BOUNDED_AT_ONCE = 4096  # samples in one of its items
_BLOCKS_FOR_WAITING = 42  # for a binomial with a small mean
_SMALL_MEAN = 10  # below which counting events is quicker than transformed rejection, and the latter is not valid
_TRUNCATION = 2  # in standard deviations
_WIDE_BOUND = 1.3  # in standard deviations: with this much on one side of the mean, plain normals are good proposals
_MOST_REJECTIONS = 1000

_Candidates = list[tuple[Val, Val]]  # each with whether it is accepted


@routine
def truncated_normals(f: Routine, source: Elements, samples: Elements) -> None:
    """Standard normals within two deviations. Each item is a row, which is as long as the numbers of one block."""
    width = 2 if samples.type.bits == 64 else 4
    with f.items() as row:
        stream, filled = Stream(f, source, row * (width * BLOCKS_RESERVED // 4)), f.variable(0)
        with f.repeat() as leave_if:
            for z in stream.normals(samples.type):
                samples[row, filled.get()] = z.to(samples.type)
                filled.set(filled.get() + (abs(z) < _TRUNCATION).to(row.type))
                leave_if(filled.get().equals(width))


@contextmanager
def _each_sample(f: Routine, samples: Elements) -> Iterator[tuple[Val, Val, Callable[[Val], None]]]:
    """Yields an item's column, the number of its stretch, and a function that sets the sample to a float64."""
    with f.items() as item:
        row, column = item // samples.shape[1], item % samples.shape[1]
        sample = f.variable(math.nan, FLOAT64)
        yield column, column * samples.shape[0] + row, sample.set
        x = sample.get()
        if samples.type.kind == "i":
            f.fail_if(x.differs(x), "a parameter is NaN, which an integer result can't show")
            largest = 2 ** (samples.type.bits - 1) - 1
            x = f.select(x < largest, x.to(samples.type), largest)
        samples[row, column] = x.to(samples.type)


@routine
def gammas(f: Routine, source: Elements, alphas: Elements, samples: Elements) -> None:
    """By the method of Marsaglia and Tsang (2000). Each item is one sample."""
    with _each_sample(f, samples) as (column, stretch, give):
        alpha, stream = alphas[column].to(FLOAT64), Stream(f, source, stretch * BLOCKS_RESERVED)
        uniform, normal = stream.one_by_one(stream.uniforms), stream.one_by_one(stream.normals)
        with f.when(alpha.equals(1)):
            give(-log1p(-uniform()))
        with f.when((alpha >= 0) & alpha.differs(1)):
            d, scaled = f.select(alpha < 1, alpha + 2 / 3, alpha - 1 / 3), f.variable(0, FLOAT64)
            with f.repeat() as leave_if:
                x = normal()
                root = x / (f.math("sqrt", d) * 3.0) + 1.0
                with f.when(root > 0):
                    v, u = root * root * root, uniform()
                    scaled.set(d * v)
                    leave_if(u < 1.0 - (x * x) * (x * x) * 0.0331)
                    leave_if(log(u) < x * x * 0.5 + d * (1.0 - v + log(_here(f, v))))
            give(scaled.get())
            with f.when(alpha < 1):  # that was a sample for alpha + 1
                give(scaled.get() * exp(log(uniform()) / alpha))


def _here(f: Routine, x: Val) -> Val:
    """The same value, but what is computed from it can't move out of the current branch."""
    return f.variable(x).get()


def _stirling_error(k: Val) -> Val:
    """log(k!), less Stirling's approximation to the gamma function at k + 1."""
    inverse = 1.0 / (k + 1.0)
    error = polynomial(inverse * inverse, [1 / 12, -1 / 360, 1 / 1260]) * inverse
    for n in range(1, _SMALL_MEAN + 1):
        exact = math.lgamma(n) - (n - 0.5) * math.log(n) + n - math.log(math.tau) / 2
        error = k.f.select(k.f.math("floor", k).equals(n - 1), exact, error)
    return error


@contextmanager
def _transformed_rejection(
    f: Routine, stream: Stream, a: Val, b: Val, centre: Val, sure_below: Val, give: Callable[[Val], None]
) -> Iterator[tuple[Val, Val, Callable[[Val], None]]]:
    """Hörmann's loop (1993). For a proposal that the squeeze doesn't accept, it yields (k, height, accept_if)."""
    with f.repeat() as leave_if:
        v, u = stream.uniforms(FLOAT64)
        margin = 0.5 - abs(u - 0.5)
        give(k := f.math("floor", (a * 2.0 / margin + b) * (u - 0.5) + centre))
        leave_if((margin >= 0.07) & (v <= sure_below))
        with f.when(k >= 0):
            yield k, v / (a / (margin * margin) + b), leave_if


@routine
def poissons(f: Routine, source: Elements, rates: Elements, samples: Elements) -> None:
    """Each item is one sample."""
    with _each_sample(f, samples) as (column, stretch, give):
        rate, stream = rates[column].to(FLOAT64), Stream(f, source, stretch * BLOCKS_RESERVED)
        give(rate)  # if it is NaN or infinite
        with f.when(rate < _SMALL_MEAN):
            product, events, least = f.variable(1, FLOAT64), f.variable(0, FLOAT64), exp(-_here(f, rate))
            with f.repeat() as leave_if:
                for u in reversed(stream.uniforms(FLOAT64)):
                    product.set(product.get() * u)
                    leave_if(product.get() <= least)
                    events.set(events.get() + 1.0)
            give(events.get())
        with f.when((rate >= _SMALL_MEAN) & (rate < math.inf)):
            b = f.math("sqrt", _here(f, rate)) * 2.53 + 0.931
            hat = b * 0.02483 - 0.059, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2.0)
            with _transformed_rejection(f, stream, *hat, give) as (k, height, accept_if):
                # The logarithm of k's probability, arranged so that large rates lose few digits.
                excess = k + 1.0 - rate
                chance = excess - k * log1p(excess / rate) - log((k + 1.0) * math.tau) * 0.5 - _stirling_error(k)
                accept_if(log(height * (1.1328 / (b - 3.4) + 1.1239)) <= chance)


@routine
def binomials(f: Routine, source: Elements, counts: Elements, chances: Elements, samples: Elements) -> None:
    """Each item is one sample. The rarer outcome is the one that is counted."""
    with _each_sample(f, samples) as (column, stretch, give):
        n, chance = counts[column].to(FLOAT64), chances[column].to(FLOAT64)
        p, rarer = f.smaller(1.0 - chance, chance), f.variable(math.nan, FLOAT64)
        mean = (n * p).to(counts.type).to(FLOAT64)  # rounded as TensorFlow does when it picks a method
        uncertain = (n > 0) & (p > 0)
        with f.when((n <= 0) | (p <= 0)):
            rarer.set(0)
        with f.when(uncertain & (mean < _SMALL_MEAN)):  # sum the geometric waits between outcomes
            stream, trials = Stream(f, source, stretch * _BLOCKS_FOR_WAITING), f.variable(0, FLOAT64)
            per_trial = log1p(-_here(f, p))
            rarer.set(0)
            with f.repeat() as leave_if:
                for u in reversed(stream.uniforms(FLOAT64)):
                    trials.set(trials.get() + f.math("ceil", log(u) / per_trial))
                    leave_if(~(trials.get() <= n))
                    rarer.set(rarer.get() + 1.0)
        with f.when(uncertain & (mean >= _SMALL_MEAN)):
            stream, deviation = Stream(f, source, stretch * BLOCKS_RESERVED), f.math("sqrt", n * p * (1.0 - p))
            b = deviation * 2.53 + 1.15
            hat = b * 0.0248 - 0.0873 + p * 0.01, b, n * p + 0.5, 0.92 - 4.2 / b
            with _transformed_rejection(f, stream, *hat, rarer.set) as (k, height, accept_if):
                mode, odds = f.math("floor", (_here(f, n) + 1.0) * p), p / (1.0 - p)

                def log_chance(j: Val) -> Val:  # up to a constant
                    others = (n + 1.0) * log1p((j - mode) / (n - j + 1.0))
                    errors = _stirling_error(j) + _stirling_error(n - j)
                    return (j + 0.5) * log(odds * (n - j + 1.0) / (j + 1.0)) + others - errors

                accept_if((k <= n) & (log(height * (5.1 / b + 2.83) * deviation) <= log_chance(k) - log_chance(mode)))
        give(f.select((chance > 0.5) & ~(n <= 0), n - rarer.get(), rarer.get()))


def _bounded_proposals(stream: Stream, low: Val, high: Val) -> list[tuple[Val, Callable[[], _Candidates]]]:
    """Ways to propose standard normals in [low, high], for high >= 0, each with when it is best (Robert, 1995)."""
    f, type = low.f, low.type
    rate = (low + f.math("sqrt", low * low + 4.0)) * 0.5

    def plain() -> _Candidates:
        return [(z, (z >= low) & (z <= high)) for z in stream.normals(type)]

    def flat() -> _Candidates:
        places, peak = [u * (high - low) + low for u in stream.uniforms(type)], f.larger(low, 0)
        return [(z, u <= exp((peak - z) * (peak + z) * 0.5)) for z, u in zip(places, stream.uniforms(type))]

    def exponential() -> _Candidates:
        uniforms = stream.uniforms(type)
        places = [low - log(u) / rate for u in uniforms[::2]]
        return [(z, (u <= exp((z - rate) * (z - rate) * -0.5)) & (z < high)) for z, u in zip(places, uniforms[1::2])]

    wide = (low < -_WIDE_BOUND) | ((high > _WIDE_BOUND) & (low <= 0))
    narrow = high - low < exp(0.5 - low / (rate * 2.0)) / rate
    return [(wide, plain), (~wide & narrow, flat), (~wide & ~narrow, exponential)]


@routine
def bounded_normals(f: Routine, source: Elements, parameters: Elements, run: Val, samples: Elements) -> None:
    """Normals between bounds. Each column of (mean, deviation, least, most) is for a run of the vector of samples.

    The samples of an item share one stretch of the stream.
    """
    with f.items() as item:
        stream = Stream(f, source, item * (BOUNDED_AT_ONCE * BLOCKS_FOR_BOUNDED))
        place, end = f.variable(item * BOUNDED_AT_ONCE), f.smaller((item + 1) * BOUNDED_AT_ONCE, samples.shape[0])
        with f.repeat() as finish_if:
            column = place.get() // run
            mean, scale, least, most = (parameters[i, column].to(working_type(samples.type)) for i in range(4))
            f.fail_if(~(abs(mean) < math.inf), "a mean is not finite")
            f.fail_if(~((scale > 0) & (scale < math.inf)), "a standard deviation is not positive and finite")
            f.fail_if(~(least < most), "a lower bound is not below its upper bound")
            f.fail_if(least.equals(-math.inf) & most.equals(math.inf), "both bounds are infinite")
            mirrored = least.equals(-math.inf) | (most < mean)
            scale, stop = f.select(mirrored, -scale, scale), f.smaller((column + 1) * run, end)
            low, high = ((f.select(mirrored, x, y) - mean) / scale for x, y in ((most, least), (least, most)))
            for applies, propose in _bounded_proposals(stream, low, high):
                rejected = f.variable(0)
                with f.when(applies), f.repeat() as leave_if:
                    for z, accepted in propose():
                        samples[place.get()] = f.smaller(f.larger(z * scale + mean, least), most).to(samples.type)
                        place.set(place.get() + accepted.to(item.type))
                        rejected.set(f.select(accepted, 0, rejected.get() + 1))
                        leave_if(place.get() >= stop)
                    f.fail_if(rejected.get() > _MOST_REJECTIONS, "the bounds are too far from the mean")
            finish_if(place.get() >= end)
