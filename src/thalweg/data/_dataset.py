"""`tf.data.Dataset`. Its sources and its ways of batching are in the classes that it derives from."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.pipelines.stage import AUTOTUNE, INFINITE
from thalweg.data import _loops, _options, _resampling
from thalweg.data._base import Base, DatasetSpec
from thalweg.data._batches import Batches, inner_layout
from thalweg.data._elements import Layout, normalised
from thalweg.data._functions import call, count, determinism, trace, trace_scalar, trace_with_state
from thalweg.data._iterators import Iterator, NumpyIterator
from thalweg.data._sources import Sources, as_text, seeds

__all__ = ["Dataset", "DatasetSpec"]


def _storage() -> Any:
    return importlib.import_module("thalweg.data._stored")  # it needs protobuf, which most pipelines don't


def _pair(returned: Any) -> tuple[Any, Any]:
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise TypeError(f"scan_func must return the new state and an element, but returns {returned!r}.")
    return returned


class Dataset(Sources, Batches):
    """An immutable description of a sequence of elements: tensors, composites and None, in tuples and dicts.

    A function that a method takes is traced once, with AutoGraph. A tuple of components gives it several arguments.
    """

    def __iter__(self) -> Iterator:
        if context.graph is not None and not context.graph.building_function:
            raise RuntimeError("In a Graph, iterate with tf.compat.v1.data.make_one_shot_iterator.")
        return Iterator._over(self._variant_tensor, self._layout)

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator whose elements hold read-only NumPy arrays. It works only eagerly."""
        if context.graph is not None:
            raise RuntimeError("as_numpy_iterator works only eagerly.")
        if any(isinstance(leaf, DatasetSpec) for leaf in self._layout.leaves):
            raise TypeError(f"Datasets have no NumPy form, but the elements are {self.element_spec!r}.")
        return NumpyIterator(self)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if context.graph is not None:
            raise TypeError("A dataset has a len() only eagerly. Use cardinality().")
        if (length := int(self.cardinality())) < 0:
            raise TypeError(f"The dataset's length is {'infinite' if length == INFINITE else 'unknown'}.")
        return length

    def cardinality(self) -> Tensor:
        """The number of elements, INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY if only iterating could tell."""
        return raw.DatasetCardinality(self._variant_tensor)

    def fingerprint(self) -> Tensor:
        """A uint64 hash of the dataset's ops, functions and tensors, which is the same in any process."""
        return raw.DatasetFingerprint(self._variant_tensor)

    def get_single_element(self, name: str | None = None) -> Any:
        """The only element. Raises InvalidArgumentError if there are more or none."""
        return self._layout.decode(call("DatasetToSingleElement", [self._variant_tensor], self._layout, name))

    def reduce(self, initial_state: Any, reduce_func: Callable[..., Any], name: str | None = None) -> Any:
        """The last state, where each element makes `reduce_func(state, element)` the next."""
        first = Layout.of(state := normalised(initial_state))
        traced, layout = trace_with_state(reduce_func, first, self._layout, "reduce_func", lambda spec: spec)
        inputs = [self._variant_tensor, first.encode(state), traced.captured]
        return layout.decode(call("ReduceDataset", inputs, layout, name, f=traced.graph))

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`."""
        if not isinstance(dataset := transformation_func(self), Dataset):
            raise TypeError(f"transformation_func must return a dataset, but returned {dataset!r}.")
        return dataset

    def options(self) -> _options.Options:
        """The options of this dataset and its inputs, which can't be changed here. Use `with_options`."""
        return _options.options_of(self._variant_tensor)

    def with_options(self, options: _options.Options, name: str | None = None) -> Dataset:
        """The dataset with these options, which hold for the whole pipeline, and win over those set before."""
        return self._then("OptionsDataset", name=name, serialized_options=_options.serialised(options))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """The results of a function on each element.

        With `num_parallel_calls`, threads work ahead, and results may be out of order if `deterministic` is false. A
        function with no effects is run on many elements at once, where all its ops can be vectorised.
        """
        traced = trace(map_func, self._layout, "map_func")
        attrs = {"layout": traced.layout, "name": name, "f": traced.graph, "preserve_cardinality": True}
        if num_parallel_calls is None:
            return self._then("MapDataset", traced.captured, force_synchronous=bool(synchronous), **attrs)  # type: ignore[arg-type]
        if synchronous:
            raise ValueError("A map can't be synchronous and have num_parallel_calls too.")
        attrs |= {"deterministic": determinism(deterministic), "use_unbounded_threadpool": use_unbounded_threadpool}
        return self._then("ParallelMapDatasetV2", traced.captured, count(num_parallel_calls), **attrs)  # type: ignore[arg-type]

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements for which a function gives true."""
        traced = trace_scalar(predicate, self._layout, "predicate", dtypes.bool)
        return self._then("FilterDataset", traced.captured, name=name, predicate=traced.graph)

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements before the first for which a function gives false."""
        traced = trace_scalar(predicate, self._layout, "predicate", dtypes.bool)
        return self._then("TakeWhileDataset", traced.captured, name=name, predicate=traced.graph)

    def scan(self, initial_state: Any, scan_func: Callable[..., Any], name: str | None = None) -> Dataset:
        """A map with state: `scan_func(state, element)` gives the next state and the result."""
        first = Layout.of(state := normalised(initial_state))
        traced, _ = trace_with_state(scan_func, first, self._layout, "scan_func", lambda spec: _pair(spec)[0])
        inputs, layout = (first.encode(state), traced.captured), Layout(traced.layout.spec[1])
        return self._then("ScanDataset", *inputs, layout=layout, name=name, f=traced.graph, preserve_cardinality=True)

    def flat_map(self, map_func: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements of the dataset that a function gives for each element."""
        traced = trace(map_func, self._layout, "map_func")
        layout = inner_layout(traced.layout, "map_func")
        return self._then("FlatMapDataset", traced.captured, layout=layout, name=name, f=traced.graph)

    def interleave(
        self,
        map_func: Callable[..., Any],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Like `flat_map`, with `cycle_length` datasets open at once, which take turns to give `block_length` elements.

        With `num_parallel_calls`, threads read them ahead, and a slow one loses its turn if `deterministic` is false.
        """
        traced = trace(map_func, self._layout, "map_func")
        inputs = traced.captured, count(cycle_length, AUTOTUNE), count(block_length, 1)
        layout = inner_layout(traced.layout, "map_func")
        if num_parallel_calls is None:
            return self._then("InterleaveDataset", *inputs, layout=layout, name=name, f=traced.graph)
        more, order = map(count, (AUTOTUNE, AUTOTUNE, num_parallel_calls)), determinism(deterministic)
        return self._then(
            "ParallelInterleaveDatasetV4", *inputs, *more, layout=layout, name=name, f=traced.graph, deterministic=order
        )

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: str | None = None
    ) -> Dataset:
        """Gives a random one of the next `buffer_size` elements each time. UNKNOWN_CARDINALITY stands for all."""
        inputs, anew = (count(buffer_size), *seeds(seed)), reshuffle_each_iteration is None or reshuffle_each_iteration
        if context.graph is not None and not context.graph.building_function:
            return self._then("ShuffleDataset", *inputs, name=name, reshuffle_each_iteration=anew)
        return self._then(
            "ShuffleDatasetV3", *inputs, raw.DummySeedGenerator(), name=name, reshuffle_each_iteration=anew
        )

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """The elements `count` times over, or for ever."""
        return self._then("RepeatDataset", _count(count, -1), name=name)

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements, or all if that is -1."""
        return self._then("TakeDataset", _count(count), name=name)

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none if that is -1."""
        return self._then("SkipDataset", _count(count), name=name)

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`-th element, from the one at `index`."""
        return self._then("ShardDataset", count(num_shards), count(index), name=name)

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Pairs of an int64 index and an element."""
        return self.zip(self.range(start, 2**63 - 1, name=name), self, name=name)

    def unique(self, name: str | None = None) -> Dataset:
        """The first of each distinct element, which must be an int32, int64 or string tensor."""
        spec = self.element_spec
        if not isinstance(spec, TensorSpec) or spec.dtype not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError(f"unique takes elements that are one int32, int64 or string tensor, not {spec!r}.")
        return self._then("UniqueDataset", name=name)

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the first complete iteration's elements for the later ones: in memory, or in files with a prefix."""
        prefix = convert_to_tensor(as_text(filename), dtypes.string)
        if context.graph is not None and not context.graph.building_function:
            return self._then("CacheDataset", prefix, name=name)
        return self._then("CacheDatasetV2", prefix, raw.DummyMemoryCache(), name=name)

    def save(
        self, path: Any, compression: str | None = None, shard_func: Any = None, checkpoint_args: Any = None
    ) -> Any:
        """Writes the elements to a directory, for `load`. What was there stays whole until they all are written.

        `compression` is "GZIP" or "SNAPPY", and `shard_func` gives each element's shard. With `checkpoint_args`, which
        are keywords for a CheckpointManager, an interrupted save goes on from its last checkpoint.
        """
        return _storage().save(self, path, compression, shard_func, checkpoint_args)

    @staticmethod
    def load(
        path: Any, element_spec: Any = None, compression: str | None = None, reader_func: Any = None, wait: bool = False
    ) -> Dataset:
        """The dataset that `save` wrote with this `compression`. If `wait`, the writer needn't have finished yet.

        `reader_func` makes the elements from a dataset of shards. By default, they take turns.
        """
        return _storage().load(path, element_spec, compression, reader_func, wait)

    def snapshot(
        self,
        path: Any,
        compression: str | None = "AUTO",
        reader_func: Any = None,
        shard_func: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Saves the first complete iteration under a hash of the pipeline, for later ones in any process to load."""
        return _storage().snapshot(self, path, compression, reader_func, shard_func, name)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Prepares up to `buffer_size` elements on another thread. With AUTOTUNE, it does so once they prove slow."""
        return self._then("PrefetchDataset", count(buffer_size, AUTOTUNE), name=name)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Leaves out the elements that raise one of `tf.errors`."""
        return self._then("IgnoreErrorsDataset", name=name, log_warning=log_warning)

    def rejection_resample(
        self,
        class_func: Callable[..., Any],
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Pairs of a class and an element, sampled so that the classes follow `target_dist`.

        `class_func` gives an element's class. `initial_dist`, their present distribution, is estimated if not given.
        """
        return _resampling.resampled(self, class_func, target_dist, initial_dist, seed, name)


_count = count  # where a parameter hides it
Base._plain = Dataset
_loops.register()
