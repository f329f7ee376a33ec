"""3x3 convolution by Winograd's F(2x2, 3x3), which takes 16 products for a square of 2x2 results instead of 36.

Larger squares would save more. With this one, a result still depends on its own window alone, so zeros stay exact and a
NaN doesn't spread; and the only constant is 1/2, so the rounding error is about that of the direct sum.

The transforms are written over lists, so that they serve NumPy arrays and the kernel language alike.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.primitives.graph import Node, Primitive, Typed, Value
from thalweg._engine.primitives.reductions import PACK

Transform = Callable[..., list[Any]]
POINTS = 16  # of a transformed square


def of_inputs(d0: Any, d1: Any, d2: Any, d3: Any) -> list[Any]:
    return [d0 - d2, d1 + d2, d2 - d1, d1 - d3]


def of_filters(g0: Any, g1: Any, g2: Any) -> list[Any]:
    return [g0, (g0 + g2 + g1) * 0.5, (g0 + g2 - g1) * 0.5, g2]


def to_results(m0: Any, m1: Any, m2: Any, m3: Any) -> list[Any]:
    return [m0 + m1 + m2, m1 - m2 - m3]


def of_gradients(y0: Any, y1: Any) -> list[Any]:
    """The transpose of `to_results`."""
    return [y0, y0 + y1, y0 - y1, -y1]


def to_filter_gradients(u0: Any, u1: Any, u2: Any, u3: Any) -> list[Any]:
    """The transpose of `of_filters`."""
    return [u0 + (u1 + u2) * 0.5, (u1 - u2) * 0.5, (u1 + u2) * 0.5 + u3]


def both_ways(transform: Transform, square: Sequence[Any]) -> list[Any]:
    """Transforms the columns of a square, and then its rows. Squares are flat, in row-major order."""
    side = round(len(square) ** 0.5)
    columns = [transform(*square[j::side]) for j in range(side)]
    return [item for row in zip(*columns) for item in transform(*row)]


def _pack_filters(filters: Value, width: int) -> Value:
    return np.stack(both_ways(of_filters, PACK.numpy(filters, width)))


def _transformed_inputs(windows: Value) -> Value:
    """[16, n, rows of squares, columns of squares, c]. A square's fourth row is the last of the window below."""
    y, x = (np.arange(0, size, 2) for size in windows.shape[1:3])
    rows, columns = (
        [(at, 0), (at, 1), (at, 2), (np.minimum(at + 1, n - 1), 2)] for at, n in zip((y, x), windows.shape[1:])
    )
    return np.stack(both_ways(of_inputs, [windows[:, y[:, None], x, i, j] for y, i in rows for x, j in columns]))


def _convolve(windows: Value, panels: Value, columns: int) -> Value:
    filters = np.concatenate(np.moveaxis(panels, 1, 0), -1)[:, None, None, :, :columns]
    square = np.stack(both_ways(to_results, _transformed_inputs(windows) @ filters))
    n, height, width = square.shape[1:4]
    whole = square.reshape(2, 2, *square.shape[1:]).transpose(2, 3, 0, 4, 1, 5).reshape(n, 2 * height, 2 * width, -1)
    return whole[:, : windows.shape[1], : windows.shape[2]]


def _filter_gradient(windows: Value, grad: Value, parts: int) -> Value:
    grad = np.pad(grad, [(0, 0), (0, grad.shape[1] % 2), (0, grad.shape[2] % 2), (0, 0)])
    spread = np.stack(both_ways(of_gradients, [grad[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]))
    left, right = (
        np.array_split(x.reshape(POINTS, -1, x.shape[-1]), parts, 1) for x in (_transformed_inputs(windows), spread)
    )
    return np.array([both_ways(to_filter_gradients, a.mT @ b) for a, b in zip(left, right)])


def _pack_filters_rule(filters: Node, width: int) -> Typed:
    return filters.dtype, (POINTS, sizes.ceil_div(filters.shape[2], width), filters.shape[1], width)


# [9, c, f] as [16, panels, c, width]
PACK_FILTERS = Primitive("pack_filters", _pack_filters, _pack_filters_rule)
# Windows of stride 1, [n, height, width, 3, 3, c], and packed filters give [n, height, width, f].
CONVOLVE = Primitive("winograd", _convolve, lambda x, panels, columns: (x.dtype, (*x.shape[:3], columns)))
# The same windows and the result's gradient give [parts, 9, c, f], whose sum is the filters' gradient.
FILTER_GRADIENT = Primitive(
    "winograd_gradient", _filter_gradient, lambda x, grad, parts: (x.dtype, (parts, 9, x.shape[-1], grad.shape[-1]))
)
