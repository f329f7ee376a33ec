"""The stage that declares how many elements a dataset has, and checks it."""

from __future__ import annotations

from thalweg._engine.base import errors
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.stage import INFINITE, Relay, Stage, dataset_op


@dataset_op("AssertCardinalityDataset(input_dataset: variant, cardinality: int64)", without="metadata")
class AssertCardinality(Relay):
    kept = ("given", "failed")

    def __init__(self, input: Stage, count: int) -> None:
        self.input, self.count = input, count

    def cardinality(self) -> int:
        return self.count

    def start(self) -> None:
        self.given, self.failed = 0, False

    def produce(self) -> Block | None:
        if self.failed:
            return None
        room = 2**62 if self.count == INFINITE else self.count - self.given
        block = self.upstream.take(max(room, 1))
        if (room > 0) if block else (room == 0):
            self.given += block.size if block else 0
            return block
        self.failed, wanted = True, "infinitely many" if self.count == INFINITE else self.count
        message = f"The dataset was said to have {wanted} elements, but has {'more' if block else self.given}."
        raise errors.FailedPreconditionError(None, None, message)
