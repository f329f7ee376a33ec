"""What Keras's optimisers and data adapters ask of distribution strategies and datasets, in private."""

import re
from collections.abc import Callable, Collection
from typing import Any

import thalweg as tf
from thalweg._engine.pipelines.batching import Batch
from thalweg._engine.pipelines.stage import Stage, stages_in

_UNKNOWN = -1
# The ops whose elements are made of their inputs' elements, unchanged.
_KEEPING = re.compile(
    "(AssertCardinality|Cache|Concatenate|Filter|Options|Prefetch|Repeat|Shard|Shuffle|Skip|Take|Zip)Dataset"
)


def strategy_supports_no_merge_call() -> bool:
    """Whether replicas can update variables by themselves. An only replica can."""
    return tf.distribute.get_strategy().num_replicas_in_sync == 1


def maybe_merge_call(fn: Callable[..., Any], strategy: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls `fn(strategy, ...)`, across the replicas if they can't do so each by itself."""
    replica = tf.distribute.get_replica_context()
    if replica is None or strategy_supports_no_merge_call():
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)


def _agreed(sizes: Collection[int]) -> int:
    return min(sizes) if len(set(sizes)) == 1 else _UNKNOWN


def _batch_size(stage: Stage) -> int:
    if isinstance(stage, Batch):
        return stage.size
    name, arguments, _ = stage.recipe
    return _agreed(list(map(_batch_size, stages_in(arguments)))) if _KEEPING.match(name) else _UNKNOWN


def compute_batch_size(dataset: Any) -> tf.Tensor:
    """The rows in each of an eager dataset's batches but perhaps the last, or -1 if only iterating could tell."""
    sizes: list[Any] = [shape[0] if shape.rank else None for shape in dataset._layout.shapes]
    size = _batch_size(dataset._variant_tensor._array.item()) if None in sizes else _agreed(sizes)
    return tf.constant(size, tf.int64)
