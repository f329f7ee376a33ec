"""The register tile that every contraction runs, and the elementwise steps that follow it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine.base.arrays import CACHE_LINE
from thalweg._engine.base.sizes import Size, ceil_div
from thalweg._engine.compiler.layout import Levels
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction
from thalweg._engine.targets.cpu.machine import NEAR_BYTES, Machine
from thalweg._engine.targets.cpu.vectors import cycles_per_vector, sweep, useful_unroll
from thalweg._engine.targets.evaluation import Evaluator, Piece, Position, accesses
from thalweg._engine.targets.language import ADDRESS, BOOL, BYTE, INDEX, Function, Module, Pointer, Type, Val, Variable

_MOST_ROWS = 12  # in a tile: each may need an address register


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
def choose_tile(
    machine: Machine, element: Type, rows: int, columns: int, width: int | None = None, depth: int = 512, run: int = 0
) -> Tile:
    """The tile that covers a result in the fewest cycles. A `run` is how many rows at a time are evenly spaced."""
    lanes = machine.lanes(element)

    def cycles(tile: Tile) -> float:
        addressing = 16 + 6 * tile.rows * bool(run % tile.rows)
        return ceil_div(rows, tile.rows) * ceil_div(columns, tile.width) * (depth * tile.cycles + addressing)

    tiles = [
        Tile(height, vectors, lanes)
        for vectors in ([width // lanes] if width else range(1, 5))
        for height in range(1, (machine.registers - vectors - 1) // vectors + 1)
        if height <= _MOST_ROWS or (height <= 16 and run and not run % height)
    ]
    return min(tiles, key=cycles)


class Ahead(NamedTuple):
    """Memory to ask for while a tile runs: a line for each step of depth, `stride` bytes apart."""

    start: Pointer
    stride: Any

    @classmethod
    def share(cls, following: Pointer, depth: Any, tile: Tile, number: Any, tiles: int) -> Ahead:
        """One tile's share, of `tiles`, of the packed rows that the next ones will read."""
        stride = min(ceil_div(tile.width * following.element.bits // 8, tiles), CACHE_LINE)
        return cls(Pointer(following.address, BYTE).at(number * depth * stride), stride)


def multiply(
    tile: Tile,
    a: Sequence[Pointer],
    row_stride: Size | None,
    depth: Levels,
    b: Pointer,
    b_stride: Any,
    c: Pointer,
    add: Val | None = None,
    ahead: Ahead | None = None,
    types: tuple[str, str] | None = None,
    copy: Pointer | None = None,
) -> None:
    """Sets a dense tile `c` to a product, or adds one to it where `add` holds.

    `a` is one address for each row, or just the first if rows are `row_stride` apart. The sizes in `depth` may be
    values. They are passed as arguments, so that products of different sizes share the code. With `types`, each
    element is a word of narrow values. If the rows are adjacent, `copy` can receive each step's column of them.
    """
    f, strides = c.address.f, [level.stride for level in depth]
    options = add is not None, ahead is not None, copy is not None
    code = _register_tile(f.module, c.element, tile, row_stride, strides, types, *options)
    optional = [*[add] * (add is not None), *((ahead.start.address, ahead.stride) if ahead else ())]
    optional += [copy.address] if copy else []
    f.call(code, c.address, b.address, b_stride, *optional, *(x.size for x in depth), *(x.address for x in a))


def _add_words(left: Val, right: Val, total: Val, types: tuple[str, str]) -> Val:
    """Adds the products of the values in each lane's words."""
    f, lanes = total.f, total.type.lanes
    name, narrow = {
        ("uint8", "int8"): (f"x86.avx512.vpdpbusd.{32 * lanes}", f"<{4 * lanes} x i8>"),
        ("int8", "int8"): ("aarch64.neon.sdot.v4i32.v16i8", "<16 x i8>"),
        ("bfloat16", "bfloat16"): (f"x86.avx512bf16.dpbf16ps.{32 * lanes}", f"<{2 * lanes} x bfloat>"),
    }[types]
    x, y = (f.pure(total.type, f"bitcast {words} to {narrow}", words) for words in (left.widen(lanes), right))
    f.module.declarations[name] = f"declare {total.type} @llvm.{name}({total.type}, {narrow}, {narrow})"
    return f.effect(total.type, f"call {total.type} @llvm.{name}({total}, {narrow} {x.name}, {narrow} {y.name})")


def _register_tile(
    module: Module,
    element: Type,
    tile: Tile,
    row_stride: Size | None,
    strides: Sequence[Size],
    types: tuple[str, str] | None,
    adds: bool,
    asks: bool,
    copies: bool,
) -> Function:
    addresses = tile.rows if row_stride is None else 1
    optional = [*[BOOL] * adds, *[ADDRESS, INDEX] * asks, *[ADDRESS] * copies]
    f = Function(module, ADDRESS, ADDRESS, INDEX, *optional, *[INDEX] * len(strides), *[ADDRESS] * addresses)
    (c, b, b_stride), counts = f.parameters[:3], f.parameters[3 + len(optional) : -addresses]
    rows = [Pointer(address, element) for address in f.parameters[-addresses:]]
    totals = [[Variable(f.value(0, element.by(tile.lanes))) for _ in range(tile.vectors)] for _ in range(tile.rows)]
    b_row, wanted = Variable(b), Variable(f.parameters[3 + adds]) if asks else None
    copy = Variable(f.parameters[2 + len(optional)]) if copies else None
    with contextlib.ExitStack() as loops:
        offset = sum(loops.enter_context(f.loop(0, count)) * stride for count, stride in zip(counts, strides))
        here = Pointer(b_row.get(), element)
        right = [here.at(j * tile.lanes).load(tile.lanes) for j in range(tile.vectors)]
        b_row.set(here.at(b_stride).address)
        if wanted:
            (line := Pointer(wanted.get(), BYTE)).prefetch()
            wanted.set(line.at(f.parameters[4 + adds]).address)
        for i, row in enumerate(totals):
            left = (rows[i].at(offset) if row_stride is None else rows[0].at(offset).at(i * row_stride)).load()
            for total, vector in zip(row, right):
                total.set(
                    _add_words(left, vector, total.get(), types) if types else f.multiply_add(left, vector, total.get())
                )
        if copy:
            (target := Pointer(copy.get(), element)).store(rows[0].at(offset).load(tile.rows))
            copy.set(target.at(tile.rows).address)
    places = [
        (total, Pointer(c, element).at(i * tile.width + j * tile.lanes))
        for i, row in enumerate(totals)
        for j, total in enumerate(row)
    ]
    if adds:
        with f.when(f.parameters[3]):
            for total, place in places:
                total.set(total.get() + place.load(tile.lanes))
    for total, place in places:
        place.store(total.get())
    return f


class Epilogue:
    """Takes a product's results from the first-level cache, through the kernel's other steps, to memory."""

    def __init__(self, f: KernelFunction, kernel: Kernel, tile: Tile) -> None:
        self._f, self._kernel, self._tile = f, kernel, tile
        self._steps = [step for step in kernel.steps if step is not kernel.anchor]
        self._extents = kernel.main_step.result_extents
        self.cycles = cycles_per_vector(kernel, self._steps)
        self._unroll = min(tile.vectors, useful_unroll(kernel, self._steps))
        views = [*accesses(kernel, self._steps), *[kernel.main_step.result] * (kernel.anchor in kernel.stored)]
        self._written = {step.result for step in kernel.stored}
        self.distant = [x for x in dict.fromkeys(views) if x.buffer.in_memory and x.buffer.span > NEAR_BYTES // 2]

    def ask_for(self, indices: Sequence[Any], panel: Any) -> None:
        """Starts fetching the lines of large buffers that a row will load or store."""
        position = Position(self._extents, indices, Piece(panel * self._tile.width, self._tile.lanes))
        for x in self.distant:
            place, stride = position.locate(self._f, x)
            for column in range(0, self._tile.width * (stride == 1), CACHE_LINE // x.buffer.dtype.itemsize):
                place.at(column).prefetch(x in self._written)

    def finish(self, results: Pointer, indices: Sequence[Any], panel: Any, columns: Any) -> None:
        """Handles one row of a panel."""

        def body(piece: Piece) -> None:
            placed = piece._replace(start=panel * self._tile.width + piece.start)
            evaluator = Evaluator(self._f, self._kernel, Position(self._extents, indices, placed))
            evaluator.provide(self._kernel.main_step, results.at(piece.start).load(piece.lanes))
            evaluator.compute(self._steps)
            evaluator.store(self._kernel.steps)

        sweep(self._f, columns, self._tile.lanes, body, self._unroll)
