"""Chooses, or makes, the program for the shapes of a call.

The first shapes get a program of their own. Sizes that then change become symbols, so that one more program serves
all later values that pass its guards.
"""

from __future__ import annotations

import contextlib
import gc
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import sizes, timeline
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, OpError, Unsupported
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.timeline import RECORDINGS
from thalweg._engine.primitives.graph import Graph, Typed
from thalweg._engine.runtime.interpreter import Runnable
from thalweg._engine.runtime.program import Program
from thalweg._engine.runtime.prologue import Prologues

_PROGRAMS_KEPT, _SHAPES_KEPT = 32, 256
Shapes = tuple[tuple[int, ...], ...]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes many objects that live on. Python would search them for garbage again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Sizes(NamedTuple):
    """Passes integers to a Specialiser as if they were an array's shape."""

    shape: tuple[int, ...]
    dtype: Any


class _General(NamedTuple):
    """A program, and the argument shapes that it was made for."""

    program: Program
    shapes: Sequence[sizes.Shape]
    symbols: sizes.Symbols

    def solve(self, shapes: Shapes) -> list[int] | None:
        """The values of the symbols for a call that this program can serve."""
        values: dict[str, int] = {}  # symbols are numbered in the order in which they first appear
        for pattern, shape in zip(self.shapes, shapes):
            if len(pattern) != len(shape):
                return None
            for wanted, size in zip(pattern, shape):
                if size != (wanted if isinstance(wanted, int) else values.setdefault(wanted.text, size)):
                    return None
        return list(values.values()) if self.symbols.admit(list(values.values())) else None


class _Bound:
    """A program for particular sizes. The profiler times this very program, since another could give other bits."""

    __slots__ = ("_program", "_timed", "_values", "run")

    def __init__(self, program: Program, values: Sequence[int]) -> None:
        self._program, self._values, self.run = program, values, program.bind(values)
        self._timed: Runnable | None = None

    def run_timed(self, arrays: Sequence[Array]) -> list[Array]:
        if self._timed is None:
            with timeline.span(timeline.COMPILE, "add timers"):
                self._timed = self._program.bind(self._values, timed=True)
        return self._timed(arrays)


class Specialiser:
    """Runs a computation on arguments of fixed dtypes. `lower(types)` gives its primitives for particular shapes."""

    def __init__(
        self, lower: Callable[[Sequence[Typed]], Graph], name: str, always_compile: bool = False, on_gpu: bool = False
    ) -> None:
        self._lower, self._name, self._always_compile, self._on_gpu = lower, name, always_compile, on_gpu
        self._runnables: Lru[_Bound] = Lru(_SHAPES_KEPT)
        self._programs: deque[_General] = deque(maxlen=_PROGRAMS_KEPT)
        self._seen: dict[tuple[int, int, int], set[int]] = {}  # (argument, rank, axis) -> up to two sizes
        self._prologues, self._packing = Prologues(), True
        self._lock = threading.Lock()
        self.lowerings = 0

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        shapes = tuple([array.shape for array in arrays])
        bound = self._runnables.get(shapes)
        if bound is None or self._packing is not self._prologues.packing_pays:
            with self._lock, _collector_paused():
                if self._packing is not self._prologues.packing_pays:
                    self._packing = self._prologues.packing_pays
                    self._programs.clear()
                    self._runnables.clear()
                bound = self._runnables.put(shapes, self._prepare(arrays, shapes))
        return bound.run_timed(arrays) if RECORDINGS else bound.run(arrays)

    def _prepare(self, arrays: Sequence[Array], shapes: Shapes) -> _Bound:
        for general in self._programs:
            if (values := general.solve(shapes)) is not None:
                return _Bound(general.program, values)
        with timeline.span(timeline.COMPILE, f"compile {self._name}"):
            return self._new_program(arrays, shapes)

    def _new_program(self, arrays: Sequence[Array], shapes: Shapes) -> _Bound:
        symbols = sizes.Symbols()
        patterns = self._generalise(shapes, symbols)
        try:
            graph = self._lower([(array.dtype, pattern) for array, pattern in zip(arrays, patterns)])
        except (BadOperand, Unsupported, OpError):
            if not symbols.hints:
                raise
            symbols, patterns, graph = sizes.Symbols(), list(shapes), None
        if graph is None:  # the message would show symbols, so fail again on the sizes themselves
            graph = self._lower([(array.dtype, array.shape) for array in arrays])
        program = Program(graph, self._name, self._always_compile, self._prologues, self._on_gpu)
        self._programs.appendleft(_General(program, patterns, symbols))
        self.lowerings += 1
        return _Bound(program, symbols.hints)

    def _generalise(self, shapes: Shapes, symbols: sizes.Symbols) -> list[sizes.Shape]:
        """The shapes, with symbols for the sizes that have changed. Equal sizes share a symbol."""
        by_value: dict[int, sizes.Symbolic] = {}

        def general(place: tuple[int, int, int], size: int) -> sizes.Size:
            seen = self._seen.setdefault(place, set())
            if len(seen) < 2:
                seen.add(size)
            if len(seen) < 2 or size < 2:  # sizes 0 and 1 change what broadcasting means
                return size
            if size not in by_value:
                by_value[size] = symbols.new(size)
            return by_value[size]

        return [
            tuple(general((i, len(shape), axis), size) for axis, size in enumerate(shape))
            for i, shape in enumerate(shapes)
        ]
