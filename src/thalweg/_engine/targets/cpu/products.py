"""The matrix-product kernel. Through the left operand's layout it also serves every convolution.

A work item is a block of rows by one panel of columns. For each stretch of the depth it packs the panel, unless that
can be read in place, and then runs the register tile down the rows. A finished tile goes from the first-level cache
through the fused elementwise steps to memory.

Each element is a chain of multiply-adds within a stretch, plus the earlier stretches. Only the depth's layout decides
the stretches, so tiles, blocks and threads never change a result.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size, ceil_div, typical
from thalweg._engine.compiler.layout import Level, Levels, stride_of
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Evaluator, Piece, Position, cycles_per_vector, offset_of, sweep
from thalweg._engine.targets.cpu.machine import Machine
from thalweg._engine.targets.cpu.transposing import transposer
from thalweg._engine.targets.language import ADDRESS, BOOL, INDEX, Function, Module, Pointer, Type, Val, Variable

_STRETCH = 512  # the most depth that is summed in one chain; a panel of it stays in the second-level cache
_MOST_ROWS = 12  # in a tile: each may need an address register
_BLOCK_ROWS = 768
_UNCUT = Level(1, 0)


class Tile(NamedTuple):
    """The accumulators: rows of vectors."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def cycles(self) -> float:
        """For one step of depth, with two multiply-adds and two loads a cycle, and a latency of four."""
        return max(self.rows * self.vectors / 2, (self.rows + self.vectors) / 1.6, 4) + 0.3


