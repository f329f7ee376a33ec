"""What all fused kernels share: walking an axis in vectors, addressing views, and evaluating elementwise steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Shape
from thalweg._engine.compiler.layout import Levels, stride_of
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Role, Step
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.cpu.convention import KernelFunction
from thalweg._engine.targets.language import INDEX, Function, Type, Val


class Piece(NamedTuple):
    """A vector's worth of an axis. With no lanes, it is one element."""

    start: Any
    lanes: int = 0
    mask: Val | None = None


def sweep(
    f: Function,
    count: Any,
    lanes: int,
    body: Callable[[Piece], None],
    unroll: int = 1,
    *,
    whole: bool = False,
    narrow: bool = True,
) -> None:
    """Emits `body` for pieces that cover `count` elements, which must not be 0.

    Args:
        unroll: how many registers a piece may fill.
        whole: promises that the count is a multiple of `lanes`.
        narrow: whether a last piece may have fewer lanes than a register.
    """
    wide = lanes * unroll
    if isinstance(count, int):
        done, rest = count // wide * wide, count % wide
        if done:
            with f.loop(0, done, wide) as start:
                body(Piece(start, wide))
        if rest:
            last = 1 << (rest - 1).bit_length() if narrow and rest < lanes else sizes.ceil_div(rest, lanes) * lanes
            body(Piece(done, last if last > 1 else 0, f.first_lanes(rest, last) if rest < last else None))
        return
    count = f.value(count)
    done = count // wide * wide
    with f.when(done > 0), f.loop(0, done, wide) as start:
        body(Piece(start, wide))
    if unroll > 1 or not whole:
        with f.when(done < count), f.loop(done, count, lanes) as start:
            body(Piece(start, lanes, None if whole else f.first_lanes(count - start, lanes)))


def offset_of(levels: Levels, index: Any) -> Any:
    """The offset of the element at a position along one axis."""
    if isinstance(index, int) and not index:
        return 0
    total = 0
    for size, stride in reversed(levels[1:]):
        total, index = total + (index - index // size * size) * stride if stride else total, index // size
    return total + index * levels[0].stride if levels else 0


class Position(NamedTuple):
    """A place in a loop nest: indices along some extents, and then a piece of the last."""

    extents: Shape
    indices: Sequence[Any]
    piece: Piece

    def locate(self, access: Access) -> tuple[Any, Any]:
        """The offset of the view's element here, and the stride between its lanes."""
        parts = access.layout.factor(self.extents)
        assert parts is not None
        offset = access.layout.offset
        for part, index in zip(parts, (*self.indices, self.piece.start), strict=True):
            offset = offset + offset_of(part, index)
        stride = stride_of(parts[-1]) if self.piece.lanes else 0
        assert stride is not None
        return offset, stride


class Evaluator:
    """Computes a kernel's steps at one position. `values` holds the results that are already in registers."""

    def __init__(self, f: KernelFunction, kernel: Kernel, position: Position, values: dict[Buffer, Val]) -> None:
        self._f, self._kernel, self._position, self.values = f, kernel, position, values
        self.loaded: dict[Access, Val] = {}
        self._results: dict[Step, Val] = {}

    @property
    def lanes(self) -> int:
        return self._position.piece.lanes

    def operand(self, access: Access) -> Val:
        """A view's elements here."""
        if access.buffer in self.values:
            return self.values[access.buffer]
        if access not in self.loaded:
            self.loaded[access] = self._load(access)
        return self.loaded[access]

    def _load(self, access: Access) -> Val:
        f, buffer, (_, lanes, mask) = self._f, access.buffer, self._position.piece
        if buffer.role is Role.LITERAL:
            return f.value(buffer.source, Type.of(buffer.dtype))
        offset, stride = self._position.locate(access)
        if buffer.role is Role.COUNTER:
            counts = f.lane_numbers(lanes, INDEX) * stride + offset if lanes and stride != 0 else offset
            return f.value(counts).to(Type.of(buffer.dtype))
        return f.pointer(buffer).at(offset).load(lanes, mask, stride)

    def compute(self, steps: Iterable[Step]) -> None:
        """Evaluates elementwise steps, in order."""
        for step in steps:
            result = elementwise.emit(step.primitive, *map(self.operand, step.operands), **step.params)
            self.provide(step, result)

    def provide(self, step: Step, result: Val) -> None:
        """Records a step's result."""
        self._results[step] = result
        if not step.result.buffer.assembled:
            self.values[step.result.buffer] = result

    def store(self, steps: Iterable[Step]) -> None:
        """Stores the results that others need. Coming after all loads, it may overwrite an operand."""
        _, lanes, mask = self._position.piece
        for step in steps:
            if step in self._kernel.stored:
                offset, stride = self._position.locate(step.result)
                self._f.pointer(step.result.buffer).at(offset).store(self._results[step].widen(lanes), mask, stride)


def cycles_per_vector(kernel: Kernel, steps: Sequence[Step]) -> float:
    """A rough cost of evaluating some of a kernel's steps once."""
    return 2 * len(kernel.buffers()) + sum(elementwise.cost(step.primitive) for step in steps) / 2


def accesses(kernel: Kernel, steps: Sequence[Step]) -> list[Access]:
    """The views that some of a kernel's steps address."""
    chosen = set(steps)
    loads = [x for step, x in kernel.loads() if step in chosen and x.buffer.role is not Role.LITERAL]
    return loads + [step.result for step in steps if step in kernel.stored]
