"""Kernels for `primitives/winograd.py`. A block of squares is transformed, multiplied and finished in cache."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import ceil_div, typical
from thalweg._engine.compiler.layout import Level
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.primitives import winograd
from thalweg._engine.primitives.winograd import POINTS, both_ways
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.machine import NEAR_BYTES
from thalweg._engine.targets.cpu.tiles import Ahead, Epilogue, choose_tile, multiply
from thalweg._engine.targets.cpu.vectors import for_panel, sweep
from thalweg._engine.targets.evaluation import Piece, offset_of
from thalweg._engine.targets.language import Pointer, Type, Val

_TRANSFORM_CYCLES = 24  # for a vector of one square
_CHAIN = 40  # squares that a filter's gradient sums at a time. It fixes the order of the sums
_BLOCK_CHANNELS = 64


def _rounded_up(size: Any, step: int) -> Any:
    return ceil_div(size, step) * step


def _store_planes(values: Sequence[Val], first: Pointer, plane: int, mask: Val | None = None) -> None:
    for number, value in enumerate(values):
        first.at(number * plane).store(value, mask)


class _Squares:
    """The squares of results that cover the images, and the inputs of each."""

    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        self.f, self.step = f, kernel.main_step
        self.images, self.height, self.width, self.channels, self.features = self.step.extents
        self.down, self.across = ceil_div(self.height, 2), ceil_div(self.width, 2)
        self.count = self.images * self.down * self.across
        self.element = Type.of(self.step.result.buffer.dtype)
        self.lanes, self.bytes = f.machine.lanes(self.element), self.element.bits // 8

    def place(self, square: Val) -> tuple[Any, Any, Any]:
        """The image, row and column of a square's first result."""
        return square // (self.down * self.across), square // self.across % self.down * 2, square % self.across * 2

    def second(self, first: Val, size: Any) -> Any:
        """A square's second row or column. Past the edge it is the first again, which reaches no result."""
        return first + 1 if sizes.divides(2, size) else self.f.smaller(first + 1, size - 1)

    def inputs(self, square: Val) -> list[Pointer]:
        """The first channel of each of a square's 4x4 inputs."""
        (buffer, layout), (image, y, x) = self.step.operands[0], self.place(square)
        images, *levels, _ = layout.factor((self.images, self.height, self.width, 3, 3, self.channels)) or []
        rows, columns = (
            [
                (offset_of(places, at), offset_of(taps, tap))
                for at, tap in ((first, 0), (first, 1), (first, 2), (self.second(first, size), 2))
            ]
            for first, size, places, taps in zip((y, x), (self.height, self.width), levels, levels[2:])
        )
        start = self.f.pointer(buffer).at(offset_of(images, image) + layout.offset)
        return [start.at(row + column).at(i + j) for row, i in rows for column, j in columns]


