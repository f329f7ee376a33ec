"""Ops that only TensorFlow's graphs hold: first versions, and those that ask it to tune or rewrite a pipeline."""

from __future__ import annotations

from thalweg._engine.base.arrays import Array
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.pipelines.batching import Batch, PaddedBatch
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.mapping import MAP_HINTS, Map, check_parallelism
from thalweg._engine.pipelines.stage import Stage, dataset_op


@dataset_op("BatchDataset(input_dataset: variant, batch_size: int64)")
def _batch(input: Stage, size: int) -> Stage:
    return Batch(input, size, False)


@dataset_op(
    "PaddedBatchDataset(input_dataset: variant, batch_size: int64, padded_shapes: N * int64,"
    " padding_values: *Toutput_types)",
    without="output_types",
)
def _padded_batch(input: Stage, size: int, shapes: list[Array], fillers: list[Array]) -> Stage:
    return PaddedBatch(input, size, shapes, fillers, False)


@dataset_op(
    "ParallelMapDataset(input_dataset: variant, other_arguments: *Targuments, num_parallel_calls: int32)", MAP_HINTS
)
def _parallel_map(input: Stage, captured: list[Array], calls: int, *, f: FuncGraph, sloppy: bool = False) -> Stage:
    return Map(input, Callback(f, captured), check_parallelism(calls), "false" if sloppy else "default")


@dataset_op("ModelDataset(input_dataset: variant)", {"algorithm": 0, "cpu_budget": 0, "ram_budget": 0}, "metadata")
def _tuned(input: Stage) -> Stage:
    return input


@dataset_op("RewriteDataset(input_dataset: variant, rewrite_name: string)", without="metadata")
@dataset_op("OptimizeDataset(input_dataset: variant, optimizations: string)", {"optimization_configs": ()}, "metadata")
def _rewritten(input: Stage, names: Array) -> Stage:
    return input  # no rewrite changes the elements
