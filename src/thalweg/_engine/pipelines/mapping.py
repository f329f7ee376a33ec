"""The stages that call a function on each element, and the one that only reads ahead."""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import FAULTS, as_op_error
from thalweg._engine.formats import files
from thalweg._engine.pipelines.ahead import Ahead
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.stage import (
    AUTOTUNE,
    UNKNOWN,
    Item,
    Relay,
    Run,
    Stage,
    State,
    Transform,
    dataset_op,
)

Determinism = Literal["default", "true", "false"]


def check_parallelism(count: int, name: str = "num_parallel_calls") -> int:
    if count < 1 and count != AUTOTUNE:
        raise BadOperand(f"{name} must be positive or AUTOTUNE, but is {count}")
    return count


def is_ordered(determinism: str, run: Run) -> bool:
    return run.deterministic if determinism == "default" else determinism == "true"


def _share(upstream: Stage, function: Callback) -> Block | None:
    """The next elements that the function should be given together."""
    if (block := upstream.next()) is None or block.size == 1:
        return block
    rows = function.share_of(block, upstream.run)
    upstream.put_back(block.size - rows)
    return block.part(0, rows)


def _results(function: Callback, run: Run, access: tuple[files.Access, ...], block: Block) -> list[Item]:
    """The function's results for a share, with an error in the place of each element that fails."""
    if access:
        with files.restricted(*access):
            return _results(function, run, (), block)
    if (results := function.at_once(block, run)) is not None:
        return [results]
    items: list[Item] = []
    for index in range(block.size):
        try:
            items.append(Block.of(function(block.element(index), run)))
        except errors.OutOfRangeError as error:  # which would pass for the end of the dataset
            items.append(errors.InvalidArgumentError(None, None, f"The function ran out of range: {error.message}"))
        except errors.OpError as error:
            items.append(error.with_traceback(None))
        except FAULTS as fault:
            items.append(as_op_error(fault, str(fault)))
    return items


class Buffered(Relay):
    """A stage whose threads may be ahead of it."""

    ahead: Ahead

    def produce(self) -> Block | None:
        if (items := self.ahead.get()) is None:
            return None
        return items[0] if len(items) == 1 and isinstance(items[0], Block) else self.hold(items)

    def save(self) -> State:
        items = self.run.saving.enter_context(self.ahead.paused())
        state = super().save()
        return state | {"held": [*state["held"], *items]}


@dataset_op(
    "PrefetchDataset(input_dataset: variant, buffer_size: int64)",
    {"slack_period": 0, "legacy_autotune": True, "buffer_size_min": 0},
)
class Prefetch(Buffered):
    def __init__(self, input: Stage, size: int) -> None:
        self.input, self.size = input, size and check_parallelism(size, "buffer_size")

    def start(self) -> None:
        run, upstream = self.run, self.upstream
        if self.size == AUTOTUNE:
            self.ahead = Ahead(self, upstream.next, nbytes=run.buffer_bytes, hesitant=run.autotune)
        else:
            self.ahead = Ahead(self, upstream.next, threads=min(self.size, 1), jobs=self.size, elements=self.size)


class Map(Buffered):
    """With no `calls`, the function runs on the consumer's thread, when its results are asked for.

    None is like AUTOTUNE if nobody could tell, and otherwise like no calls.
    """

    def __init__(self, input: Stage, function: Callback, calls: int | None = 0, determinism: str = "default") -> None:
        self.input, self.function, self.calls, self.determinism = input, function, calls, determinism

    def start(self) -> None:
        run, function = self.run, self.function
        ordered = is_ordered(self.determinism, run)
        if (calls := self.calls) is None:
            calls, ordered = AUTOTUNE * (self.is_quiet and run.autotune and run.parallelise and run.cores > 1), True
        threads = min(run.cores if calls == AUTOTUNE else calls, run.most_threads)
        if function.facts.seeded:  # the elements must draw in their order
            threads = min(threads, 1)
        self.ahead = Ahead(
            self,
            functools.partial(_share, self.upstream, function),
            functools.partial(_results, function, run, self.access),
            threads=threads,
            jobs=threads * 4 if function.facts.is_pure or calls == AUTOTUNE else calls,
            nbytes=run.buffer_bytes,
            ordered=ordered,
            hesitant=run.autotune and (calls == AUTOTUNE or function.facts.is_pure),
        )


