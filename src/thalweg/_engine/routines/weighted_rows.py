"""The product of a matrix in compressed rows and a dense one."""

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT64, Val

_BLOCK = 128  # terms that are added in the operands' precision, before their sum joins a float64 total
_WIDTHS = (64, 16, 4, 0)  # columns that one pass over a row's terms takes; 0 is a scalar


@routine
def weighted_rows(
    f: Routine, ends: Elements, picks: Elements, weights: Elements, table: Elements, sums: Elements, *, weighted: bool
) -> None:
    """Makes sums[row] the sum of weights[i] * table[picks[i]], for i from ends[row] up to ends[row + 1]."""

    def total(start: Val, stop: Val, column: Val, lanes: int) -> Val:
        result = f.variable(0, FLOAT64.by(lanes))
        with f.range(start, stop, _BLOCK) as block:
            partial = f.variable(0, table.type.by(lanes))
            with f.range(block, f.smaller(block + _BLOCK, stop)) as i:
                term = table.vector((picks[i], column), lanes)
                partial.set(partial.get() + (term * weights[i] if weighted else term))
            result.set(result.get() + partial.get().to(FLOAT64))
        return result.get().to(table.type)

    with f.items() as row:
        start, stop, done = ends[row], ends[row + 1], f.value(0)
        for lanes in _WIDTHS:
            step = lanes or 1
            whole = table.shape[1] // step * step
            with f.range(done, whole, step) as column:
                sums[row, column] = total(start, stop, column, lanes)
            done = whole
