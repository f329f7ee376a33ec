"""Sobol's sequence. Point n is the XOR of the direction numbers at the bits of n's Gray code."""

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, INDEX, Val

BLOCK = 64  # points in one item


@routine
def sobol_points(f: Routine, directions: Elements, first: Val, points: Elements, *, below_one: float) -> None:
    """Fills the rows with the points from number `first` on. The directions are fractions of 2 ** 31."""
    lanes = f.machine.lanes(points.type)
    with f.items() as block:
        top = block * BLOCK

        def columns(axis: Val, lanes: int) -> None:
            state, code = f.variable(f.value(0, directions.type.by(lanes))), (first + top) ^ ((first + top) >> 1)
            with f.range(0, directions.shape[0]) as bit, f.when(((code >> bit) & 1).equals(1)):
                state.set(state.get() ^ directions.vector((bit, axis), lanes))
            with f.range(top, f.smaller(top + BLOCK, points.shape[0])) as row:
                points[row, axis] = f.smaller(state.get().to(points.type) * 2.0**-31, below_one)
                changed = f.intrinsic("cttz.i64", INDEX, first + row + 1, f.value(0, BOOL))
                state.set(state.get() ^ directions.vector((changed, axis), lanes))

        f.sweep(points.shape[1], lanes, columns)