def _mapped(input: Stage, f: FuncGraph, captured: list[Array], *options: Any) -> Map:
    """Constants that are zipped in, such as a table to gather from, are passed once for a whole block."""
    varying, constants = input.without_constants()
    return Map(varying, Callback(f, [*constants, *captured]), *options)


MAP_HINTS = {"use_inter_op_parallelism": True, "preserve_cardinality": False}


@dataset_op("MapDataset(input_dataset: variant, other_arguments: *Targuments)", MAP_HINTS)
def _map(input: Stage, captured: list[Array], *, f: FuncGraph, force_synchronous: bool = False) -> Stage:
    return _mapped(input, f, captured, 0 if force_synchronous else None)


@dataset_op(
    "ParallelMapDatasetV2(input_dataset: variant, other_arguments: *Targuments, num_parallel_calls: int64)",
    MAP_HINTS | {"use_unbounded_threadpool": False},
)
def _parallel_map(
    input: Stage, captured: list[Array], calls: int, *, f: FuncGraph, deterministic: Determinism = "default"
) -> Stage:
    return _mapped(input, f, captured, check_parallelism(calls), deterministic)


@dataset_op("FilterDataset(input_dataset: variant, other_arguments: *Targuments)")
class Filter(Transform):
    stopped = False

    def __init__(self, input: Stage, captured: list[Array], *, predicate: FuncGraph) -> None:
        self.input, self.predicate = input, Callback(predicate, captured)

    def cardinality(self) -> int:
        return UNKNOWN

    def chosen(self, block: Block, flags: Array) -> Block | None:
        """What passes of some elements, given the predicate's results."""
        indices = flags.nonzero()[0]
        return block if len(indices) == block.size else block.at(indices) if len(indices) else None

    def _passing(self, block: Block) -> list[Item]:
        """What passes of a share, with an error in the place of each element that fails."""
        results, start = _results(self.predicate, self.run, (), block), 0
        items: list[Item] = []
        for result in results:
            if self.stopped:
                break
            if not isinstance(result, Block):
                items.append(result)
            elif (flags := np.asarray(result.columns)).dtype != bool or flags.shape != (1, result.size):
                raise BadOperand("the predicate must return one bool scalar")
            elif passed := self.chosen(block.part(start, start + result.size), flags[0]):
                items.append(passed)
            start += result.size if isinstance(result, Block) else 1
        results.clear()  # for the same reason as in `hold`
        del result
        return items

    def produce(self) -> Block | None:
        while not self.stopped and (block := _share(self.upstream, self.predicate)):
            if items := self._passing(block):
                return self.hold(items)
        return None


@dataset_op("TakeWhileDataset(input_dataset: variant, other_arguments: *Targuments)")
class TakeWhile(Filter):
    kept = ("stopped",)

    def chosen(self, block: Block, flags: Array) -> Block | None:
        self.stopped = not flags.all()
        count = int(flags.argmin()) if self.stopped else block.size
        return block.part(0, count) if count else None


@dataset_op(
    "ScanDataset(input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments)",
    {"preserve_cardinality": False, "use_default_device": True},
)
class Scan(Relay):
    kept = ("state",)

    def __init__(self, input: Stage, state: list[Array], captured: list[Array], *, f: FuncGraph) -> None:
        self.input, self.state, self.function = input, state, Callback(f, captured)

    def produce(self) -> Block | None:
        if (element := self.upstream.element()) is None:
            return None
        results = self.function([*self.state, *element], self.run)
        self.state = results[: len(self.state)]
        return Block.of(results[len(self.state) :])
