"""Finds rows of one sorted matrix in another, in one pass over both."""

from collections.abc import Sequence

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import Val


def _precedes(a: Sequence[Val], b: Sequence[Val]) -> Val:
    less = a[-1] < b[-1]
    for x, y in zip(a[-2::-1], b[-2::-1]):
        less = (x < y) | (x.equals(y) & less)
    return less


@routine
def match_rows(
    f: Routine, wanted: Elements, listed: Elements, shift: Elements, found: Elements, disorder: Elements, *, width: int
) -> None:
    """Sets found[i] to 1 + the j at which wanted[i] == listed[j] + shift, if there is one.

    If the rows of either matrix aren't in order, it sets disorder[0] and gives up.
    """
    shifts = [shift[axis] for axis in range(width)]

    def row(matrix: Elements, index: Val) -> list[Val]:
        return [matrix[index, axis] + (shifts[axis] if matrix is listed else 0) for axis in range(width)]

    for matrix in (wanted, listed):
        with f.range(1, matrix.shape[0]) as i, f.when(wrong := _precedes(row(matrix, i), row(matrix, i - 1))):
            disorder[0] = 1
            f.return_if(wrong)
    cursors = f.variable(0), f.variable(0)
    with f.repeat() as leave_if:
        i, j = (cursor.get() for cursor in cursors)
        leave_if((i >= wanted.shape[0]) | (j >= listed.shape[0]))
        ours, theirs = row(wanted, i), row(listed, j)
        behind = _precedes(theirs, ours)
        found[i] = f.select(behind | _precedes(ours, theirs), 0, j + 1)
        cursors[0].set(f.select(behind, i, i + 1))
        cursors[1].set(f.select(behind, j + 1, j))
