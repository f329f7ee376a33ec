"""The functions that came before the methods of Dataset. Most give a transformation, for `Dataset.apply`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor
from thalweg.data._dataset import Dataset
from thalweg.data._functions import count

Transformation = Callable[[Dataset], Dataset]
Function = Callable[..., Any]


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    """`Dataset.counter`."""
    return Dataset.counter(start, step, dtype)


class RandomDataset(Dataset):
    """`Dataset.random`."""

    def __init__(
        self, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> None:
        made = Dataset.random(seed, rerandomize_each_iteration, name)
        self._become(made._variant_tensor, made._layout)


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.choose_from_datasets`, which by default skips datasets that have ended."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.sample_from_datasets`."""
    return Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


def load(path: Any, element_spec: Any = None, compression: str | None = None, reader_func: Any = None) -> Dataset:
    """`Dataset.load`."""
    return Dataset.load(path, element_spec, compression, reader_func)


def save(
    dataset: Dataset, path: Any, compression: str | None = None, shard_func: Any = None, checkpoint_args: Any = None
) -> Any:
    """`Dataset.save`."""
    return dataset.save(path, compression, shard_func, checkpoint_args)


def cardinality(dataset: Dataset) -> Tensor:
    """`Dataset.cardinality`."""
    return dataset.cardinality()


def get_single_element(dataset: Dataset) -> Any:
    """`Dataset.get_single_element`."""
    if not isinstance(dataset, Dataset):
        raise TypeError(f"get_single_element takes a dataset, not {dataset!r}.")
    return dataset.get_single_element()


def get_next_as_optional(iterator: Any) -> Any:
    """`Iterator.get_next_as_optional`."""
    return iterator.get_next_as_optional()


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
) -> Transformation:
    """`Dataset.bucket_by_sequence_length`."""
    buckets = element_length_func, bucket_boundaries, bucket_batch_sizes
    padding = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding
    return methodcaller("bucket_by_sequence_length", *buckets, *padding, drop_remainder)


def dense_to_ragged_batch(
    batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64
) -> Transformation:
    """`Dataset.ragged_batch`."""
    return methodcaller("ragged_batch", batch_size, drop_remainder, row_splits_dtype)


def dense_to_sparse_batch(batch_size: Any, row_shape: Any) -> Transformation:
    """`Dataset.sparse_batch`."""
    return methodcaller("sparse_batch", batch_size, row_shape)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return methodcaller("enumerate", start)


def group_by_window(
    key_func: Function, reduce_func: Function, window_size: Any = None, window_size_func: Function | None = None
) -> Transformation:
    """`Dataset.group_by_window`."""
    return methodcaller("group_by_window", key_func, reduce_func, window_size, window_size_func)


def ignore_errors(log_warning: bool = False) -> Transformation:
    """`Dataset.ignore_errors`."""
    return methodcaller("ignore_errors", log_warning)


def rejection_resample(
    class_func: Function, target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """`Dataset.rejection_resample`."""
    return methodcaller("rejection_resample", class_func, target_dist, initial_dist, seed)


def scan(initial_state: Any, scan_func: Function) -> Transformation:
    """`Dataset.scan`."""
    return methodcaller("scan", initial_state, scan_func)


def snapshot(
    path: Any, compression: str | None = "AUTO", reader_func: Any = None, shard_func: Any = None
) -> Transformation:
    """`Dataset.snapshot`."""
    return methodcaller("snapshot", path, compression, reader_func, shard_func)


def take_while(predicate: Function) -> Transformation:
    """`Dataset.take_while`."""
    return methodcaller("take_while", predicate)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return methodcaller("unbatch")


def unique() -> Transformation:
    """`Dataset.unique`."""
    return methodcaller("unique")


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """A parallel `map`, and then `batch`. The parallelism is counted in calls, or in batches, of which there is one."""
    if num_parallel_calls is None:
        num_parallel_calls = count(batch_size) * count(num_parallel_batches, 1)
    elif num_parallel_batches is not None:
        raise ValueError("Give num_parallel_batches or num_parallel_calls, but not both.")
    return lambda dataset: dataset.map(map_func, num_parallel_calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle`, and then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Function,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`Dataset.interleave` with a thread for each open dataset. The last two arguments have no effect."""
    deterministic = None if sloppy is None else not sloppy
    return methodcaller("interleave", map_func, cycle_length, block_length, cycle_length, deterministic)