class _Convolution(_Squares):
    """A work item is a block of squares by a group of panels."""

    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        super().__init__(f, kernel)
        width = self.step.params["width"]
        self.panels, self.pitch = ceil_div(self.features, width), _rounded_up(self.channels, self.lanes)
        self.tile = choose_tile(f.machine, self.element, 960, self.features, width)
        self.epilogue = Epilogue(f, kernel, self.tile)
        self.block, self.group = self._choose_item()
        # Planes of a power of two would compete for the same cache sets.
        self.input_plane, self.product_plane = (self.block * n + self.lanes for n in (self.pitch, width))
        self.transformed = f.scratch(self.element)
        self.products = self.transformed.at(POINTS * self.input_plane)
        self.results = self.products.at(POINTS * self.product_plane)

    def _item_cycles(self, block: int, group: int) -> float:
        multiplying = POINTS * self.channels * (self.tile.cycles / self.tile.rows + 3 * self.tile.vectors / block)
        finishing = self.tile.vectors * (_TRANSFORM_CYCLES + 4 * self.epilogue.cycles)
        return block * (_TRANSFORM_CYCLES * self.pitch / self.lanes + group * (multiplying + finishing))

    def _choose_item(self) -> tuple[int, int]:
        count, rows, threads = typical(self.count), self.tile.rows, self.f.machine.threads
        square_bytes = POINTS * (self.pitch + self.tile.width) * self.bytes
        filters_stay = POINTS * self.channels * self.features * self.bytes <= NEAR_BYTES
        fewest = ceil_div(count, 24 if filters_stay else max(2 * NEAR_BYTES // square_bytes, 24))

        def time(item: tuple[int, int]) -> float:
            items = ceil_div(count, item[0]) * ceil_div(self.panels, item[1])
            return (ceil_div(items, threads) + 0.1 * (threads > 1)) * self._item_cycles(*item)

        blocks = {_rounded_up(ceil_div(count, n), rows) for n in range(fewest, fewest + 2 * threads)}
        groups = {ceil_div(self.panels, n) for n in range(1, 2 * threads + 1)}
        return min(((block, group) for block in sorted(blocks) for group in sorted(groups)), key=time)

    def emit(self) -> Work:
        f, groups = self.f, ceil_div(self.panels, self.group)
        with f.loop(f.first, f.stop) as item:
            first, first_panel = item // groups * self.block, item % groups * self.group
            count = f.smaller(f.value(self.count) - first, self.block)
            with f.loop(0, count) as i:
                self._transform(self.inputs(first + i), self.transformed.at(i * self.pitch))
            with f.loop(first_panel, f.smaller(first_panel + self.group, self.panels)) as panel:
                with f.loop(0, POINTS) as point:
                    self._multiply(point, panel, count)
                with f.loop(0, count) as i:
                    self._finish(first + i, self.products.at(i * self.tile.width), panel)
        scratch = POINTS * (self.input_plane + self.product_plane) + 4 * self.tile.width
        items = ceil_div(self.count, self.block) * groups
        return Work(items, self._item_cycles(self.block, self.group), scratch * self.bytes)

    def _transform(self, inputs: Sequence[Pointer], target: Pointer) -> None:
        def body(piece: Piece) -> None:
            square = [x.at(piece.start).load(piece.lanes, piece.mask) for x in inputs]
            _store_planes(both_ways(winograd.of_inputs, square), target.at(piece.start), self.input_plane)

        sweep(self.f, self.channels, self.lanes, body)

    def _multiply(self, point: Val, panel: Val, count: Val) -> None:
        f, tile, (buffer, layout) = self.f, self.tile, self.step.operands[1]
        size = self.channels * tile.width
        filters = f.pointer(buffer).at(layout.offset + (point * self.panels + panel) * size)
        following = filters.at(
            f.select(point < POINTS - 1, self.panels * size, size - (POINTS - 1) * self.panels * size)
        )
        rest = self.count % tile.rows if isinstance(self.count, int) else 0
        with f.loop(0, count, tile.rows) as row:
            c = self.products.at(point * self.product_plane + row * tile.width)
            a = self.transformed.at(point * self.input_plane + row * self.pitch)
            ahead = Ahead.share(following, self.channels, tile, f.value(row) // tile.rows, self.block // tile.rows)
            operands = [a], self.pitch, (Level(self.channels, 1),), filters, tile.width, c, None, ahead
            if not rest:
                multiply(tile, *operands)
            else:
                with f.when(count - row >= tile.rows):
                    multiply(tile, *operands)
                with f.when(count - row < tile.rows):
                    multiply(tile._replace(rows=rest), *operands)

    def _finish(self, square: Val, products: Pointer, panel: Val) -> None:
        f, width, (image, y, x) = self.f, self.tile.width, self.place(square)
        with f.loop(0, width, self.lanes) as start:
            points = [products.at(start).at(k * self.product_plane).load(self.lanes) for k in range(POINTS)]
            _store_planes(both_ways(winograd.to_results, points), self.results.at(start), width)
        rows, columns = (self.second(at, size) - at + 1 for at, size in ((y, self.height), (x, self.width)))
        with f.loop(0, rows) as i, f.loop(0, columns) as j:
            finish = functools.partial(
                self.epilogue.finish, self.results.at((i * 2 + j) * width), [image, y + i, x + j]
            )
            for_panel(f, self.features, width, panel, functools.partial(finish, panel))


class _FilterGradient(_Squares):
    """A work item is one part of the squares, for a block of channels by a block of features."""

    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        super().__init__(f, kernel)
        self.rows, self.columns = (
            _rounded_up(ceil_div(n, ceil_div(n, _BLOCK_CHANNELS)), self.lanes) for n in (self.channels, self.features)
        )
        self.tile = choose_tile(f.machine, self.element, min(self.rows, self.channels), self.columns)
        self.height_in_tiles, self.panels = ceil_div(self.rows, self.tile.rows), ceil_div(self.columns, self.tile.width)
        # Only one row of points is transformed at a time. A tile may read past a plane's rows, into the spare ones.
        self.left_plane, self.right_plane = ((_CHAIN + 1) * n for n in (self.rows, self.panels * self.tile.width))
        self.panel_size = self.height_in_tiles * self.tile.rows * self.tile.width
        self.total_plane = self.panels * self.panel_size + self.lanes
        self.left = f.scratch(self.element)
        self.right = self.left.at(4 * self.left_plane)
        self.totals = self.right.at(4 * self.right_plane)

    def emit(self) -> Work:
        f, parts = self.f, self.step.params["parts"]
        down, across = ceil_div(self.channels, self.rows), ceil_div(self.features, self.columns)
        with f.loop(f.first, f.stop) as item:
            part, row, column = item // (down * across), item // across % down, item % across
            begin, end = ((part + k) * self.count // parts for k in (0, 1))
            with f.loop(begin, end, _CHAIN) as first, f.loop(0, 4) as line:
                count = f.smaller(end - first, _CHAIN)
                with f.loop(0, count) as i:
                    self._transform_inputs(first + i, line, row, self.left.at(i * self.rows))
                    self._transform_gradients(first + i, line, column, self.right.at(i * self.panels * self.tile.width))
                self._multiply(line, row, count, first > begin)
            self._finish(part, row, column)
        multiplying = POINTS * self.height_in_tiles * self.panels * self.tile.cycles
        cycles = (
            typical(self.count) / parts * (multiplying + _TRANSFORM_CYCLES * (self.rows + self.columns) / self.lanes)
        )
        scratch = 4 * (self.left_plane + self.right_plane) + POINTS * self.total_plane
        return Work(parts * down * across, cycles, scratch * self.bytes)

    def _by_line(self, line: Val, choices: Sequence[Any], type: Type | None = None) -> Val:
        chosen = self.f.value(choices[0], type or line.type)
        for number, choice in enumerate(choices[1:], 1):
            chosen = self.f.select(line.equals(number), choice, chosen)
        return chosen

    def _each_vector(self, size: int, block: int, number: Val, body: Any) -> None:
        for_panel(self.f, size, block, number, lambda count: sweep(self.f, count, self.lanes, body))

    def _transform_inputs(self, square: Val, line: Val, row: Val, target: Pointer) -> None:
        """One line of `of_inputs` down the square is a sum or difference of two of its rows."""
        f, inputs = self.f, [x.address for x in self.inputs(square)]
        first, second = (
            [Pointer(self._by_line(line, [inputs[4 * i + j] for i in picks]), self.element) for j in range(4)]
            for picks in ((0, 1, 2, 1), (2, 2, 1, 3))
        )
        sign = self._by_line(line, (-1, 1, -1, -1), self.element)

        def body(piece: Piece) -> None:
            a, b = (
                [x.at(row * self.rows + piece.start).load(piece.lanes, piece.mask) for x in xs]
                for xs in (first, second)
            )
            combined = [f.multiply_add(y, sign, x) for x, y in zip(a, b)]
            _store_planes(winograd.of_inputs(*combined), target.at(piece.start), self.left_plane)

        self._each_vector(self.channels, self.rows, row, body)

    def _transform_gradients(self, square: Val, line: Val, column: Val, target: Pointer) -> None:
        f, (buffer, layout), (image, y, x) = self.f, self.step.operands[1], self.place(square)
        images, rows, columns, _ = layout.factor((self.images, self.height, self.width, self.features)) or []
        start = f.pointer(buffer).at(offset_of(images, image) + layout.offset + column * self.columns)
        ys, xs = (y, self.second(y, self.height)), (x, self.second(x, self.width))
        # One line of `of_gradients` down the square, as weights. Past an edge the gradient is zero.
        upper, lower = (self._by_line(line, signs, self.element) for signs in ((1, 1, 1, 0), (0, 1, -1, -1)))
        lower = f.select(ys[1] > y, lower, 0)

        def body(piece: Piece) -> None:
            def load(i: int, j: int) -> Val:
                place = start.at(offset_of(rows, ys[i]) + offset_of(columns, xs[j]))
                return place.at(piece.start).load(piece.lanes, piece.mask)

            left, right = (f.multiply_add(load(1, j), lower, load(0, j) * upper) for j in (0, 1))
            right = right if sizes.divides(2, self.width) else f.select(xs[1] > x, right, 0)
            _store_planes(winograd.of_gradients(left, right), target.at(piece.start), self.right_plane)

        self._each_vector(self.features, self.columns, column, body)

    @contextmanager
    def _each_channel(self, row: Val, step: int) -> Iterator[Any]:
        with self.f.loop(0, self.f.smaller(self.channels - row * self.rows, self.rows), step) as channel:
            yield channel

    def _multiply(self, line: Val, row: Val, count: Val, add: Val) -> None:
        f, tile = self.f, self.tile
        with f.loop(0, 4) as j, f.loop(0, self.panels) as panel, self._each_channel(row, tile.rows) as channel:
            c = self.totals.at((line * 4 + j) * self.total_plane + panel * self.panel_size + channel * tile.width)
            a, b = self.left.at(j * self.left_plane + channel), self.right.at(j * self.right_plane + panel * tile.width)
            multiply(tile, [a], 1, (Level(count, self.rows),), b, self.panels * tile.width, c, add)

    def _finish(self, part: Val, row: Val, column: Val) -> None:
        f, width, size = self.f, self.tile.width, self.channels * self.features
        with self._each_channel(row, 1) as channel:
            first = (part * 9 * self.channels + row * self.rows + channel) * self.features + column * self.columns

            def body(piece: Piece) -> None:
                totals = self.totals.at(piece.start // width * self.panel_size + channel * width + piece.start % width)
                points = [totals.at(k * self.total_plane).load(piece.lanes) for k in range(POINTS)]
                target = f.pointer(self.step.result.buffer).at(first + piece.start)
                _store_planes(both_ways(winograd.to_filter_gradients, points), target, size, piece.mask)

            self._each_vector(self.features, self.columns, column, body)


def emit_convolution(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates a convolution, and the elementwise steps after it."""
    return _Convolution(f, kernel).emit()


def emit_filter_gradient(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the parts of a filter's gradient."""
    return _FilterGradient(f, kernel).emit()


def emit_packing(f: KernelFunction, kernel: Kernel) -> Work:
    """Transforms filters into panels. The columns past the edge are left unset."""
    step, element = kernel.main_step, Type.of(kernel.main_step.result.buffer.dtype)
    (_, channels, features), (buffer, layout), width = step.extents, step.operands[0], step.params["width"]
    taps, rows, _ = layout.factor(step.extents) or []
    panels, lanes = ceil_div(features, width), f.machine.lanes(element)
    with f.loop(f.first, f.stop) as item:
        panel, channel = item // channels, item % channels
        source = f.pointer(buffer).at(offset_of(rows, channel) + panel * width + layout.offset)

        def body(piece: Piece) -> None:
            square = [source.at(piece.start).at(offset_of(taps, k)).load(piece.lanes, piece.mask) for k in range(9)]
            target = f.pointer(step.result.buffer).at(item * width + piece.start)
            _store_planes(both_ways(winograd.of_filters, square), target, panels * channels * width)

        for_panel(f, features, width, panel, lambda count: sweep(f, count, lanes, body))
    return Work(panels * channels, 2 * _TRANSFORM_CYCLES * width / lanes)
