"""Ops in TensorFlow's graphs that stand for two stages, or for an older form of one."""

from __future__ import annotations

from thalweg._engine.base.arrays import Array
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.pipelines.batching import Batch
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.mapping import Determinism, Map, check_parallelism
from thalweg._engine.pipelines.nesting import Interleave
from thalweg._engine.pipelines.selecting import Repeat
from thalweg._engine.pipelines.shuffling import Shuffle
from thalweg._engine.pipelines.stage import Stage, dataset_op

_MAPPED = "input_dataset: variant, other_arguments: *Targuments"


@dataset_op(
    f"MapAndBatchDataset({_MAPPED}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool)",
    {"preserve_cardinality": False},
)
def _map_and_batch(input: Stage, captured: list[Array], size: int, calls: int, drop: bool, *, f: FuncGraph) -> Stage:
    return Batch(Map(input, Callback(f, captured), check_parallelism(calls)), size, drop)


@dataset_op(
    "ShuffleAndRepeatDataset(input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64, count: int64)"
)
def _shuffle_and_repeat(
    input: Stage, size: int, seed: int, seed2: int, count: int, *, reshuffle_each_iteration: bool = True
) -> Stage:
    return Repeat(Shuffle(input, size, seed, seed2, reshuffle_each_iteration), count)


@dataset_op(
    f"LegacyParallelInterleaveDatasetV2({_MAPPED}, cycle_length: int64, block_length: int64,"
    " buffer_output_elements: int64, prefetch_input_elements: int64)"
)
def _legacy_interleave(
    input: Stage,
    captured: list[Array],
    cycle: int,
    run_length: int,
    buffered: int,  # these two tune TensorFlow's buffers
    prefetched: int,
    *,
    f: FuncGraph,
    deterministic: Determinism = "default",
) -> Stage:
    return Interleave(input, Callback(f, captured), cycle, run_length, cycle, deterministic)
