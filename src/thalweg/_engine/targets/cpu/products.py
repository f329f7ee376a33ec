"""The matrix-product kernel. Through the left operand's layout it also serves convolutions.

A work item is a block of rows by one panel of columns. For each stretch of the depth it packs the panel, unless that
can be read in place, and then runs the register tile down the rows. `compiler/stretches.py` fixes the order of the
sums, so tiles, blocks and threads never change a result.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import CACHE_LINE
from thalweg._engine.base.sizes import Size, ceil_div, typical
from thalweg._engine.compiler.layout import Level, Levels, in_words, stride_of
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.compiler.stretches import STRETCH, Stretches
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.machine import NEAR_BYTES
from thalweg._engine.targets.cpu.tiles import Ahead, Epilogue, Tile, choose_tile, for_panel, multiply
from thalweg._engine.targets.cpu.transposing import transposer
from thalweg._engine.targets.cpu.vectors import sweep
from thalweg._engine.targets.evaluation import Piece, offset_of
from thalweg._engine.targets.language import Pointer, Type, Val

_BLOCK_ROWS = 768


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
        self.block_tiles = self._choose_block()
        # Scratch holds a panel, and then one tile; or, if sums are carried between stretches, a block of them.
        self.panel_elements = 0 if not self.packs else (STRETCH + self.tile.lanes) * self.tile.width
        self.carries = self.stretches.is_cut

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

    def _item_cycles(self, tiles: int) -> float:
        packing = 0 if not self.packs else self.tile.vectors * (2 if stride_of(self.b_parts[2]) == 1 else 4)
        finishing = self.tile.rows * self.tile.vectors * self.epilogue.cycles
        depth = typical(self.depth) / self.parts
        return tiles * (depth * self.tile.cycles + finishing) + depth * (packing + 4)

    def _most_rows(self) -> int:
        """A block's rows are read again for each panel, and its results are written a panel's width at a time."""
        if self.packs or typical(self.panels) == 1:
            return _BLOCK_ROWS
        if self._bytes(self.depth * self.columns) <= NEAR_BYTES // 2:  # the panels stay near by themselves
            return 4 * self.tile.rows
        return min(
            max(NEAR_BYTES * typical(self.rows * self.batch) // self._bytes(self.a.buffer.count), 96), _BLOCK_ROWS
        )

    def _choose_block(self) -> int:
        """How many tiles of rows an item has: few enough to balance the threads, many enough to repay packing."""
        tiles, threads = ceil_div(typical(self.rows), self.tile.rows), self.f.machine.threads
        fewest = ceil_div(tiles * self.tile.rows, self._most_rows())

        def time(block: int) -> float:
            items = self.parts * typical(self.batch * self.panels) * ceil_div(tiles, block)
            return (ceil_div(items, threads) + 0.1 * (threads > 1)) * self._item_cycles(block)

        return min({ceil_div(tiles, blocks) for blocks in range(fewest, fewest + 4 * threads)}, key=time)

    def emit(self) -> Work:
        f, tile, count = self.f, self.tile, self.stretches.count
        blocks = ceil_div(self.rows, self.block_tiles * tile.rows)
        with f.loop(f.first, f.stop) as item:
            panel, block, matrix = item % self.panels, item // self.panels % blocks, item // (self.panels * blocks)
            first, stop = 0, count
            if self.parts > 1:
                first, stop = ((matrix // self.batch + k) * count // self.parts for k in (0, 1))
                if not isinstance(count, int):
                    with f.when(first >= stop):
                        self._store_zeros(matrix, block, panel)
            with f.when(first < stop) if self.parts > 1 else contextlib.nullcontext(), f.loop(first, stop) as stretch:
                self._stretch(matrix, block, panel, f.value(stretch), first, stop)
        scratch = self.panel_elements + (self.block_tiles if self.carries else 1) * tile.rows * tile.width
        items = self.parts * self.batch * blocks * self.panels
        return Work(items, self._item_cycles(self.block_tiles), self._bytes(scratch))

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

    def _stretch(self, matrix: Val, block: Val, panel: Val, stretch: Val, first: Any, stop: Any) -> None:
        """Runs down a block for one of the stretches from `first` up to `stop`."""
        f, tile, stretches = self.f, self.tile, self.stretches
        batch = matrix % self.batch if self.parts > 1 else matrix
        outer, cut, start = self._place(stretch)
        units = f.smaller(f.value(stretches.cut.size) - cut, stretches.step) if self.carries else 1
        depth = (Level(units, stretches.cut.stride),) * self.carries + stretches.inner
        steps = units * stretches.unit
        b, b_stride = self._panel(batch, panel, start, steps)
        a_offset = offset_of(self.a_batch, batch) + offset_of(stretches.outer, outer) + cut * stretches.cut.stride
        a = Pointer(f.pointer(self.a.buffer).address, self.element).at(a_offset + self.a_layout.offset)
        first_row, last = self._rows_of(block)[0], stretch.equals(stop - 1)
        next_start = f.select(last, self._place(f.value(first))[2], start + steps)
        following = self._corner(batch, f.select(last, panel + 1, panel), next_start)
        with f.loop(*self._rows_of(block), tile.rows) as row:
            c = f.scratch(self.element).at(
                self.panel_elements + ((row - first_row) * tile.width if self.carries else 0)
            )
            height = f.smaller(f.value(self.rows) - row, tile.rows)
            if self.epilogue.distant and typical(self.depth) >= 8:
                with f.when(last) if self.carries else contextlib.nullcontext(), f.loop(0, height) as i:
                    self.epilogue.ask_for([matrix * self.rows + row + i], panel)
            ahead = self._ahead(a.at(offset_of(self.a_rows, row)), following, steps, (row - first_row) // tile.rows)
            self._multiply(c, a, row, depth, b, b_stride, stretch > first if self.carries else None, ahead)

            def finish_rows(columns: Any) -> None:
                with f.loop(0, height) as i:
                    self.epilogue.finish(c.at(i * tile.width), [matrix * self.rows + row + i], panel, columns)

            with f.when(last) if self.carries else contextlib.nullcontext():
                for_panel(f, self.columns, tile.width, panel, finish_rows)

    def _ahead(self, a: Pointer, following: Pointer, steps: Any, number: Val) -> Ahead | None:
        """What the processor would not foresee: the `following` panel, or a transposed left operand's next lines."""
        f, size, line = self.f, self._bytes(1), CACHE_LINE // self._bytes(1)
        along = (self.stretches.inner or (self.stretches.cut,))[-1].stride
        is_transposed = stride_of(self.a_rows[-1:]) == 1 and len(self.stretches.inner) + self.carries == 1
        left = Ahead(a.at(self.tile.rows + line), along * size) if is_transposed else None
        lines = ceil_div(self.tile.width, line)
        if self.b.buffer.span <= NEAR_BYTES // 2 or self.block_tiles < 2:
            return left
        if self.is_packed:
            return left or Ahead.share(following, steps, self.tile, number, self.block_tiles)
        if (down := stride_of(self.b_parts[1])) is None or stride_of(self.b_parts[2]) != 1:
            return left
        # Each of a block's last tiles asks for one line of every row.
        from_end = self.block_tiles - 1 - number
        right = Ahead(following.at(f.smaller(from_end, lines - 1) * line), down * size)
        if left is None:
            return right
        start = f.select(from_end < lines, right.start.address, left.start.address)
        return Ahead(Pointer(start, self.element), f.select(from_end < lines, right.stride, left.stride))

    def _corner(self, batch: Val, panel: Any, start: Any) -> Pointer:
        """Where a panel's row is in the right operand."""
        b, width = self.f.pointer(self.b.buffer).at(self.b.layout.offset), self.tile.width
        if self.is_packed:
            return b.at(((batch * self.panels + panel) * self.depth + start) * width)
        return b.at(sum(map(offset_of, self.b_parts, (batch, start, panel * width))))

    def _panel(self, batch: Val, panel: Val, start: Any, count: Any) -> tuple[Pointer, Any]:
        """The right operand's rows from `start` on, and their stride. Columns past its edge are garbage."""
        f, width = self.f, self.tile.width
        if not self.packs:
            return self._corner(batch, panel, start), self.b_stride
        b, packed = self._corner(batch, panel, 0), f.scratch(self.element)
        if self.b_stride is None or isinstance(self.rows, int):
            self._pack(b, packed, panel, start, count)
            return packed, width
        packs = self._needs_packing(f.value(self.rows))
        with f.when(packs):
            self._pack(b, packed, panel, start, count)
        address = f.select(packs, packed.address, self._corner(batch, panel, start).address)
        return Pointer(address, self.element), f.select(packs, width, self.b_stride)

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

    def _multiply(self, c: Pointer, a: Pointer, row: Val, *operands: Any) -> None:
        f, rest = self.f, list[Any]((*operands, self.step.params.get("types")))
        evenly_spaced = not self.a_rows or sizes.divides(self.tile.rows, self.a_rows[-1].size)

        def run(tile: Tile) -> None:
            # Unless they are evenly spaced, each row has its own address, and rows past the edge repeat the last.
            rows = [row] if evenly_spaced else [f.smaller(row + i, self.rows - 1) for i in range(tile.rows)]
            starts = [a.at(offset_of(self.a_rows, r)) for r in rows]
            multiply(tile, c, starts, stride_of(self.a_rows[-1:]) if evenly_spaced else None, *rest)

        if evenly_spaced or isinstance(self.rows, int) or self.tile.rows < 4:
            run(self.tile)
            return
        # The tile was chosen for many rows, but there may be few.
        short = self.tile._replace(rows=self.tile.rows // 2)
        with f.when(row + short.rows < self.rows):
            run(self.tile)
        with f.when(row + short.rows >= self.rows):
            run(short)


def emit_product(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates a matrix product, and the elementwise steps after it."""
    return _Product(f, kernel).emit()
