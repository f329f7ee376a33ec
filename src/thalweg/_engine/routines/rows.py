"""Loops over the rows of ragged tensors. Each item is a row."""

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import INDEX


@routine
def fill_ranges(f: Routine, splits: Elements, starts: Elements, steps: Elements, values: Elements) -> None:
    """Fills each row with start, start + step, ... A vector of one start or step serves all rows."""
    with f.items() as row:
        start, step = (x[f.smaller(row, x.shape[0] - 1)].to(values.type) for x in (starts, steps))
        first = splits[row].to(INDEX)
        with f.range(first, splits[row + 1]) as i:
            values[i] = start + (i - first).to(values.type) * step


@routine
def _count_in_rows(
    f: Routine, splits: Elements, bins: Elements, weights: Elements, totals: Elements, *, weighted: bool
) -> None:
    """Adds each weight, or 1, to its row's total for its bin. Bins past the last are left out."""
    with f.items() as row, f.range(splits[row], splits[row + 1]) as i:
        place = bins[i].to(INDEX)
        with f.when(place < totals.shape[1]):
            totals[row, place] = totals[row, place] + (weights[i].to(totals.type) if weighted else 1)


def counted_in_rows(splits: Array, bins: Array, weights: Array, size: int, weighted: bool) -> Array:
    """Each row's totals for so many bins, as 64-bit numbers of the weights' kind. There must be a row."""
    totals = np.zeros((len(splits) - 1, size), f"{weights.dtype.kind}8")
    cycles = 20 + 4 * len(bins) / len(totals)
    _count_in_rows(splits, bins, weights, totals, weighted=weighted, items=len(totals), cycles=cycles)
    return totals
