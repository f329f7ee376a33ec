"""Convolution and pooling over any number of spatial axes, channels last.

None of these is a primitive. A sliding window is a view, so a convolution is a matrix product of that view, and a
pooling or depthwise convolution is a reduction of it. Compiled kernels read the view in place: there is no im2col.
"""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import assembly, views
from thalweg._engine.primitives.graph import Value
from thalweg._engine.primitives.reductions import matmul, reduce_sum

_NARROW, _DEEP = 32, 16  # columns of a product that fill two of the widest vectors, and channels that repay one
_MOST_PHASES = 9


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

    # The rest is for gradients; the comment above `_backwards` explains its terms.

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


def _backwards(slides: Sequence[Slide]) -> list[Slide]:
    """The slides whose patches of y[n, *counts, c] are the windows that cover each cell: [n, *cells, *reaches, c]."""
    return [Slide(s.count, s.reach, s.cells, 1, s.gap, (s.reach - 1) * s.gap - s.before // s.stride) for s in slides]


def _taps_by_phase(taps: Value, slides: Sequence[Slide], fill: Any) -> Value:
    """Rearranges [*taps, c] as [*reaches, *phases, c], to line up with the patches of `_backwards`."""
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
    y = patches(y, _backwards(slides), fill)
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


def _by_channel(x: Value, slides: Sequence[Slide], multiplier: Size) -> Value:
    """The patches, with each channel repeated once for each filter that reads it."""
    if multiplier != 1:
        if isinstance(multiplier, int) and multiplier < _NARROW // 2:  # as a view, each run would fill part of a vector
            repeated = assembly.stack([x] * multiplier, -1)
        else:
            repeated = views.broadcast_to(views.expand_dims(x, -1), (*x.shape, multiplier))
        x = views.reshape(repeated, (*x.shape[:-1], x.shape[-1] * multiplier))
    return patches(x, slides)


def _is_depthwise(group_width: Size, groups: Size) -> bool:
    return group_width == 1 and groups > 1


def _product(windows: Value, filters: Value, groups: Size) -> Value:
    """Patches [n, *counts, *taps, c] by filters [*taps, c / groups, f], giving [n, *counts, f]."""
    leading, taps = windows.shape[: filters.ndim - 1], math.prod(filters.shape[:-2])
    rows = _grouped(windows, math.prod(leading), taps, groups)
    return _ungrouped(matmul(rows, _grouped(filters, taps * filters.shape[-2], 1, groups)), leading)


def _has_few_features(filters: Value, slides: Sequence[Slide], groups: Size) -> bool:
    *taps, channels, features = filters.shape
    is_plain = filters.dtype.kind == "f" and filters.dtype.itemsize >= 4 and all(s.stride == 1 for s in slides)
    return is_plain and groups == 1 and channels >= _DEEP and 0 < 2 * features < math.prod(taps) * features <= _NARROW


def _tap_by_tap(x: Value, filters: Value, slides: Sequence[Slide]) -> Value:
    """A few features would leave most of each vector idle. So each pixel meets all the taps, and then they shift."""
    *taps, channels, features = filters.shape
    columns = views.transpose(views.reshape(filters, (math.prod(taps), channels, features)), (1, 0, 2))
    shares = patches(matmul(x, views.reshape(columns, (channels, math.prod(taps) * features))), slides)
    leading = shares.shape[: 1 + len(slides)]
    shape, steps = (*leading, *[1] * len(taps), features), [1] * shares.ndim
    terms = [
        views.strided_slice(shares, (*[0] * len(leading), *tap, i * features), shape, steps)
        for i, tap in enumerate(itertools.product(*(range(int(count)) for count in taps)))
    ]
    return views.reshape(functools.reduce(operator.add, terms), (*leading, features))


def _dense_convolution(x: Value, filters: Value, slides: Sequence[Slide], groups: Size) -> Value:
    if _has_few_features(filters, slides, groups):
        return _tap_by_tap(x, filters, slides)
    return _product(patches(x, slides), filters, groups)


def convolve(x: Value, filters: Value, slides: Sequence[Slide], groups: Size = 1) -> Value:
    """Correlates x[n, *sizes, c] with filters[*taps, c / groups, f], giving [n, *counts, f]."""
    *taps, width, features = filters.shape
    if _is_depthwise(width, groups):
        products = _by_channel(x, slides, features // groups) * views.reshape(filters, (*taps, features))
        return reduce_sum(products, range(-1 - len(slides), -1))
    return _dense_convolution(x, filters, slides, groups)


def convolve_filter_gradient(x: Value, grad: Value, slides: Sequence[Slide], groups: Size = 1) -> Value:
    """The gradient of `convolve` with respect to its filters."""
    taps, width, features = [s.taps for s in slides], x.shape[-1] // groups, grad.shape[-1]
    if _is_depthwise(width, groups):
        spread = views.reshape(grad, (*grad.shape[:-1], *[1] * len(taps), features))
        total = reduce_sum(_by_channel(x, slides, features // groups) * spread, range(1 + len(taps)))
        return views.reshape(total, (*taps, 1, features))
    rows = x.shape[0] * math.prod(s.count for s in slides)
    columns = views.transpose(_grouped(patches(x, slides), rows, math.prod(taps), groups), (0, 2, 1))
    return _ungrouped(matmul(columns, _grouped(grad, math.prod(grad.shape[:-1]), 1, groups)), (*taps, width))


def _phases_differ(slides: Sequence[Slide]) -> bool:
    """Whether a third of the taps by phase are zeros that fill up the last stride, as in 3x3 with a stride of 2."""
    strided = [s for s in slides if s.stride > 1]
    filled, real = math.prod(s.reach * s.phases for s in strided), math.prod(s.span for s in strided)
    return 2 * filled >= 3 * real and math.prod(s.phases for s in strided) <= _MOST_PHASES


def _phase_by_phase(grad: Value, filters: Value, slides: Sequence[Slide], width: Size) -> Value:
    """A convolution by the taps of all phases, as a product for each, which leaves out those zeros."""
    windows, rank, products = patches(grad, _backwards(slides)), len(slides), []
    for i, phase in enumerate(itertools.product(*(range(int(s.phases)) for s in slides))):
        left, right = windows, views.slice_axis(filters, rank + 1, i * width, width)
        for axis, (s, place) in enumerate(zip(slides, phase)):
            if (s.reach - 1) * s.stride + place >= s.span:
                left = views.slice_axis(left, 1 + rank + axis, 1, s.reach - 1)
                right = views.slice_axis(right, axis, 1, s.reach - 1)
        products.append(_product(left, right, 1))
    return assembly.concatenate(products, rank + 1)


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
    # One convolution gives every phase of a cell, side by side.
    filters = views.reshape(_taps_by_phase(filters, slides, 0), (reach, phase_count * width, groups, per_group))
    shape = (*(s.reach for s in slides), per_group, groups * phase_count * width)
    filters = views.reshape(views.transpose(filters, (0, 3, 2, 1)), shape)
    if groups == 1 and width >= _NARROW and _phases_differ(slides):
        x = _phase_by_phase(grad, filters, slides, width)
    else:
        x = _dense_convolution(grad, filters, _backwards(slides), groups)
    x = views.reshape(x, (batch, *cells, groups, *phases, width))
    x = views.transpose(
        x, (0, *(1 + i + offset for i in range(rank) for offset in (0, rank + 1)), 1 + rank, x.ndim - 1)
    )
    return _crop_cells(views.reshape(x, (*x.shape[:-2], groups * width)), slides)
