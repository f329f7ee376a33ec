"""What a native region is made of: buffers, steps that read and write them, and kernels that group the steps."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.compiler.layout import Layout
from thalweg._engine.primitives import effects, reductions, winograd
from thalweg._engine.primitives.graph import NOTHING, Kind, NumpyType, Primitive

# The step of a kernel that runs its body once for each strip. It is never a node.
STRIPS = Primitive("strips", lambda: None, lambda: NOTHING, Kind.CONTROL)


class Role(enum.Enum):
    """Where a buffer's elements are, and what its `source` is."""

    ARGUMENT = enum.auto()  # passed on each call; the node
    HOISTED = enum.auto()  # a result of the prologue; its index
    VARIABLE = enum.auto()  # the Storage
    RESULT = enum.auto()  # allocated for each call, and returned; the node
    TEMPORARY = enum.auto()  # in the arena, or only in registers
    PRIVATE = enum.auto()  # a temporary of one strip, in its thread's working space
    BORROWED = enum.auto()  # in another buffer, such as one from around a loop; that buffer
    CARRIED = enum.auto()  # likewise, but a loop or branch overwrites it with its result
    SHIFTED = enum.auto()  # in another buffer, at a place that moves with each turn of a scan, or each strip; a Shift
    LITERAL = enum.auto()  # nowhere: every element is this number or size
    COUNTER = enum.auto()  # nowhere: each element is its own offset


MUTABLE = (Role.VARIABLE, Role.CARRIED)


@dataclasses.dataclass(eq=False)
class Buffer:
    """A flat array."""

    role: Role
    dtype: NumpyType
    count: Size
    source: Any = None
    writers: list[Step] = dataclasses.field(default_factory=list, repr=False)
    readers: list[Step] = dataclasses.field(default_factory=list, repr=False)
    assembled: bool = False  # written in pieces, so no one step computes it

    @property
    def in_memory(self) -> bool:
        return self.role not in (Role.LITERAL, Role.COUNTER)

    @property
    def owner(self) -> Buffer:
        """The buffer whose memory this one uses."""
        buffer = self
        while buffer.role in (Role.BORROWED, Role.CARRIED):
            buffer = buffer.source
        return buffer

    @property
    def span(self) -> int:
        """About how many bytes there are in this buffer, or in the one that it moves through."""
        owner = self.owner
        return (
            owner.source.buffer.span if owner.role is Role.SHIFTED else sizes.typical(self.count) * self.dtype.itemsize
        )

    def whole(self) -> Access:
        return Access(self, Layout.dense(self.count))


class Shift(NamedTuple):
    """Where a buffer starts within another, in elements, and how far it moves each time."""

    buffer: Buffer
    start: Size
    stride: Size


class Access(NamedTuple):
    """A view of a buffer."""

    buffer: Buffer
    layout: Layout

    @property
    def is_whole(self) -> bool:
        return self.layout == Layout.dense(self.buffer.count)


@dataclasses.dataclass(eq=False)
class Step:
    """One primitive, applied to views.

    `extents` is its iteration space: (count,) if elementwise, (outer, length, inner) for a reduction or gather,
    (batch, rows, depth, columns) for a matrix product, and (images, height, width, channels, features) for Winograd's.
    """

    primitive: Primitive
    params: dict[str, Any]
    extents: Shape
    operands: list[Access]
    target: Access | None
    origin: str
    position: int  # in program order
    after: list[Step] = dataclasses.field(default_factory=list, repr=False)  # effects that come first
    bodies: list[list[Step]] = dataclasses.field(default_factory=list, repr=False)  # of a loop or branch
    shifted: list[Buffer] = dataclasses.field(
        default_factory=list, repr=False
    )  # what it moves for each run of its body

    @property
    def is_elementwise(self) -> bool:
        return self.primitive.kind is Kind.ELEMENTWISE

    @property
    def is_reduction(self) -> bool:
        return self.primitive is reductions.REDUCE

    @property
    def is_product(self) -> bool:
        return self.primitive in (*reductions.PRODUCTS, winograd.CONVOLVE)

    @property
    def result(self) -> Access:
        assert self.target is not None
        return self.target

    def failure(self, details: Sequence[int]) -> BadOperand:
        """The fault of a check that has failed."""
        cause = effects.failure_message(self.params["message"], details)
        return BadOperand(f"{cause}. In {self.origin}" if self.origin else cause)

    @property
    def result_extents(self) -> Shape:
        """How a product's kernel counts its results."""
        if self.primitive is winograd.CONVOLVE:
            return *self.extents[:3], self.extents[4]
        batch, rows, _, columns = self.extents
        return self.params.get("parts", 1) * batch * rows, columns

    @property
    def blocks(self) -> Size:
        """How many results a reduction gives along its axis."""
        return 1 if self.params["block"] is None else sizes.ceil_div(self.extents[1], self.params["block"])


