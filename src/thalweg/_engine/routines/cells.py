"""Pooling over a grid of unequal cells. Cell `i` spans `bounds[i, 0]` up to `bounds[i, 1]`, and isn't empty."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, Val

_LANES = 8


def _each_cell(f: Routine, rows: Elements, columns: Elements, channels: Val, body: Callable[..., None]) -> None:
    """Calls `body(place, lanes, area, members)` for each run of channels of each cell. `members()` loops over it."""
    with f.items() as n, f.range(0, rows.shape[0]) as i, f.range(0, columns.shape[0]) as j:
        top, bottom, left, right = rows[i, 0], rows[i, 1], columns[j, 0], columns[j, 1]

        def visit(c: Val, lanes: int) -> None:
            @contextmanager
            def members() -> Iterator[Any]:
                with f.range(top, bottom) as row, f.range(left, right) as column:
                    yield n, row, column, c

            body((n, i, j, c), lanes, (bottom - top) * (right - left), members)

        f.sweep(channels, _LANES, visit)


def _share(total: Val, area: Val) -> Val:
    return total.f.binary("fdiv" if total.type.kind == "f" else "sdiv", total, area.to(total.type.by(0)))


@routine
def pool(f: Routine, x: Elements, rows: Elements, columns: Elements, y: Elements, *, lowest: float | None) -> None:
    """Each cell's maximum, which starts from `lowest`; or if that is None, its mean."""

    def body(place: Any, lanes: int, area: Val, members: Any) -> None:
        result = f.variable(lowest or 0, x.type.by(lanes))
        with members() as member:
            value, so_far = x.vector(member, lanes), result.get()
            result.set(
                so_far + value if lowest is None else f.select((value > so_far) | value.differs(value), value, so_far)
            )
        y[place] = _share(result.get(), area) if lowest is None else result.get()

    _each_cell(f, rows, columns, x.shape[3], body)


@routine
def add_evenly(f: Routine, grad: Elements, rows: Elements, columns: Elements, total: Elements) -> None:
    """Shares each cell's gradient among its members."""

    def body(place: Any, lanes: int, area: Val, members: Any) -> None:
        share = _share(grad.vector(place, lanes), area)
        with members() as member:
            total[member] = total.vector(member, lanes) + share

    _each_cell(f, rows, columns, grad.shape[3], body)


@routine
def add_to_maxima(
    f: Routine, x: Elements, y: Elements, grad: Elements, rows: Elements, columns: Elements, total: Elements
) -> None:
    """Gives each cell's gradient to the first member that has its maximum, `y`."""

    def body(place: Any, lanes: int, area: Val, members: Any) -> None:
        waiting, best, share = f.variable(1, BOOL.by(lanes)), y.vector(place, lanes), grad.vector(place, lanes)
        with members() as member:
            wins = waiting.get() & x.vector(member, lanes).equals(best)
            total[member] = total.vector(member, lanes) + f.select(wins, share, 0)
            waiting.set(waiting.get() & ~wins)

    _each_cell(f, rows, columns, x.shape[3], body)
