"""The matrix-product kernel. Through the left operand's layout it also serves convolutions.

A work item is a block of rows by a group of panels of columns; with wide vectors, a group is one panel. For each
stretch of the depth it packs the panels, unless they can be read in place, and then runs the register tile across them
and down the rows. `compiler/stretches.py` fixes the order of the sums, so tiles, blocks and threads never change a
result.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import CACHE_LINE
from thalweg._engine.base.sizes import Size, ceil_div, typical
from thalweg._engine.compiler.layout import Level, Levels, in_words, stride_of
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.compiler.stretches import STRETCH, Stretches
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.machine import NEAR_BYTES
from thalweg._engine.targets.cpu.tiles import Ahead, Epilogue, Tile, choose_tile, multiply
from thalweg._engine.targets.cpu.transposing import transposer
from thalweg._engine.targets.cpu.vectors import for_panel, sweep
from thalweg._engine.targets.evaluation import Piece, offset_of
from thalweg._engine.targets.language import Pointer, Type, Val

_BLOCK_ROWS = 768
_STEPS_AHEAD = 6  # more lines than this, a power of two apart, would push each other out of the first-level cache


class _Product:
    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        self.f, self.step = f, kernel.main_step
        self.batch, self.rows, self.depth, self.columns = self.step.extents
        self.a, self.b = self.step.operands
        self.parts, self.is_packed = self.step.params.get("parts", 1), "width" in self.step.params
        self.element = Type.of(self.b.buffer.dtype)  # a narrow left operand is read by words too
        self.a_layout = in_words(self.a.layout, self._bytes(1) // self.a.buffer.dtype.itemsize) or self.a.layout
        self.a_batch, self.a_rows, a_depth = self.a_layout.factor((self.batch, self.rows, self.depth)) or []
        self.stretches = Stretches.of(a_depth)
        run = self.a_rows[-1].size if len(self.a_rows) > 1 and isinstance(self.a_rows[-1].size, int) else 0
        width, depth = self.step.params.get("width"), min(typical(self.depth), STRETCH)
        self.tile = choose_tile(f.machine, self.element, typical(self.rows), typical(self.columns), width, depth, run)
        self.panels = ceil_div(self.columns, self.tile.width)
        self.epilogue = Epilogue(f, kernel, self.tile)
        self.b_stride = self._stride_in_place()
        self.packs = self._needs_packing(typical(self.rows))
        self.carries = self.stretches.is_cut
        self.is_transposed = stride_of(self.a_rows[-1:]) == 1
        self.block_tiles, self.group = self._choose_item()
        self.copies = self.is_transposed and self.group > 1
        # Scratch holds a group's panels, a copy of one tile's left operand, and then one tile of results; or, if sums
        # are carried between stretches, an item's.
        deepest = STRETCH if self.carries or not isinstance(self.depth, int) else self.depth
        self.panel_elements = 0 if not self.packs else (deepest + self.tile.lanes) * self.tile.width
        self.copy_start = self.group * self.panel_elements
        self.sums_start = self.copy_start + self.copies * STRETCH * self.tile.rows

    @functools.cached_property
    def b_parts(self) -> list[Levels]:
        return self.b.layout.factor((self.batch, self.depth, self.columns)) or []

    def _bytes(self, count: Size) -> int:
        return typical(count) * self.element.bits // 8

    def _stride_in_place(self) -> Size | None:
        """The distance between a panel's rows, if the register tile can read them where they are."""
        if self.is_packed:
            return self.tile.width
        _, down, across = self.b_parts
        stride = stride_of(down)
        if stride is None or stride_of(across) != 1 or not sizes.divides(self.tile.width, self.columns):
            return None
        return stride

    def _needs_packing(self, rows: Any) -> Any:
        """Whether to pack for so many rows. A panel that is used once or twice doesn't repay it."""
        if self.b_stride is None:
            return True
        return typical(self.b_stride) != self.tile.width and rows > 2 * self.tile.rows

    def _item_cycles(self, tiles: int, group: int) -> float:
        packing = 0 if not self.packs else self.tile.vectors * (2 if stride_of(self.b_parts[2]) == 1 else 4)
        finishing = self.tile.rows * self.tile.vectors * self.epilogue.cycles
        depth, fetching = typical(self.depth) / self.parts, (2 if self.is_transposed else 0.2) * self._is_narrow
        return (
            group * (tiles * (depth * self.tile.cycles + finishing) + depth * (packing + 4)) + tiles * depth * fetching
        )

    @property
    def _is_narrow(self) -> bool:
        """Whether a tile does so little for each element of the left operand that fetching those can hold it up."""
        return self._bytes(self.tile.width) < 2 * CACHE_LINE

    def _most_rows(self) -> int:
        """A block's rows are read again for each panel, and its results are written a panel's width at a time."""
        if self.packs or typical(self.panels) == 1:
            return _BLOCK_ROWS
        if self._bytes(self.depth * self.columns) <= NEAR_BYTES // 2:  # the panels stay near by themselves
            return 4 * self.tile.rows
        return min(
            max(NEAR_BYTES * typical(self.rows * self.batch) // self._bytes(self.a.buffer.count), 96), _BLOCK_ROWS
        )

    def _choose_item(self) -> tuple[int, int]:
        """An item's tiles of rows, and its panels: few enough to balance the threads, many enough to repay fetching."""
        tiles, panels = ceil_div(typical(self.rows), self.tile.rows), typical(self.panels)
        fewest, threads = ceil_div(tiles * self.tile.rows, self._most_rows()), self.f.machine.threads
        panel_bytes = self._bytes(min(typical(self.depth), STRETCH) * self.tile.width)
        widest = NEAR_BYTES // 2 // panel_bytes if self._is_narrow and (self.is_transposed or self.packs) else 1

        def time(item: tuple[int, int]) -> float:
            items = self.parts * typical(self.batch) * ceil_div(panels, item[1]) * ceil_div(tiles, item[0])
            return (ceil_div(items, threads) + 0.1 * (threads > 1)) * self._item_cycles(*item)

        blocks = {ceil_div(tiles, n) for n in range(fewest, fewest + 4 * threads)}
        groups = {ceil_div(panels, max(round(panels / widest), 1) + n) for n in range(2 * threads)}
        return min(itertools.product(blocks, groups), key=time)

    def emit(self) -> Work:
        f, tile, count = self.f, self.tile, self.stretches.count
        blocks, groups = ceil_div(self.rows, self.block_tiles * tile.rows), ceil_div(self.panels, self.group)
        with f.loop(f.first, f.stop) as item:
            group, block, matrix = item % groups, item // groups % blocks, item // (groups * blocks)
            first, stop = 0, count
            if self.parts > 1:
                first, stop = ((matrix // self.batch + k) * count // self.parts for k in (0, 1))
                if not isinstance(count, int):
                    with f.when(first >= stop), self._each_panel(group) as (_, panel):
                        self._store_zeros(matrix, block, panel)
            with f.when(first < stop) if self.parts > 1 else contextlib.nullcontext(), f.loop(first, stop) as stretch:
                self._stretch(matrix, block, group, f.value(stretch), first, stop)
        scratch = self.sums_start + (self.block_tiles * self.group if self.carries else 1) * tile.rows * tile.width
        items = self.parts * self.batch * blocks * groups
        return Work(items, self._item_cycles(self.block_tiles, self.group), self._bytes(scratch))

    @contextlib.contextmanager
    def _each_panel(self, group: Val) -> Iterator[tuple[Any, Val]]:
        """Yields a panel's number within the group, and among all."""
        first, is_full = group * self.group, sizes.divides(self.group, self.panels)
        with self.f.loop(
            0, self.group if is_full else self.f.smaller(self.f.value(self.panels) - first, self.group)
        ) as i:
            yield i, first + i

    def _rows_of(self, block: Val) -> tuple[Val, Val]:
        height = self.block_tiles * self.tile.rows
        return block * height, self.f.smaller(block * height + height, self.rows)

    def _store_zeros(self, matrix: Val, block: Val, panel: Val) -> None:
        """The result of a part that has no stretch."""
        f, zeros = self.f, self.f.scratch(self.element)
        zeros.store(f.value(0, self.element.by(self.tile.width)))
        with f.loop(*self._rows_of(block)) as row:
            finish = functools.partial(self.epilogue.finish, zeros, [matrix * self.rows + row], panel)
            for_panel(f, self.columns, self.tile.width, panel, finish)

    def _place(self, stretch: Val) -> tuple[Any, Any, Any]:
        """Where a stretch starts: along the outer levels, along the one that is cut, and along the whole depth."""
        of = self.stretches
        outer, cut = (stretch // of.cuts, stretch % of.cuts * of.step) if self.carries else (0, 0)
        return outer, cut, (outer * of.cut.size + cut) * of.unit

    def _stretch(self, matrix: Val, block: Val, group: Val, stretch: Val, first: Any, stop: Any) -> None:
        """Runs down a block for one of the stretches from `first` up to `stop`."""
        f, tile, stretches = self.f, self.tile, self.stretches
        batch = matrix % self.batch if self.parts > 1 else matrix
        outer, cut, start = self._place(stretch)
        units = f.smaller(f.value(stretches.cut.size) - cut, stretches.step) if self.carries else 1
        depth = (Level(units, stretches.cut.stride),) * self.carries + stretches.inner
        steps = units * stretches.unit
        packs = self.packs
        if packs and self.b_stride is not None and not isinstance(self.rows, int):
            packs = self._needs_packing(f.value(self.rows))
        if packs is not False:
            with contextlib.nullcontext() if packs is True else f.when(packs), self._each_panel(group) as (i, panel):
                self._pack(self._corner(batch, panel, 0), self._packed(i), panel, start, steps)
        a_offset = offset_of(self.a_batch, batch) + offset_of(stretches.outer, outer) + cut * stretches.cut.stride
        a = Pointer(f.pointer(self.a.buffer).address, self.element).at(a_offset + self.a_layout.offset)
        first_row, last = self._rows_of(block)[0], stretch.equals(stop - 1)
        next_start = f.select(last, self._place(f.value(first))[2], start + steps)
        with f.loop(*self._rows_of(block), tile.rows) as row, self._each_panel(group) as (place, panel):
            number = (row - first_row) // tile.rows
            slot = (number * self.group + place) * tile.rows * tile.width if self.carries else 0
            c = f.scratch(self.element).at(self.sums_start + slot)
            height = f.smaller(f.value(self.rows) - row, tile.rows)
            if self.epilogue.distant and typical(self.depth) >= 8:
                with f.when(last) if self.carries else contextlib.nullcontext(), f.loop(0, height) as i:
                    self.epilogue.ask_for([matrix * self.rows + row + i], panel)
            following = self._corner(batch, f.select(last, panel + self.group, panel), next_start)
            ahead = self._ahead(a.at(offset_of(self.a_rows, row)), following, steps, number)
            b, b_stride = self._panel(packs, self._corner(batch, panel, start), self._packed(place))
            add, types = stretch > first if self.carries else None, self.step.params.get("types")
            by_panel = functools.partial(multiply, b=b, b_stride=b_stride, c=c, add=add, ahead=ahead, types=types)
            self._multiply(by_panel, a, row, depth, place)

            def finish_rows(columns: Any) -> None:
                with f.loop(0, height) as i:
                    self.epilogue.finish(c.at(i * tile.width), [matrix * self.rows + row + i], panel, columns)

            with f.when(last) if self.carries else contextlib.nullcontext():
                for_panel(f, self.columns, tile.width, panel, finish_rows)

    def _ahead(self, a: Pointer, following: Pointer, steps: Any, number: Val) -> Ahead | None:
        """What the processor would not foresee: the `following` panel, or a transposed left operand's next lines."""
        f, size, line = self.f, self._bytes(1), CACHE_LINE // self._bytes(1)
        along = (self.stretches.inner or (self.stretches.cut,))[-1].stride
        strides_once = self.is_transposed and len(self.stretches.inner) + self.carries == 1
        left = Ahead(a.at(self.tile.rows + line), along * size) if strides_once and not self._is_narrow else None
        lines = ceil_div(self.tile.width, line)
        if self.b.buffer.span <= NEAR_BYTES // 2 or self.block_tiles < 2:
            return left
        if self.is_packed:
            return left or Ahead.share(following, steps, self.tile, number, self.block_tiles)
        if (down := stride_of(self.b_parts[1])) is None or stride_of(self.b_parts[2]) != 1:
            return left
        # Each of a block's last tiles asks for one line of every row. The others, if idle, ask for what is near.
        from_end, other = self.block_tiles - 1 - number, left or Ahead(f.scratch(self.element), 0)
        start = f.select(from_end < lines, following.at(from_end * line).address, other.start.address)
        return Ahead(Pointer(start, self.element), f.select(from_end < lines, down * size, other.stride))

    def _corner(self, batch: Val, panel: Any, start: Any) -> Pointer:
        """Where a panel's row is in the right operand."""
        b, width = self.f.pointer(self.b.buffer).at(self.b.layout.offset), self.tile.width
        if self.is_packed:
            return b.at(((batch * self.panels + panel) * self.depth + start) * width)
        return b.at(sum(map(offset_of, self.b_parts, (batch, start, panel * width))))

    def _packed(self, place: Any) -> Pointer:
        """Where one of a group's panels is packed. Its columns past the operand's edge are garbage."""
        return self.f.scratch(self.element).at(place * self.panel_elements)

    def _panel(self, packs: Any, in_place: Pointer, packed: Pointer) -> tuple[Pointer, Any]:
        """The rows that the tile reads, and their stride. `packs` may not be known until the code runs."""
        if isinstance(packs, bool):
            return (packed, self.tile.width) if packs else (in_place, self.b_stride)
        address = self.f.select(packs, packed.address, in_place.address)
        return Pointer(address, self.element), self.f.select(packs, self.tile.width, self.b_stride)

    def _pack(self, b: Pointer, packed: Pointer, panel: Val, start: Any, count: Any) -> None:
        f, tile, (_, down, across) = self.f, self.tile, self.b_parts
        if across and stride_of(across) != 1:
            whole = sizes.divides(tile.lanes, self.stretches.unit if self.stretches.inner else self.depth)
            columns = f.smaller(f.value(self.columns) - panel * tile.width, tile.width)
            turn = transposer(f.module, self.element, tile.lanes, tile.width, whole)
            f.call(turn, packed.address, b.at(start).address, across[0].stride, columns, count)
            return

        def copy_rows(columns: Any) -> None:
            with f.loop(0, count) as k:
                source, target = b.at(offset_of(down, start + k)), packed.at(k * tile.width)

                def copy(piece: Piece) -> None:
                    target.at(piece.start).store(source.at(piece.start).load(piece.lanes, piece.mask))

                sweep(f, columns, tile.lanes, copy, tile.vectors)

        for_panel(f, self.columns, tile.width, panel, copy_rows)

    def _multiply(self, by_panel: Callable[..., None], a: Pointer, row: Val, depth: Levels, place: Any) -> None:
        """Runs the tile at a row, for the panel at a place in its group. `by_panel` takes the tile's left operand."""
        f, tile = self.f, self.tile
        evenly_spaced = not self.a_rows or sizes.divides(tile.rows, self.a_rows[-1].size)

        def in_place(tile: Tile) -> None:
            # Unless they are evenly spaced, each row has its own address, and rows past the edge repeat the last.
            rows = [row] if evenly_spaced else [f.smaller(row + i, self.rows - 1) for i in range(tile.rows)]
            starts = [a.at(offset_of(self.a_rows, r)) for r in rows]
            by_panel(tile, starts, stride_of(self.a_rows[-1:]) if evenly_spaced else None, depth)

        def through_copy() -> None:
            # Each step of a transposed operand is in another line, so the first panel leaves a dense copy for the rest.
            start, copy = a.at(offset_of(self.a_rows, row)), f.scratch(self.element).at(self.copy_start)
            along = depth[-1].stride if depth else 0
            soon = Ahead(start.at(_STEPS_AHEAD * along + tile.rows - 1), along * self._bytes(1))
            with f.when(place.equals(0)):
                by_panel(tile, [start], 1, depth, ahead=soon if len(depth) == 1 else None, copy=copy)
            with f.when(place > 0):
                by_panel(tile, [copy], 1, (Level(math.prod(level.size for level in depth), tile.rows),))

        if self.copies and evenly_spaced:
            through_copy()
        elif self.copies:
            run = self.a_rows[-1].size
            with f.when(adjacent := row % run + tile.rows <= run):
                through_copy()
            with f.when(~adjacent):
                in_place(tile)
        elif evenly_spaced or isinstance(self.rows, int) or tile.rows < 4:
            in_place(tile)
        else:  # the tile was chosen for many rows, but there may be few
            short = tile._replace(rows=tile.rows // 2)
            with f.when(row + short.rows < self.rows):
                in_place(tile)
            with f.when(row + short.rows >= self.rows):
                in_place(short)


def emit_product(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates a matrix product, and the elementwise steps after it."""
    return _Product(f, kernel).emit()
