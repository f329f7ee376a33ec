"""The functions that datasets hold, and how they are called: on one element, or on a whole block at once."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.autodiff.batching import Value
from thalweg._engine.base import dtypes, errors, settings
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw, segments
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.functional.control import bodies
from thalweg._engine.functional.vectorise.mapping import run_batched
from thalweg._engine.ops import streams
from thalweg._engine.pipelines.alike import first_alike
from thalweg._engine.pipelines.block import Block, Element, bytes_in, rows_for

_FEWEST_ROWS = 4  # fewer don't repay a second compilation
_FEWEST_TO_PROBE = 32  # fewer don't repay a trial call
_MOVES = frozenset({"Placeholder", "Const", "Identity", "Reshape", "GatherV2"})
_FAILURES = errors.OpError, BadOperand, errors.Unsupported, MemoryError


def operations_in(body: FuncGraph, of_datasets: bool = True) -> Iterator[Operation]:
    """A function's ops, and those of its branches and loops, and perhaps of the functions of its datasets."""
    for operation in body.get_operations():
        yield operation
        for value in operation.attrs.values() if of_datasets or "Dataset" not in operation.type else ():
            for item in value if type(value) is tuple else (value,):
                if isinstance(item, FuncGraph):
                    yield from operations_in(item, of_datasets)


@contextlib.contextmanager
def _switched(stream: p.Storage, positions: dict[p.Storage, Array]) -> Iterator[None]:
    """Each iterator draws a seeded stream from its start."""
    with stream.lock:
        outer = stream.read()
        stream.write(positions.get(stream, streams.start_of(stream)))
        try:
            yield
        finally:
            positions[stream] = stream.read()
            stream.write(outer)


class _Batched(NamedTuple):
    body: FuncGraph
    rows: set[tuple[int, int]]  # for each tensor, the bytes that a row's known sizes make, and how many are unknown
    free_axes: list[tuple[int, slice]]  # the inputs' axes of unknown size
    is_open: bool  # whether only running it can tell how large its results are

    def row_bytes(self, element: Element) -> int:
        """A guess at the most memory that a tensor takes for an element, if no unknown size is larger than its own."""
        longest = max([size for index, axes in self.free_axes for size in element[index].shape[axes]], default=1)
        return max([sum([x.nbytes for x in element]), *[known * longest**unknown for known, unknown in self.rows]])


def _can_be_seen(operation: Operation) -> bool:
    """Whether an op has effects or reads state, not counting checks and random draws. Its functions are left aside."""
    op = operation.bound.op
    if op.name in ("Assert", "NoOp") or isinstance(operation.bound.state, p.Storage):
        return False
    has_handle = any(x.dtype is dtypes.resource for x in operation.inputs)
    return has_handle or op.effects or bool(op.state) or not operation.outputs or "generator" in operation.attrs


class _Facts:
    """What is worked out once for each function."""

    def __init__(self, body: FuncGraph) -> None:
        states = [operation.bound.state for operation in operations_in(body, of_datasets=False)]
        self.streams = list(dict.fromkeys(state for state in states if isinstance(state, p.Storage)))
        self.seeded = sorted((x for x in self.streams if streams.start_of(x) is not None), key=lambda x: x.serial)
        # If so, nobody can tell when it ran, or for how many elements at once.
        self.is_pure = not self.seeded and not any(map(_can_be_seen, operations_in(body)))
        self.is_quiet = self.is_pure and not self.streams  # so on any thread too, in any order
        # If so, vectorising can't change a bit, and goes on even where the options refuse optimisations.
        self.only_moves = all(operation.type in _MOVES for operation in body.get_operations())
        self.batched: dict[int, _Batched | None] = {}  # by the number of inputs that differ between elements
        self.lock = threading.RLock()


def _batched(body: FuncGraph, count: int) -> _Batched | None:
    """The function of a block, if batching rules cover it."""
    if not count or any(x.dtype is dtypes.variant for x in (*body.inputs, *body.outputs)):
        return None
    with entered(None):
        graph = FuncGraph(f"{body.name}_of_block")
    shapes = [TensorShape([None] * (i < count)).concatenate(x.shape) for i, x in enumerate(body.inputs)]
    values = [
        Value(bodies.add_input(graph, x, shape), i < count) for i, (x, shape) in enumerate(zip(body.inputs, shapes))
    ]
    try:
        bodies.trace(graph, lambda *inputs: run_batched(body, raw.Shape(inputs[0])[0], values, may_loop=False))
    except (ValueError, TypeError, errors.OpError):
        return None
    tensors = [x for operation in lowering.needed_operations(graph) for x in operation.outputs]
    shaped = [(x.shape.as_list()[1:], x.dtype.numpy.itemsize) for x in tensors if x.shape.rank and x.shape[0] is None]
    rows = {(math.prod(filter(None, sizes), start=itemsize), sizes.count(None)) for sizes, itemsize in shaped}
    free_axes = [(index, axes) for index, x in enumerate(body.inputs[:count]) for axes in _free_axes(x.shape)]
    is_open = any(x.dtype is dtypes.string or not x.shape.is_fully_defined() for x in body.outputs)
    return _Batched(graph, rows, free_axes, is_open)


