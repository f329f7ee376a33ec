"""Finds the products that are 3x3 convolutions of stride 1, or their gradients, and gives them to Winograd's method.

That changes the rounding, so each choice here compares sizes, and is guarded.
"""

from __future__ import annotations

from collections.abc import Sequence

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import Shape, ceil_div
from thalweg._engine.compiler.hoist import invariant_nodes
from thalweg._engine.compiler.layout import layout_of
from thalweg._engine.compiler.packing import PanelWidth
from thalweg._engine.primitives import winograd
from thalweg._engine.primitives.graph import Graph, Kind, Node, rewrite_deeply
from thalweg._engine.primitives.reductions import DOT

_FEWEST_CHANNELS = 16
# Transformed filters are larger, so they must be used often: more so if they are transformed on every call.
_FEWEST_SQUARES, _FEWEST_FOR_NEW_FILTERS = 32, 128
_PARTS, _CHANNELS_FOR_A_THREAD = 8, 64


def _as_windows(a: Node, transposed: bool, fewest_squares: int) -> Shape | None:
    """[n, height, width, 3, 3, channels], if a matrix is such windows, and enough of them."""
    layout = layout_of(a) if a.primitive.kind is Kind.VIEW else None
    parts = layout and layout.factor(a.shape)
    if not parts:
        return None
    places, taps = parts[::-1] if transposed else parts
    if len(places) not in (2, 3) or len(taps) != 2:
        return None
    (height, down), (width, channels) = places[-2:]
    if taps != ((3, down), (3 * channels, 1)) or channels < _FEWEST_CHANNELS:
        return None
    count, squares = places[0].size if len(places) == 3 else 1, ceil_div(height, 2) * ceil_div(width, 2)
    # Squares that hang over the edge of a small image waste most of the gain.
    if 5 * squares > 2 * height * width or count * squares < fewest_squares:
        return None
    return count, height, width, 3, 3, channels


def with_winograd(graph: Graph, panel_width: PanelWidth) -> Graph:
    """The same graph, with fewer multiplications."""
    invariant = invariant_nodes(graph)

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive is not DOT or node.ndim != 2 or node.dtype.kind != "f":
            return None
        (a, b), features = operands, node.shape[1]
        fewest = _FEWEST_SQUARES if node.operands[1] in invariant else _FEWEST_FOR_NEW_FILTERS
        forward = _as_windows(a, False, fewest)
        shape = forward or _as_windows(a, True, _FEWEST_FOR_NEW_FILTERS)
        if not shape or features < _FEWEST_CHANNELS or (width := panel_width(node)) is None:
            return None
        if not (isinstance(features, int) and isinstance(shape[-1], int)):
            features, shape = int(features), (*shape[:-1], int(shape[-1]))
        if forward:
            panels = winograd.PACK_FILTERS(p.reshape(b, (9, shape[-1], features)), width=width)
            return p.reshape(winograd.CONVOLVE(p.reshape(a, shape), panels, columns=features), node.shape)
        blocks = ceil_div(shape[-1], _CHANNELS_FOR_A_THREAD) * ceil_div(features, _CHANNELS_FOR_A_THREAD)
        windows, grad = p.reshape(p.transpose(a, (1, 0)), shape), p.reshape(b, (*shape[:3], features))
        partials = winograd.FILTER_GRADIENT(windows, grad, parts=max(_PARTS // blocks, 1))
        return p.reshape(p.reduce_sum(partials, 0), node.shape)

    return rewrite_deeply(graph, replace)
