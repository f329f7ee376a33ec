"""Random choices among indices: categories and permutations."""

import math

from thalweg._engine.routines.philox import UINT64, Stream
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, FLOAT64, Val
from thalweg._engine.targets.vector_math import exp

_LANES = 8
_SMALLEST_HALF = 8  # bits of half a block of the cipher
_SIMON_SEQUENCE = 0x7369F885192C0EF5  # the round constants for a key of three words


@routine
def categories(f: Routine, source: Elements, logits: Elements, sums: Elements, chosen: Elements) -> None:
    """Finds uniforms in each row's cumulative distribution. Each item is a row; `sums` has one for each thread."""
    classes = logits.shape[1]
    with f.items() as row:

        def finite(index: Val, lanes: int) -> Val:
            x = logits.vector((row, index), lanes).to(FLOAT64)
            return f.select(x < math.inf, x, -math.inf)

        peaks = f.variable(-math.inf, FLOAT64.by(_LANES))
        f.sweep(classes, _LANES, lambda index, lanes: peaks.set(f.larger(finite(index, lanes), peaks.get())))
        peak, found = f.value(-1.7e308, FLOAT64), peaks.get()
        for lane in range(_LANES):
            peak = f.larger(found.lane(lane), peak)

        def weigh(index: Val, lanes: int) -> None:
            sums[f.thread, index] = exp(finite(index, lanes) - peak)

        f.sweep(classes, _LANES, weigh)
        total = f.variable(0, FLOAT64)
        with f.range(0, classes) as index:
            total.set(total.get() + sums[f.thread, index])
            sums[f.thread, index] = total.get()
        with f.range(0, chosen.shape[1]) as sample:
            place = row * chosen.shape[1] + sample
            uniform = f.select((place & 1).equals(0), *Stream(f, source, place >> 1).uniforms(FLOAT64))
            target, first, left = uniform * total.get(), f.variable(0), f.variable(classes)
            with f.repeat() as leave_if:
                leave_if(left.get() <= 1)
                half = left.get() // 2
                first.set(first.get() + f.select(sums[f.thread, first.get() + half - 1] <= target, half, 0))
                left.set(left.get() - half)
            chosen[row, sample] = (first.get() + (sums[f.thread, first.get()] <= target).to(row.type)).to(chosen.type)


@routine
def swap_forwards(f: Routine, words: Elements, order: Elements, window: Val) -> None:
    """A step of the Fisher-Yates shuffle for each word, in place. Each picks among the next `window` items."""
    with f.range(0, words.shape[0]) as i:
        j = i + words[i].to(i.type) % f.smaller(order.shape[0] - i, window)
        order[i], order[j] = order[j], order[i]


@routine
def permuted_indices(
    f: Routine, indices: Elements, keys: Elements, largest: Elements, results: Elements, *, rounds: int
) -> None:
    """Enciphers each index with Simon (Beaulieu and others, 2013) until it is in range again. Each item is one.

    An operand with one row serves all the items.
    """
    with f.items() as item:
        index, limit = (x[f.smaller(item, x.shape[0] - 1)] for x in (indices, largest))
        f.fail_if((index < 0) | (index > limit), "the index {} is outside [0, {}]", index, limit)
        index, limit = index.to(UINT64), limit.to(UINT64)
        bits = 64 - f.intrinsic("ctlz.i64", UINT64, limit, f.value(0, BOOL))
        width = f.larger((bits + 1) >> 1, _SMALLEST_HALF)
        mask = (f.value(1, UINT64) << width) - 1

        def rotated(x: Val, left: int) -> Val:
            steps = f.value(left, UINT64) if left > 0 else width + left
            return (x << steps | x >> (width - steps)) & mask

        schedule = [keys[f.smaller(item, keys.shape[0] - 1), i].to(UINT64) & mask for i in range(3)]
        constants = mask & _SIMON_SEQUENCE
        while len(schedule) < rounds:
            mixed = schedule[-3] ^ rotated(schedule[-1], -3) ^ rotated(schedule[-1], -4)
            schedule.append(mixed ^ (mask - 3) ^ (constants & 1))
            constants >>= 1
        current = f.variable(index)
        with f.repeat() as leave_if:
            x, y = current.get() & mask, current.get() >> width
            for key in schedule:
                x, y = y ^ (rotated(x, 1) & rotated(x, 8)) ^ rotated(x, 2) ^ key, x
            current.set(y << width | x)
            leave_if(current.get() <= limit)
        results[item] = current.get().to(results.type)
