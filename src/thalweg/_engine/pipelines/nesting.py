"""The stages that make datasets of elements, or read the datasets that a function gives."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import settings
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.ops.variants import boxed
from thalweg._engine.pipelines.ahead import Ahead
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.combining import woven
from thalweg._engine.pipelines.mapping import Buffered, Determinism, check_parallelism, is_ordered
from thalweg._engine.pipelines.running import Traversal
from thalweg._engine.pipelines.sources import Held
from thalweg._engine.pipelines.stage import AUTOTUNE, Run, Stage, State, Transform, dataset_op, only_dataset, worker

_NAP = 2e-4  # seconds between looks for an element that is ready


class _Inner:
    """The open dataset that a function gave for some arguments. Restoring it calls the function again."""

    def __init__(self, function: Callback, arguments: Element, run: Run, wrap: Any = None) -> None:
        self._call = {"arguments": arguments, "outer draws": function.draws(run)}
        dataset = only_dataset(function(arguments, run))
        self._traversal = Traversal(wrap(dataset) if wrap else dataset, run)
        self.stage: Any = self._traversal.stage

    def save(self) -> State:
        return self._call | self._traversal.save()

    @staticmethod
    def restored(state: State, function: Callback, run: Run, wrap: Any = None) -> _Inner:
        function.set_draws(run, state["outer draws"])
        inner = _Inner(function, state["arguments"], run, wrap)
        inner._traversal.restore(state)
        return inner


class _Lane(Buffered):
    """Reads one of an interleave's datasets ahead, while it can get through the gate."""

    def __init__(self, input: Stage, gate: threading.Semaphore, limits: dict[str, Any]) -> None:
        self.input, self.gate, self.limits = input, gate, limits

    def start(self) -> None:
        upstream, gate = self.upstream, self.gate

        def fetch() -> Block | None:
            with gate:
                return upstream.next()

        self.ahead = Ahead(self, fetch, **self.limits)

    def would_wait(self) -> bool:
        return not (self.at_hand or self._held or self._ended) and self.ahead.would_wait()