def _free_axes(shape: TensorShape) -> list[slice]:
    if shape.rank is None:
        return [slice(None)]
    return [slice(axis, axis + 1) for axis, size in enumerate(shape.as_list()) if size is None]


class Callback:
    """A closed graph, and the values of its last inputs."""

    def __init__(self, body: FuncGraph, captured: Sequence[Array]) -> None:
        if "facts" not in vars(body):
            body = first_alike(body)
        self.body, self.captured = body, list(captured)
        self._arity = len(body.inputs) - len(captured)
        if [x.dtype.numpy for x in body.inputs[max(self._arity, 0) :]] != [x.dtype for x in captured]:
            raise BadOperand("the captured tensors don't have the dtypes of the function's last inputs")
        self.facts: _Facts = vars(body).get("facts") or vars(body).setdefault("facts", _Facts(body))

    def __call__(self, element: Sequence[Array], run: Any = None) -> Element:
        """The results for one element. Its seeded ops draw from the streams of this Run, if there is one."""
        if len(element) != self._arity:
            raise BadOperand(f"the function takes {self._arity} tensors, but an element has {len(element)}")
        if not (self.facts.seeded and run):
            return self._run(self.body, element, run)
        with contextlib.ExitStack() as stack:
            for stream in self.facts.seeded:
                stack.enter_context(_switched(stream, run.streams))
            return self._run(self.body, element, run)

    def _run(self, body: FuncGraph, arguments: Sequence[Any], run: Any) -> Element:
        if context.plain and (run is None or run.splits_ops):
            return segments.run(body, [*arguments, *self.captured])
        thread, was_alone = settings.THREAD, settings.THREAD.alone
        on_gpu = context.place(None)
        try:
            thread.alone = was_alone or not (run is None or run.splits_ops)
            with entered(None):
                return segments.run(body, [*arguments, *self.captured])
        finally:
            thread.alone = was_alone
            context.place(on_gpu)

    def draws(self, run: Any) -> list[Array]:
        """Where each of its random streams stands."""
        return [
            run.streams.get(x, streams.start_of(x)) if x in self.facts.seeded else x.read() for x in self.facts.streams
        ]

    def set_draws(self, run: Any, draws: Sequence[Array]) -> None:
        for stream, source in zip(self.facts.streams, draws, strict=True):
            if stream in self.facts.seeded:
                run.streams[stream] = source
            else:
                stream.write(source)

    def _for_blocks(self) -> _Batched | None:
        facts = self.facts
        if facts.is_pure and self._arity not in facts.batched:
            with facts.lock:
                if self._arity not in facts.batched:
                    facts.batched[self._arity] = _batched(self.body, self._arity)
        return facts.batched.get(self._arity)

    def share_of(self, block: Block, run: Any) -> int:
        """How many of a block's elements to give to one call of `at_once`."""
        if block.size < _FEWEST_ROWS or not (run.vectorise or self.facts.only_moves):
            return 1
        if (batched := self._for_blocks()) is None or len(block.columns) != self._arity:
            return 1
        rows = min(block.size, rows_for(batched.row_bytes(block.element(0))))
        if batched.is_open and rows >= _FEWEST_TO_PROBE:
            with contextlib.suppress(*_FAILURES):  # a bad element will fail again, in its place
                first = self._run(batched.body, block.part(0, 1).stacked().columns, run)
                rows = min(rows, rows_for(sum(map(bytes_in, first))))
        return rows if rows >= _FEWEST_ROWS else 1

    def at_once(self, block: Block, run: Any) -> Block | None:
        """The results for such a share, or None if it must go one element at a time, as when one of them is bad."""
        if block.size == 1 or not (block := block.stacked()).is_stacked:
            return None
        batched = self._for_blocks()
        assert batched is not None
        try:
            return Block(self._run(batched.body, block.columns, run), block.size)
        except _FAILURES:
            return None
