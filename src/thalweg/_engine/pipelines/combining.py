"""The stages that read several datasets."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.stage import INFINITE, UNKNOWN, Item, Stage, State, Transform, dataset_op

_CHOICES_AT_ONCE = 256


def woven(stages: Sequence[Stage], choices: Array) -> Block:
    """The next element of each chosen stage in turn. They must have that many at hand."""
    counts = np.bincount(choices).tolist()
    parts = [block for stage, count in zip(stages, counts) if count and (block := stage.take(count))]
    return parts[0] if len(parts) == 1 else Block.joined(parts).at(choices.argsort(kind="stable").argsort())


@dataset_op("ZipDataset(input_datasets: N * variant)")
class Zip(Stage):
    kept, fixed = ("stages",), ("count",)

    def __init__(self, inputs: list[Stage]) -> None:
        if not inputs:
            raise BadOperand("there must be a dataset to zip")
        self.inputs, self.count = inputs, len(inputs)

    def cardinality(self) -> int:
        counts = {x.cardinality() for x in self.inputs}
        return UNKNOWN if UNKNOWN in counts else min(counts - {INFINITE}, default=INFINITE)

    def whole(self) -> Block | None:
        blocks = [block for x in self.inputs if (block := x.whole())]
        return _side_by_side(blocks) if len(blocks) == self.count else None

    def without_constants(self) -> tuple[Stage, Element]:
        inputs, constants = list(self.inputs), Element()
        while len(inputs) > 1 and not self.access and (element := inputs[-1].constant()) is not None:
            constants[:0] = element
            inputs.pop()
        if len(inputs) == self.count:
            return self, []
        return inputs[0] if len(inputs) == 1 else Zip(inputs), constants

    def start(self) -> None:
        self.stages = [x.open(self.run) for x in self.inputs]

    def produce(self) -> Block | None:
        blocks: dict[Stage, Block] = {}
        failures: list[Item] = []
        for stage in self.stages:
            try:
                if (block := stage.next()) is None:
                    return None
                blocks[stage] = block
            except errors.OpError as error:
                failures.append(error)
        joined = None if failures else _side_by_side(blocks.values())
        for stage, block in blocks.items():
            stage.put_back(block.size - (joined.size if joined else 1))  # after a failure, the others stay in step
        del failures[1:]
        return joined or self.hold(failures)


def _side_by_side(blocks: Collection[Block]) -> Block:
    size = min([block.size for block in blocks])
    return Block([x if block.size == size else x[:size] for block in blocks for x in block.columns], size)


@dataset_op("ConcatenateDataset(input_dataset: variant, another_dataset: variant)")
class Concatenate(Transform):
    kept, fixed = ("index",), ("count",)
    index = 0

    def __init__(self, first: Stage, second: Stage) -> None:
        parts = [x.inputs if isinstance(x, Concatenate) else [x] for x in (first, second)]  # a long chain stays flat
        self.inputs: list[Stage] = [*parts[0], *parts[1]]
        self.count = len(self.inputs)

    def cardinality(self) -> int:
        counts = [x.cardinality() for x in self.inputs]
        return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)

    def open_input(self) -> Stage:
        return self.inputs[self.index].open(self.run)

    def produce(self) -> Block | None:
        while (block := self.upstream.next()) is None and self.index + 1 < self.count:
            self.index += 1
            self.upstream = self.open_input()
        return block

    def restore(self, state: State) -> None:
        self.index = min(state.get("index", 0), self.count - 1)
        self.upstream = self.open_input()
        super().restore(state)


@dataset_op(
    "DirectedInterleaveDataset(selector_input_dataset: variant, data_input_datasets: N * variant)", without="metadata"
)
class Choose(Transform):
    kept, fixed = ("stages", "finished"), ("count",)

    def __init__(self, choices: Stage, inputs: list[Stage], *, stop_on_empty_dataset: bool = False) -> None:
        self.input, self.inputs, self.count, self.stops = choices, inputs, len(inputs), stop_on_empty_dataset

    def cardinality(self) -> int:
        is_endless = [x.cardinality() == INFINITE for x in self.inputs]
        return (
            INFINITE if self.input.cardinality() == INFINITE and (all if self.stops else any)(is_endless) else UNKNOWN
        )

    def start(self) -> None:
        self.stages = [x.open(self.run) for x in self.inputs]
        self.finished: set[int] = set()

    def _servable(self, choices: Array) -> int:
        """How many of the first choices can be met from what is at hand."""
        chosen = choices[:, None] == np.arange(self.count)
        is_met = (chosen & (chosen.cumsum(0) <= [stage.at_hand for stage in self.stages])).any(1)
        return len(choices) if is_met.all() else int(is_met.argmin())

    def produce(self) -> Block | None:
        while len(self.finished) < self.count and (block := self.upstream.take(_CHOICES_AT_ONCE)):
            choices = np.asarray(block.stacked().columns[0] if len(block.columns) == 1 else None)
            first = int(choices[0]) if choices.dtype == np.int64 and choices.ndim == 1 else None
            is_valid = first is not None and 0 <= first < self.count
            count = self._servable(choices) if is_valid and self.stages[first or 0].at_hand else 0
            self.upstream.put_back(block.size - max(count, 1))
            if count:
                return woven(self.stages, choices[:count])
            if first is None or not is_valid:
                raise BadOperand(f"each choice must be an int64 scalar in [0, {self.count}), unlike {block.element(0)}")
            if (block := self.stages[first].take(1)) or self.stops:
                return block
            self.finished.add(first)
        return None