class Interleave(Transform):
    kept, fixed = ("index", "given", "drained"), ("cycle", "run_length", "is_parallel")

    def __init__(
        self,
        input: Stage,
        function: Callback,
        cycle: int,
        run_length: int,
        calls: int = 0,
        determinism: str = "default",
    ) -> None:
        if check_parallelism(cycle, "cycle_length") == AUTOTUNE:
            cycle = calls if calls > 0 else settings.cores()
        if run_length < 1:
            raise BadOperand(f"block_length must be positive, but is {run_length}")
        if calls > cycle:
            raise BadOperand(f"num_parallel_calls is {calls}, but can't be more than cycle_length, which is {cycle}")
        self.input, self.function, self.cycle, self.run_length = input, function, cycle, run_length
        self.calls, self.is_parallel, self.determinism = calls, bool(calls), determinism

    def start(self) -> None:
        self._open: dict[int, _Inner] = {}  # by place in the cycle
        self.index, self.given, self.drained = 0, 0, False
        run, self._wrap = self.run, None
        self._may_skip = self.is_parallel and not is_ordered(self.determinism, run)
        if self.is_parallel:
            gate = threading.Semaphore(min(self.cycle if self.calls == AUTOTUNE else self.calls, run.most_threads))
            hesitant = self.calls == AUTOTUNE and run.autotune and not self._may_skip
            limits = {"jobs": min(2 * self.run_length + 1, 64), "nbytes": run.buffer_bytes // self.cycle + 1}
            self._wrap = lambda dataset: _Lane(dataset, gate, limits | {"hesitant": hesitant})

    def _open_at(self, index: int) -> None:
        if not (self.drained or index in self._open):
            if (element := self.upstream.element()) is None:
                self.drained = True
            else:
                self._open[index] = _Inner(self.function, element, self.run, self._wrap)

    def _pass_turn(self) -> None:
        self.index, self.given = (self.index + 1) % self.cycle, 0
        if self.drained and self.index > max(self._open, default=0):
            self.index = 0

    def _whole_rounds(self) -> Block | None:
        """As many rounds of the cycle as can be made of what is at hand."""
        if self.index or self.given or not self._open or not (self.drained or len(self._open) == self.cycle):
            return None
        stages = [self._open[index].stage for index in sorted(self._open)]
        if not (rounds := min([stage.at_hand for stage in stages]) // self.run_length):
            return None
        return woven(stages, np.tile(np.arange(len(stages)).repeat(self.run_length), rounds))

    def _start_lanes(self) -> None:
        for step in range(self.cycle):
            if self.drained or len(self._open) == self.cycle:
                break
            self._open_at((self.index + step) % self.cycle)
        for inner in self._open.values():
            inner.stage.ahead.start()

    def produce(self) -> Block | None:
        if block := self._whole_rounds():
            return block
        skipped = 0
        while self._open or not self.drained:
            self._start_lanes() if self.is_parallel else self._open_at(self.index)
            inner = self._open.get(self.index)
            if inner and self._may_skip and inner.stage.would_wait():
                worker.check(self.run)
                time.sleep(_NAP if (skipped := skipped + 1) % len(self._open) == 0 else 0)
            elif inner and (block := inner.stage.take(self.run_length - self.given)):
                self.given += block.size
                if self.given == self.run_length:
                    self._pass_turn()
                return block
            else:
                self._open.pop(self.index, None)
            self._pass_turn()
        return None

    def save(self) -> State:
        return super().save() | {"open": [[index, inner.save()] for index, inner in self._open.items()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._open = {i: _Inner.restored(saved, self.function, self.run, self._wrap) for i, saved in state["open"]}


@dataset_op("FlatMapDataset(input_dataset: variant, other_arguments: *Targuments)")
def _flat_map(input: Stage, captured: list[Array], *, f: FuncGraph) -> Stage:
    return Interleave(input, Callback(f, captured), 1, 2**62)


_INTERLEAVE = "input_dataset: variant, other_arguments: *Targuments, cycle_length: int64, block_length: int64"


@dataset_op(f"InterleaveDataset({_INTERLEAVE})")
def _interleave(input: Stage, captured: list[Array], cycle: int, run_length: int, *, f: FuncGraph) -> Stage:
    return Interleave(input, Callback(f, captured), cycle, run_length)


@dataset_op(
    f"ParallelInterleaveDatasetV4({_INTERLEAVE}, buffer_output_elements: int64, prefetch_input_elements: int64,"
    " num_parallel_calls: int64)"
)
def _parallel_interleave(
    input: Stage,
    captured: list[Array],
    cycle: int,
    run_length: int,
    buffered: int,  # these two tune TensorFlow's buffers
    prefetched: int,
    calls: int,
    *,
    f: FuncGraph,
    deterministic: Determinism = "default",
) -> Stage:
    return Interleave(input, Callback(f, captured), cycle, run_length, check_parallelism(calls), deterministic)


@dataset_op("WindowDataset(input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool)")
class Window(Transform):
    kept, fixed = ("buffer", "to_skip"), ("span", "shift", "stride")

    def __init__(self, input: Stage, size: int, shift: int, stride: int, drop_remainder: bool) -> None:
        if min(size, shift, stride) < 1:
            raise BadOperand(f"the size, shift and stride must be positive, but are {size}, {shift} and {stride}")
        self.input, self.span, self.shift, self.stride = input, (size - 1) * stride + 1, shift, stride
        self.least = self.span if drop_remainder else 1

    def cardinality(self) -> int:
        total = self.input.cardinality()
        return total if total < 0 else len(range(0, total - self.least + 1, self.shift))

    def start(self) -> None:
        self.buffer: list[Block] = []
        self.to_skip = 0

    def produce(self) -> Block | None:
        while self.to_skip and (block := self.upstream.take(self.to_skip)):
            self.to_skip -= block.size
        size = sum([block.size for block in self.buffer])
        while size < self.span and (block := self.upstream.take(self.span - size)):
            self.buffer.append(block)
            size += block.size
        if size < self.least:
            return None
        whole = Block.joined(self.buffer)
        self.buffer = [whole.part(self.shift, size)] if self.shift < size else []
        self.to_skip = max(self.shift - size, 0)
        return Block.of([boxed(Held(Block([column]))) for column in whole.part(0, size, self.stride).columns])


def integer_result(results: Sequence[Array], role: str) -> int:
    if len(results) != 1 or results[0].ndim or results[0].dtype != np.int64:
        raise BadOperand(f"{role} must return an int64 scalar")
    return int(results[0])


@dataset_op(
    "GroupByWindowDataset(input_dataset: variant, key_func_other_arguments: *Tkey_func_other_arguments,"
    " reduce_func_other_arguments: *Treduce_func_other_arguments,"
    " window_size_func_other_arguments: *Twindow_size_func_other_arguments)"
)
class GroupByWindow(Transform):
    def __init__(
        self,
        input: Stage,
        for_key: list[Array],
        for_reduce: list[Array],
        for_size: list[Array],
        *,
        key_func: FuncGraph,
        reduce_func: FuncGraph,
        window_size_func: FuncGraph,
    ) -> None:
        self.input, self.key_of, self.reduce = input, Callback(key_func, for_key), Callback(reduce_func, for_reduce)
        self.size_of = Callback(window_size_func, for_size)

    def start(self) -> None:
        self._groups: dict[int, tuple[int, list[Block]]] = {}  # the size at which each is full, and its elements
        self._inner: _Inner | None = None

    def _full_key(self) -> int | None:
        """The key of the next group that fills up; or at the end, the least that is left."""
        while (element := self.upstream.element()) is not None:
            if (key := integer_result(self.key_of(element, self.run), "key_func")) not in self._groups:
                if (size := integer_result(self.size_of([np.array(key, np.int64)], self.run), "window_size_func")) < 1:
                    raise BadOperand(f"a window's size must be positive, but is {size}")
                self._groups[key] = size, []
            size, group = self._groups[key]
            group.append(Block.of([x if x.base is None else x.copy() for x in element]))
            if len(group) == size:
                return key
        return min(self._groups, default=None)

    def produce(self) -> Block | None:
        while (block := self._inner.stage.next() if self._inner else None) is None:
            if (key := self._full_key()) is None:
                return None
            window = Held(Block.joined(self._groups.pop(key)[1]))
            self._inner = _Inner(self.reduce, [np.array(key, np.int64), boxed(window)], self.run)
        return block

    def save(self) -> State:
        groups = [[key, size, list(group)] for key, (size, group) in self._groups.items()]
        return super().save() | {"groups": groups, "inner": self._inner and self._inner.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._groups = {key: (size, group) for key, size, group in state["groups"]}
        self._inner = state["inner"] and _Inner.restored(state["inner"], self.reduce, self.run)
