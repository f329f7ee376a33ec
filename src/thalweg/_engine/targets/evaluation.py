"""What the fused kernels of all targets share: addressing views, and evaluating elementwise steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.compiler.layout import Levels, stride_of
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Role, Step
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.language import INDEX, Function, Pointer, Type, Val

_MOST_INTERLEAVED = 4


class BufferFunction(Function):
    """A kernel that is being written. Each target has its own way to pass it buffers."""

    def pointer(self, buffer: Buffer) -> Pointer:
        """A buffer's first element."""
        raise NotImplementedError


class Piece(NamedTuple):
    """A vector's worth of an axis. With no lanes, it is one element."""

    start: Any
    lanes: int = 0
    mask: Val | None = None


def offset_of(levels: Levels, index: Any) -> Any:
    """The offset of the element at a position along one axis."""
    if isinstance(index, int) and not index:
        return 0
    total = 0
    for size, stride in reversed(levels[1:]):
        total, index = total + (index - index // size * size) * stride if stride else total, index // size
    return total + index * levels[0].stride if levels else 0


class Shifted(NamedTuple):
    """An index a constant distance from another, along an axis on which every view has one stride."""

    base: Any
    by: int


class Position(NamedTuple):
    """A place in a loop nest: indices along some extents, and a piece of the remaining one, by default the last."""

    extents: Shape
    indices: Sequence[Any]
    piece: Piece
    axis: int = -1

    def _offsets(self, access: Access) -> tuple[Any, Size, Size]:
        """The offset of the view's element here, as a computed part and a constant one; and the lanes' stride."""
        parts = access.layout.factor(self.extents)
        assert parts is not None
        computed, constant = 0, access.layout.offset
        along = parts[self.axis]
        others = [part for axis, part in enumerate(parts) if axis != self.axis % len(parts)]
        for part, index in zip((*others, along), (*self.indices, self.piece.start), strict=True):
            if isinstance(index, Shifted):
                index, constant = index.base, constant + offset_of(part, index.by)
            if isinstance(index, Val):
                computed = computed + offset_of(part, index)
            else:
                constant += offset_of(part, index)
        stride = stride_of(along) if self.piece.lanes else 0
        assert stride is not None
        return computed, constant, stride

    def locate(self, f: BufferFunction, access: Access) -> tuple[Pointer, Size]:
        """The view's element here, and the stride between its lanes. Equal places get equal addresses."""
        computed, constant, stride = self._offsets(access)
        return f.pointer(access.buffer).at(computed).at(constant), stride

    def counts(self, f: BufferFunction, access: Access) -> Val:
        """The offsets themselves."""
        computed, constant, stride = self._offsets(access)
        first = f.value(computed) + constant
        return f.lane_numbers(self.piece.lanes, INDEX) * stride + first if stride != 0 else first


class Evaluator:
    """Computes a kernel's steps at one position. `values` holds the results that are already in registers.

    Evaluators of nearby positions, with equal pieces, may share `fetched`, so that each address is loaded once.
    """

    def __init__(
        self, f: BufferFunction, kernel: Kernel, position: Position, fetched: dict[Any, Val] | None = None
    ) -> None:
        self._f, self._kernel, self._position = f, kernel, position
        self._fetched = {} if fetched is None else fetched
        self.values: dict[Buffer, Val] = {}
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
        if buffer.role is Role.COUNTER:
            return self._position.counts(f, access).to(Type.of(buffer.dtype))
        place, stride = self._position.locate(f, access)
        key = place.address.name, place.element, repr(stride)
        if key not in self._fetched:
            self._fetched[key] = place.load(lanes, mask, stride)
        return self._fetched[key]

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
        waiting = [step for step in steps if step in self._kernel.stored]
        while waiting:
            place, stride = self._position.locate(self._f, waiting[0].result)
            together = waiting[:stride] if mask is None and _fill_each_others_gaps(waiting, stride) else waiting[:1]
            values = [self._results[step].widen(lanes) for step in together]
            place.store(*((_interleaved(values),) if len(together) > 1 else (values[0], mask, stride)))
            del waiting[: len(together)]


def _fill_each_others_gaps(steps: Sequence[Step], stride: Size) -> bool:
    """Whether the first few results are the columns of one array, as when they are stacked along a last axis."""
    if not isinstance(stride, int) or not 1 < stride <= min(len(steps), _MOST_INTERLEAVED):
        return False
    buffer, (offset, levels) = steps[0].result
    return isinstance(offset, int) and all(steps[k].result == (buffer, (offset + k, levels)) for k in range(1, stride))


def _interleaved(vectors: Sequence[Val]) -> Val:
    """The first lane of each, then the second of each, and so on."""
    lanes, joined = vectors[0].type.lanes, list(vectors)
    while len(joined) > 1:
        pairs = zip(joined[::2], [*joined[1::2], joined[-1]])
        joined = [x.shuffle(range(2 * x.type.lanes), y) for x, y in pairs]
    return joined[0].shuffle([k * lanes + i for i in range(lanes) for k in range(len(vectors))])


def accesses(kernel: Kernel, steps: Sequence[Step]) -> list[Access]:
    """The views that some of a kernel's steps address."""
    chosen = set(steps)
    loads = [x for step, x in kernel.loads() if step in chosen and x.buffer.role is not Role.LITERAL]
    return loads + [step.result for step in steps if step in kernel.stored]