@dataclasses.dataclass(eq=False)
class Kernel:
    """Steps that run in one loop nest. The anchor, a step that is not elementwise, decides what kind."""

    steps: list[Step]
    anchor: Step | None
    stored: set[Step] = dataclasses.field(default_factory=set)  # the steps whose results reach memory
    bodies: list[list[Kernel]] = dataclasses.field(default_factory=list)

    def and_inner(self) -> Iterator[Kernel]:
        """This kernel, and all those in its loops and branches."""
        yield self
        for body in self.bodies:
            for inner in body:
                yield from inner.and_inner()

    def loads(self) -> list[tuple[Step, Access]]:
        """The operands that come from outside the kernel."""
        own = {step.target.buffer for step in self.steps if step.target}
        return [(step, x) for step in self.steps for x in step.operands if x.buffer not in own]

    def buffers(self) -> list[Buffer]:
        """Those that the kernel reads or writes in memory."""
        accesses = [x for _, x in self.loads()] + [step.result for step in self.steps if step in self.stored]
        return list(dict.fromkeys(x.buffer for x in accesses if x.buffer.in_memory))

    def pattern(self) -> tuple[Hashable, dict[Buffer, Size]]:
        """A key that is equal for kernels that differ only in their buffers, and in where they start in each.

        With it come those buffers, in matching order, and the starts.
        """
        numbers: dict[Buffer, int] = {}
        starts: dict[Buffer, Size] = {}

        def described(access: Access) -> Hashable:
            buffer = access.buffer
            identity = [numbers.setdefault(x, len(numbers)) for x in (buffer, buffer.owner)]
            kind = buffer.in_memory or (buffer.role, repr(buffer.source))
            offset, levels = access.layout
            offset -= starts.setdefault(buffer.owner, offset if buffer.in_memory else 0)
            return *identity, kind, buffer.role in MUTABLE, buffer.dtype, buffer.assembled, offset, levels

        def key(step: Step) -> Hashable:
            views = map(described, [*step.operands, step.result])
            return step.primitive, *step.params.items(), step.extents, step is self.anchor, step in self.stored, *views

        return tuple(map(key, self.steps)), {x: starts[x.owner] for x in numbers}

    @property
    def main_step(self) -> Step:
        return self.anchor or self.steps[-1]

    def summary(self) -> str:
        """One line for people."""
        main = self.main_step
        return f"{main.primitive}{list(main.extents)}, {len(self.steps)} steps, from {main.origin}"


@dataclasses.dataclass
class Schedule:
    """A region's kernels in order, and the buffers that cross its border."""

    kernels: list[Kernel]
    arguments: list[Buffer]
    results: list[Buffer]

    def __str__(self) -> str:
        names: dict[Buffer, str] = {}

        def text(access: Access) -> str:
            buffer, (offset, levels) = access
            if buffer.role is Role.LITERAL:
                return str(buffer.source)
            name = names.setdefault(buffer.owner, f"{buffer.owner.role.name.lower()}{len(names)}")
            return name if access.is_whole else f"{name}[{offset}; {', '.join(f'{n} by {s}' for n, s in levels)}]"

        def lines(kernels: list[Kernel], indent: str) -> Iterator[str]:
            for kernel in kernels:
                yield f"{indent}kernel {kernel.summary()}"
                for step in kernel.steps:
                    target = f"{'store ' * (step in kernel.stored)}{text(step.target)} = " if step.target else ""
                    yield f"{indent}  {target}{step.primitive}({', '.join(map(text, step.operands))})"
                for number, body in enumerate(kernel.bodies):
                    yield f"{indent}  body {number}:"
                    yield from lines(body, indent + "    ")

        return "\n".join(lines(self.kernels, ""))