@functools.lru_cache(1024)
def choose_tile(machine: Machine, element: Type, rows: int, columns: int, width: int | None = None) -> Tile:
    """The tile that covers a result in the fewest cycles."""
    lanes = machine.lanes(element)
    tiles = [
        Tile(height, vectors, lanes)
        for vectors in ([width // lanes] if width else range(1, 5))
        for height in range(1, min((machine.registers - vectors - 1) // vectors, _MOST_ROWS) + 1)
    ]
    return min(tiles, key=lambda tile: ceil_div(rows, tile.rows) * ceil_div(columns, tile.width) * tile.cycles)


class _Stretches(NamedTuple):
    """The depth's levels: `outer` ones, one that is cut into pieces of `step`, and `inner` ones that are kept whole."""

    outer: Levels
    cut: Level
    step: int
    inner: Levels

    @classmethod
    def of(cls, levels: Levels) -> _Stretches:
        # Cutting a level that would have fitted changes nothing, so a symbolic batch is cut without a guard.
        whole, least = len(levels), int(bool(levels) and isinstance(levels[0].size, sizes.Symbolic))
        while whole > least and math.prod(level.size for level in levels[whole - 1 :]) <= _STRETCH:
            whole -= 1
        if not whole:
            return cls((), _UNCUT, 1, levels)
        # At sizes where two levels would merge, the stretches differ. Testing for 0 records that as a guard.
        for a, b in itertools.pairwise(levels):
            bool(a.stride - b.size * b.stride)
        inner = levels[whole:]
        return cls(levels[: whole - 1], levels[whole - 1], _STRETCH // int(math.prod(x.size for x in inner)), inner)

    @property
    def cuts(self) -> Size:
        return ceil_div(self.cut.size, self.step)

    @property
    def count(self) -> Size:
        return math.prod(level.size for level in self.outer) * self.cuts

    @property
    def unit(self) -> Size:
        return math.prod(level.size for level in self.inner)


def _register_tile(
    module: Module, element: Type, tile: Tile, row_stride: Size | None, depth: Levels, adds: bool
) -> Function:
    """`(c, b, b_stride, add, *counts, *a)` sets a tile of `c` to a product, or adds one to it.

    `a` is one address for each row, or just the first if rows are `row_stride` apart. The loop counts are arguments, so
    that products of different sizes share this code.
    """
    addresses = tile.rows if row_stride is None else 1
    f = Function(module, ADDRESS, ADDRESS, INDEX, BOOL, *[INDEX] * len(depth), *[ADDRESS] * addresses)
    (c, b, b_stride, add), counts = f.parameters[:4], f.parameters[4:-addresses]
    rows = [Pointer(address, element) for address in f.parameters[-addresses:]]
    totals = [[Variable(f.value(0, element.by(tile.lanes))) for _ in range(tile.vectors)] for _ in range(tile.rows)]
    b_row = Variable(b)
    with contextlib.ExitStack() as loops:
        offset = sum(loops.enter_context(f.loop(0, count)) * level.stride for count, level in zip(counts, depth))
        here = Pointer(b_row.get(), element)
        right = [here.at(j * tile.lanes).load(tile.lanes) for j in range(tile.vectors)]
        b_row.set(here.at(b_stride).address)
        for i, row in enumerate(totals):
            left = (rows[i].at(offset) if row_stride is None else rows[0].at(offset).at(i * row_stride)).load()
            for total, vector in zip(row, right):
                so_far = total.get()
                total.set(f.math("fmuladd", left, vector, so_far) if element.kind == "f" else left * vector + so_far)
    places = [
        (total, Pointer(c, element).at(i * tile.width + j * tile.lanes))
        for i, row in enumerate(totals)
        for j, total in enumerate(row)
    ]
    if adds:
        with f.when(add):
            for total, place in places:
                total.set(total.get() + place.load(tile.lanes))
    for total, place in places:
        place.store(total.get())
    return f


class _Product:
    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        self.f, self.kernel, self.step = f, kernel, kernel.main_step
        self.batch, self.rows, self.depth, self.columns = self.step.extents
        self.a, self.b = self.step.operands
        self.element = Type.of(self.a.buffer.dtype)
        self.tile = choose_tile(
            f.machine, self.element, typical(self.rows), typical(self.columns), self.step.params.get("width")
        )
        self.panels = ceil_div(self.columns, self.tile.width)
        self.a_batch, self.a_rows, a_depth = self.a.layout.factor((self.batch, self.rows, self.depth)) or []
        self.stretches = _Stretches.of(a_depth)
        self.epilogue = [step for step in kernel.steps if step is not self.step]
        self.b_stride = self._stride_in_place()
        self.packs = self._needs_packing(typical(self.rows))
        self.block_tiles = self._choose_block()
        # Scratch holds a panel, and then one tile; or, if sums are carried between stretches, a block of them.
        self.panel_elements = 0 if not self.packs else (_STRETCH + self.tile.lanes) * self.tile.width
        self.carries = self.stretches.cut is not _UNCUT

    @functools.cached_property
    def b_parts(self) -> list[Levels]:
        return self.b.layout.factor((self.batch, self.depth, self.columns)) or []

    def _stride_in_place(self) -> Size | None:
        """The distance between a panel's rows, if the register tile can read them where they are."""
        if "width" in self.step.params:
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
        finishing = self.tile.rows * self.tile.vectors * cycles_per_vector(self.kernel, self.epilogue)
        return tiles * (typical(self.depth) * self.tile.cycles + finishing) + typical(self.depth) * (packing + 4)

    def _choose_block(self) -> int:
        """How many tiles of rows an item has: few enough to balance the threads, many enough to repay packing."""
        tiles, threads = ceil_div(typical(self.rows), self.tile.rows), self.f.machine.threads
        fewest = ceil_div(tiles * self.tile.rows, _BLOCK_ROWS)

        def time(block: int) -> float:
            items = typical(self.batch * self.panels) * ceil_div(tiles, block)
            return (ceil_div(items, threads) + 0.1 * (threads > 1)) * self._item_cycles(block)

        return min({ceil_div(tiles, blocks) for blocks in range(fewest, fewest + 4 * threads)}, key=time)

    def emit(self) -> Work:
        f, tile, stretches = self.f, self.tile, self.stretches
        block_rows = self.block_tiles * tile.rows
        blocks = ceil_div(self.rows, block_rows)
        with f.loop(f.first, f.stop) as item, f.loop(0, stretches.count) as stretch:
            panel, block, batch = item % self.panels, item // self.panels % blocks, item // (self.panels * blocks)
            outer, cut = (
                (stretch // stretches.cuts, stretch % stretches.cuts * stretches.step) if self.carries else (0, 0)
            )
            units = f.smaller(f.value(stretches.cut.size) - cut, stretches.step) if self.carries else 1
            b = self._panel(batch, panel, (outer * stretches.cut.size + cut) * stretches.unit, units * stretches.unit)
            a_offset = offset_of(self.a_batch, batch) + offset_of(stretches.outer, outer) + cut * stretches.cut.stride
            a = f.pointer(self.a.buffer).at(a_offset + self.a.layout.offset)
            first_row = block * block_rows
            with f.loop(first_row, f.smaller(first_row + block_rows, self.rows), tile.rows) as row:
                c = f.scratch(self.element).at(
                    self.panel_elements + ((row - first_row) * tile.width if self.carries else 0)
                )
                self._multiply(a, row, b, c, units, f.value(stretch) > 0)
                with f.when(stretch.equals(stretches.count - 1)) if self.carries else contextlib.nullcontext():
                    self._finish(c, batch, row, panel)
        scratch = self.panel_elements + (block_rows if self.carries else tile.rows) * tile.width
        return Work(
            self.batch * blocks * self.panels, self._item_cycles(self.block_tiles), scratch * self.element.bits // 8
        )

    def _for_panel(self, panel: Val, body: Callable[[Any], None]) -> None:
        """Emits `body(columns)` for the panel's width, which is constant where it can be."""
        f, width = self.f, self.tile.width
        if sizes.divides(width, self.columns):
            body(width)
        elif not isinstance(self.columns, int):
            body(f.smaller(f.value(self.columns) - panel * width, width))
        elif self.columns < width:
            body(self.columns)
        else:
            with f.when(panel < self.panels - 1):
                body(width)
            with f.when(panel.equals(self.panels - 1)):
                body(self.columns % width)

    def _panel(self, batch: Val, panel: Val, start: Any, count: Any) -> tuple[Pointer, Any]:
        """The right operand's rows from `start` on, and their stride. Columns past its edge are garbage."""
        f, width = self.f, self.tile.width
        b = f.pointer(self.b.buffer).at(self.b.layout.offset)
        if "width" in self.step.params:
            return b.at(((batch * self.panels + panel) * self.depth + start) * width), width
        b = b.at(offset_of(self.b_parts[0], batch) + offset_of(self.b_parts[2], panel * width))
        if not self.packs:
            return b.at(start * self.b_stride), self.b_stride
        packed = f.scratch(self.element)
        if self.b_stride is None or isinstance(self.rows, int):
            self._pack(b, packed, panel, start, count)
            return packed, width
        packs = self._needs_packing(f.value(self.rows))
        with f.when(packs):
            self._pack(b, packed, panel, start, count)
        address = f.select(packs, packed.address, b.at(start * self.b_stride).address)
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

        self._for_panel(panel, copy_rows)

    def _multiply(self, a: Pointer, row: Val, b: tuple[Pointer, Any], c: Pointer, units: Any, add: Val) -> None:
        f, stretches = self.f, self.stretches
        depth = (stretches.cut,) * self.carries + stretches.inner
        counts = [units] * self.carries + [level.size for level in stretches.inner]
        evenly_spaced = not self.a_rows or sizes.divides(self.tile.rows, self.a_rows[-1].size)
        row_stride = stride_of(self.a_rows[-1:]) if evenly_spaced else None

        def run(tile: Tile) -> None:
            # Unless they are evenly spaced, each row has its own address, and rows past the edge repeat the last.
            rows = [row] if evenly_spaced else [f.smaller(row + i, self.rows - 1) for i in range(tile.rows)]
            starts = [a.at(offset_of(self.a_rows, r)).address for r in rows]
            code = _register_tile(f.module, self.element, tile, row_stride, depth, self.carries)
            f.call(code, c.address, b[0].address, b[1], add, *counts, *starts)

        if evenly_spaced or isinstance(self.rows, int) or self.tile.rows < 4:
            run(self.tile)
            return
        # The tile was chosen for many rows, but there may be few.
        short = self.tile._replace(rows=self.tile.rows // 2)
        with f.when(row + short.rows < self.rows):
            run(self.tile)
        with f.when(row + short.rows >= self.rows):
            run(short)

    def _finish(self, c: Pointer, batch: Val, row: Val, panel: Val) -> None:
        f, tile = self.f, self.tile
        extents = (self.batch * self.rows, self.columns)
        # Unrolling a long epilogue would cost more in compiling than it saves in running.
        unroll = tile.vectors if cycles_per_vector(self.kernel, self.epilogue) < 16 else 1

        def finish_rows(columns: Any) -> None:
            with f.loop(0, f.smaller(f.value(self.rows) - row, tile.rows)) as i:

                def body(piece: Piece) -> None:
                    placed = piece._replace(start=panel * tile.width + piece.start)
                    evaluator = Evaluator(f, self.kernel, Position(extents, [batch * self.rows + row + i], placed), {})
                    evaluator.provide(self.step, c.at(i * tile.width + piece.start).load(piece.lanes))
                    evaluator.compute(self.epilogue)
                    evaluator.store(self.kernel.steps)

                sweep(f, columns, tile.lanes, body, unroll)

        self._for_panel(panel, finish_rows)


def emit_product(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates a matrix product, and the elementwise steps after it."""
    return _Product(f, kernel).emit()
