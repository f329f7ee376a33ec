"""Finds a dataset's element by its index, without making the others where the stages allow that."""

from __future__ import annotations

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import no_work
from thalweg._engine.pipelines.batching import Batch, batch_of
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.combining import Concatenate, Zip
from thalweg._engine.pipelines.iterators import checked_element
from thalweg._engine.pipelines.mapping import Map, Prefetch
from thalweg._engine.pipelines.running import WithOptions, run_for
from thalweg._engine.pipelines.selecting import Repeat, Shard, Skip, Take
from thalweg._engine.pipelines.shuffling import Shuffle
from thalweg._engine.pipelines.sources import Range
from thalweg._engine.pipelines.stage import INFINITE, Run, Stage, dataset_in
from thalweg._engine.primitives import Value


def _permuted(shuffle: Shuffle, index: int, run: Run) -> int:
    """Every call must see the same order, which is that of a full shuffle with the first seeds."""
    if (order := vars(shuffle).get("order")) is None:
        count, (seed, seed2) = shuffle.cardinality(), shuffle.lasting.save()["seeds"]
        indices = Range(0, count, 1, output_types=(dtypes.int64,))
        shuffled = Shuffle(indices, count, seed, seed2, False).open(run).gather(count)
        assert shuffled is not None
        order = vars(shuffle)["order"] = shuffled.columns[0]
    return int(order[index])


def _element(stage: Stage, index: int, run: Run) -> Element:
    if whole := stage.whole():
        return whole.element(index)
    match stage:
        case Range():
            return [np.array(stage.first + index * stage.step).astype(stage.dtype.numpy)]
        case WithOptions() | Prefetch() | Take():
            return _element(stage.input, index, run)
        case Skip():
            return _element(stage.input, index + stage.count, run)
        case Shard():
            return _element(stage.input, stage.index + index * stage.shards, run)
        case Repeat() if stage.input.cardinality() > 0:
            return _element(stage.input, index % stage.input.cardinality(), run)
        case Shuffle():
            return _element(stage.input, _permuted(stage, index, run), run)
        case Map():
            return stage.guarded(stage.function, _element(stage.input, index, run), run)
        case Zip():
            return [x for input in stage.inputs for x in _element(input, index, run)]
        case Concatenate():
            for input in stage.inputs:
                if index < input.cardinality():
                    return _element(input, index, run)
                index -= input.cardinality()
        case Batch() if type(stage) is Batch:
            members = range(index * stage.size, (index + 1) * stage.size)
            count = stage.input.cardinality()
            rows = [Block.of(_element(stage.input, i, run)) for i in members if count < 0 or i < count]
            return batch_of(Block.joined(rows))
    if (element := Skip(stage, index).open(run).element()) is None:
        raise BadOperand("the dataset ends before its cardinality says")
    return element


@raw_op(
    "GetElementAtIndex(dataset: variant, index: int64) -> components: *output_types",
    ranks={"index": 0},
    shape=lambda *inputs, output_types, output_shapes: output_shapes,
    work=no_work,
    differentiable=False,
)
def element_at(
    dataset: Value, index: Value, *, output_types: tuple[DType, ...], output_shapes: tuple[TensorShape, ...]
) -> Element:
    p.require_eager()
    stage = dataset_in(dataset)
    if (count := stage.cardinality()) == INFINITE:
        raise errors.FailedPreconditionError(None, None, "An infinite dataset can't be indexed.")
    if count < 0:
        raise Unsupported("a dataset of unknown cardinality can't be indexed")
    if not 0 <= index < count:
        raise errors.OutOfRangeError(None, None, f"The index is {index}, but the dataset has {count} elements.")
    return checked_element(_element(stage, int(index), run_for(stage)), output_types)
