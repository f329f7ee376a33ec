"""The stages that pass on some of their input's elements, or all of them several times."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.shuffling import Shuffle
from thalweg._engine.pipelines.stage import INFINITE, UNKNOWN, Stage, Transform, dataset_op


@dataset_op("TakeDataset(input_dataset: variant, count: int64)")
class Take(Transform):
    kept = ("given",)

    def __init__(self, input: Stage, count: int) -> None:
        self.input, self.count = input, count

    def cardinality(self) -> int:
        total = self.input.cardinality()
        return total if total == UNKNOWN or self.count < 0 else self.count if total < 0 else min(total, self.count)

    def start(self) -> None:
        self.given = 0

    def produce(self) -> Block | None:
        if self.count < 0:
            return self.upstream.next()
        block = self.upstream.take(self.count - self.given) if self.given < self.count else None
        self.given += block.size if block else 0
        return block


@dataset_op("SkipDataset(input_dataset: variant, count: int64)")
class Skip(Transform):
    kept, fixed = ("left",), ("count",)

    def __init__(self, input: Stage, count: int) -> None:
        self.input, self.count = input, count

    def cardinality(self) -> int:
        total = self.input.cardinality()
        return total if total < 0 else 0 if self.count < 0 else max(total - self.count, 0)

    def start(self) -> None:
        self.left = self.count

    def produce(self) -> Block | None:
        while self.left > 0 and (block := self.upstream.take(self.left)):
            self.left -= block.size
        return None if self.left else self.upstream.next()


@dataset_op("ShardDataset(input_dataset: variant, num_shards: int64, index: int64)")
class Shard(Transform):
    kept, fixed = ("seen",), ("shards", "index")

    def __init__(self, input: Stage, shards: int, index: int, *, require_non_empty: bool = False) -> None:
        if not 0 <= index < shards:
            raise BadOperand(f"there are {shards} shards, so the index can't be {index}")
        self.input, self.shards, self.index, self.require_non_empty = input, shards, index, require_non_empty

    def cardinality(self) -> int:
        total = self.input.cardinality()
        return total if total < 0 else len(range(self.index, total, self.shards))

    def start(self) -> None:
        self.seen = 0

    def produce(self) -> Block | None:
        while block := self.upstream.next():
            first, self.seen = (self.index - self.seen) % self.shards, self.seen + block.size
            if first < block.size:
                return block.part(first, block.size, self.shards)
        if self.require_non_empty and self.seen < self.shards:
            raise BadOperand(f"there are only {self.seen} elements for {self.shards} shards")
        return None


@dataset_op("RepeatDataset(input_dataset: variant, count: int64)")
class Repeat(Transform):
    kept = ("epoch", "is_fresh")

    def __init__(self, input: Stage, count: int) -> None:
        self.input, self.count = input, count

    def cardinality(self) -> int:
        total = self.input.cardinality()
        return 0 if not (total and self.count) else INFINITE if self.count < 0 else max(total * self.count, total)

    def constant(self) -> Element | None:
        whole = self.input.whole() if self.count < 0 else None
        return whole.element(0) if whole and whole.size == 1 else None

    def start(self) -> None:
        self.epoch, self.is_fresh = 0, True

    def produce(self) -> Block | None:
        while self.count < 0 or self.epoch < self.count:
            was_fresh, self.is_fresh = self.is_fresh, False
            if (block := self.upstream.next()) or (was_fresh and self.count < 0):  # nothing, for ever, is nothing
                return block
            self.epoch, self.is_fresh = self.epoch + 1, True
            # TensorFlow opens one pass too many, except of a shuffle. That uses up seeds, so we must too.
            if self.epoch != self.count or not isinstance(self.input, Shuffle):
                self.upstream = self.open_input()
        return None


@dataset_op("UniqueDataset(input_dataset: variant)")
class Unique(Transform):
    kept = ("seen",)

    def __init__(self, input: Stage) -> None:
        self.input = input

    def start(self) -> None:
        self.seen: set[Any] = set()

    def produce(self) -> Block | None:
        while block := self.upstream.next():
            if len(block.columns) != 1:
                raise BadOperand(f"each element must be one tensor, not {len(block.columns)}")
            column = block.columns[0]
            rows = [row.tolist() for row in column] if isinstance(column, list) else column.tolist()
            keys = [repr(row) if type(row) is list else row for row in rows]
            firsts = dict(zip(keys[::-1], range(len(keys))[::-1]))
            if new := firsts.keys() - self.seen:
                self.seen |= new
                return block.at(np.array(sorted(map(firsts.__getitem__, new))))
        return None


@dataset_op("IgnoreErrorsDataset(input_dataset: variant)", without="metadata")
class IgnoreErrors(Transform):
    def __init__(self, input: Stage, *, log_warning: bool = False) -> None:
        self.input, self.log_warning = input, log_warning

    def produce(self) -> Block | None:
        while True:
            try:
                return self.upstream.next()
            except errors.OpError as error:
                if self.log_warning:
                    logging.getLogger("thalweg").warning("A dataset's element is left out: %s", error.message)
