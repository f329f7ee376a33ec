"""Convolution and pooling over any number of spatial axes, channels last.

None of these is a primitive. A sliding window is a view, so a convolution is a matrix product of that view, and a
pooling or depthwise convolution is a reduction of it. Compiled kernels read the view in place: there is no im2col.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import assembly, views
from thalweg._engine.primitives.graph import Value
from thalweg._engine.primitives.reductions import matmul, reduce_sum


@dataclasses.dataclass(frozen=True)
class Slide:
    """How a window moves along one spatial axis."""

    size: Size  # of the input
    taps: Size  # of the window
    count: Size  # of window positions: the size of the output
    stride: int
    dilation: int
    before: Size  # padding before the input; what follows it is implied

    @property
    def span(self) -> Size:
        return (self.taps - 1) * self.dilation + 1

    # The rest is for gradients; the comment above `_covering_windows` explains its terms.

    @property
    def gap(self) -> int:
        """The distance between the windows that cover one element. With a stride, the taps are spaced instead."""
        return self.dilation if self.stride == 1 else 1

    @property
    def reach(self) -> Size:
        """How many windows can cover one element."""
        return sizes.ceil_div(self.span, self.stride * self.gap)

    @property
    def phases(self) -> Size:
        """How many elements of a cell any window covers."""
        return sizes.smaller(self.stride, self.span)

    @property
    def cells(self) -> Size:
        """How many cells hold some of the input."""
        return sizes.ceil_div(self.before % self.stride + self.size, self.stride)


def _unzip_spatial(x: Value, rank: int) -> Value:
    """[n, a0, b0, a1, b1, ..., c] as [n, a0, a1, ..., b0, b1, ..., c]."""
    return views.transpose(x, (0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), 2 * rank + 1))


def _padding(s: Slide) -> tuple[Size, Size]:
    """At least as much as the windows need, before and after."""
    after = (s.count - 1) * s.stride + s.span - s.before - s.size
    if isinstance(s.before, sizes.Symbolic):  # it follows the size's parity, which would cost a program each way
        return max(s.span, s.before), max(s.span, after)
    return s.before, sizes.larger(0, after)


def patches(x: Value, slides: Sequence[Slide], fill: Any = 0) -> Value:
    """Views x[n, *sizes, c] as [n, *counts, *taps, c]."""
    widths = list(map(_padding, slides))
    x = assembly.pad(x, [(0, 0), *widths, (0, 0)], fill)
    for axis, (s, (before, _)) in enumerate(zip(slides, widths), 1):
        if before is not s.before:
            x = views.slice_axis(x, axis, before - s.before, x.shape[axis] - before + s.before)
    for i, s in enumerate(slides):
        x = views.windows(x, 1 + 2 * i, s.count, s.taps, s.stride, s.dilation)
    return _unzip_spatial(x, len(slides))


# Gradients send each window's value back to the inputs that it covered. To do that without scattering, think of the
# padded input as cells of one stride each. Every element of a cell is covered by the same few windows (its reach), and
# meets each at a tap that depends only on its phase: its place within the cell.


def _covering_windows(y: Value, slides: Sequence[Slide], fill: Any) -> Value:
    """Views y[n, *counts, c] as [n, *cells, *reaches, c]."""
    back = [Slide(s.count, s.reach, s.cells, 1, s.gap, (s.reach - 1) * s.gap - s.before // s.stride) for s in slides]
    return patches(y, back, fill)


def _taps_by_phase(taps: Value, slides: Sequence[Slide], fill: Any) -> Value:
    """Rearranges [*taps, c] as [*reaches, *phases, c], to line up with `_covering_windows`."""
    rank, channels = len(slides), taps.shape[-1]
    whole = (*(s.reach * s.phases for s in slides), channels)
    if not sizes.is_known(whole) or whole != taps.shape:
        taps = assembly.embed(taps, fill, [0] * taps.ndim, whole, [*(s.dilation // s.gap for s in slides), 1])
    taps = views.reshape(taps, (1, *(n for s in slides for n in (s.reach, s.phases)), channels))
    taps = _unzip_spatial(taps, rank)
    for axis in range(1, rank + 1):
        taps = views.reverse(taps, axis)
    return views.reshape(taps, taps.shape[1:])


def _crop_cells(x: Value, slides: Sequence[Slide]) -> Value:
    """[n, cell0, phase0, cell1, phase1, ..., c] as [n, *sizes, c]."""
    x = assembly.pad(x, [(0, 0), *(pair for s in slides for pair in ((0, 0), (0, s.stride - s.phases))), (0, 0)])
    x = views.reshape(x, (x.shape[0], *(s.cells * s.stride for s in slides), x.shape[-1]))
    shape = (x.shape[0], *(s.size for s in slides), x.shape[-1])
    return views.strided_slice(x, (0, *(s.before % s.stride for s in slides), 0), shape, [1] * x.ndim)


def spread_windows(y: Value, slides: Sequence[Slide], fill: Any = 0) -> Value:
    """Views a value for each window, y[n, *counts, c], so that it broadcasts against `spread_taps`."""
    y = _covering_windows(y, slides, fill)
    return views.reshape(y, (y.shape[0], *(n for s in slides for n in (s.cells, 1)), *y.shape[1 + len(slides) :]))


def spread_taps(taps: Value, slides: Sequence[Slide], fill: Any = 0) -> Value:
    """Views a value for each tap, [*taps, c], so that it broadcasts against `spread_windows`."""
    rank = len(slides)
    taps = views.transpose(_taps_by_phase(taps, slides, fill), (*range(rank, 2 * rank), *range(rank), 2 * rank))
    return views.reshape(taps, (*(n for s in slides for n in (1, s.phases)), *taps.shape[rank:]))


def collect(spread: Value, slides: Sequence[Slide]) -> Value:
    """Sums an elementwise function of spread values over the (window, tap) pairs of each input: [n, *sizes, c]."""
    return _crop_cells(reduce_sum(spread, range(-1 - len(slides), -1)), slides)


def _grouped(x: Value, rows: Size, taps: Size, groups: Size) -> Value:
    """[rows..., taps..., channels] as [groups, rows, taps * channels in a group]."""
    width = x.shape[-1] // groups
    x = views.transpose(views.reshape(x, (rows, taps, groups, width)), (2, 0, 1, 3))
    return views.reshape(x, (groups, rows, taps * width))


def _ungrouped(x: Value, leading: Shape) -> Value:
    """[groups, rows, width] as [*leading, groups * width]."""
    return views.reshape(views.transpose(x, (1, 0, 2)), (*leading, x.shape[0] * x.shape[2]))


def _patch_matrix(x: Value, slides: Sequence[Slide], groups: Size) -> Value:
    rows = x.shape[0] * math.prod(s.count for s in slides)
    return _grouped(patches(x, slides), rows, math.prod(s.taps for s in slides), groups)


def _by_channel(x: Value, slides: Sequence[Slide], multiplier: Size) -> Value:
    """The patches, with each channel repeated once for each filter that reads it."""
    if multiplier != 1:
        repeated = views.broadcast_to(views.expand_dims(x, -1), (*x.shape, multiplier))
        x = views.reshape(repeated, (*x.shape[:-1], x.shape[-1] * multiplier))
    return patches(x, slides)


def _is_depthwise(group_width: Size, groups: Size) -> bool:
    return group_width == 1 and groups > 1


def convolve(x: Value, filters: Value, slides: Sequence[Slide], groups: Size = 1) -> Value:
    """Correlates x[n, *sizes, c] with filters[*taps, c / groups, f], giving [n, *counts, f]."""
    *taps, width, features = filters.shape
    if _is_depthwise(width, groups):
        products = _by_channel(x, slides, features // groups) * views.reshape(filters, (*taps, features))
        return reduce_sum(products, range(-1 - len(slides), -1))
    y = matmul(_patch_matrix(x, slides, groups), _grouped(filters, math.prod(taps) * width, 1, groups))
    return _ungrouped(y, (x.shape[0], *(s.count for s in slides)))


def convolve_filter_gradient(x: Value, grad: Value, slides: Sequence[Slide], groups: Size = 1) -> Value:
    """The gradient of `convolve` with respect to its filters."""
    taps, width, features = [s.taps for s in slides], x.shape[-1] // groups, grad.shape[-1]
    if _is_depthwise(width, groups):
        spread = views.reshape(grad, (*grad.shape[:-1], *[1] * len(taps), features))
        total = reduce_sum(_by_channel(x, slides, features // groups) * spread, range(1 + len(taps)))
        return views.reshape(total, (*taps, 1, features))
    columns = views.transpose(_patch_matrix(x, slides, groups), (0, 2, 1))
    return _ungrouped(matmul(columns, _grouped(grad, math.prod(grad.shape[:-1]), 1, groups)), (*taps, width))


def convolve_input_gradient(grad: Value, filters: Value, slides: Sequence[Slide], groups: Size = 1) -> Value:
    """The gradient of `convolve` with respect to its input: a transposed convolution."""
    *taps, width, features = filters.shape
    rank, batch, per_group = len(slides), grad.shape[0], features // groups
    filters = views.reshape(filters, (*taps, width * features))
    if _is_depthwise(width, groups):
        x = collect(spread_windows(grad, slides) * spread_taps(filters, slides), slides)
        return reduce_sum(views.reshape(x, (*x.shape[:-1], groups, per_group)), -1)
    cells, phases = [s.cells for s in slides], [s.phases for s in slides]
    reach, phase_count = math.prod(s.reach for s in slides), math.prod(phases)
    # One product gives every phase of a cell, side by side.
    filters = views.reshape(_taps_by_phase(filters, slides, 0), (reach, phase_count * width, groups, per_group))
    filters = views.reshape(views.transpose(filters, (2, 0, 3, 1)), (groups, reach * per_group, phase_count * width))
    x = matmul(_grouped(_covering_windows(grad, slides, 0), batch * math.prod(cells), reach, groups), filters)
    x = views.reshape(x, (groups, batch, *cells, *phases, width))
    x = views.transpose(x, (1, *(2 + i + offset for i in range(rank) for offset in (0, rank)), 0, x.ndim - 1))
    return _crop_cells(views.reshape(x, (*x.shape[:-2], groups * width)), slides)
