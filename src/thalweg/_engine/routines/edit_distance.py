"""Levenshtein distances between pairs of sequences."""

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import INDEX


@routine
def edit_distances(
    f: Routine, a: Elements, a_ends: Elements, b: Elements, b_ends: Elements, rows: Elements, distances: Elements
) -> None:
    """Pair i is a[a_ends[i] : a_ends[i + 1]] and the like of b. Each thread's row is longer than any sequence of b."""
    with f.items() as pair:
        start = b_ends[pair]
        length = b_ends[pair + 1] - start
        with f.range(0, length + 1) as j:
            rows[f.thread, j] = j
        with f.range(a_ends[pair], a_ends[pair + 1]) as i:
            symbol, diagonal = a[i], f.variable(rows[f.thread, 0])
            left = f.variable(diagonal.get() + 1)
            rows[f.thread, 0] = left.get()
            with f.range(0, length) as j:
                above, replaced = rows[f.thread, j + 1], diagonal.get() + symbol.differs(b[start + j]).to(INDEX)
                left.set(f.smaller(f.smaller(above + 1, replaced), left.get() + 1))
                diagonal.set(above)
                rows[f.thread, j + 1] = left.get()
        distances[pair] = rows[f.thread, length]
