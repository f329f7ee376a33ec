"""The methods of Dataset that make one from nothing, or from several."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Operand, Tensor, static_value
from thalweg._engine.pipelines import sources
from thalweg.data._base import Base
from thalweg.data._elements import Layout, normalised
from thalweg.data._functions import count
from thalweg.data._generators import element_reader, signature_of
from thalweg.random._seeds import get_seed

if TYPE_CHECKING:
    from thalweg.data._dataset import Dataset

_INT64 = Layout(TensorSpec([], dtypes.int64))
_SEED_LIMIT = 2**31 - 1


def seeds(seed: Any) -> list[Tensor]:
    """The two seeds of a dataset's op. Both are zero if it is unseeded."""
    if not isinstance(seed, Operand):
        return [count(x, 0) for x in get_seed(seed)]
    first, second = count(get_seed(0)[0]), count(seed)
    return [first, raw.SelectV2(raw.Equal(first, 0) & raw.Equal(second, 0), count(_SEED_LIMIT), second)]


def _common_layout(datasets: Any) -> Layout:
    if not isinstance(datasets, Sequence) or not all(isinstance(x, Base) for x in datasets):
        raise TypeError(f"datasets must be a list of datasets, not {datasets!r}.")
    if not datasets:
        raise ValueError("datasets must hold at least one dataset.")
    layout = datasets[0]._layout
    for other in datasets[1:]:
        layout = layout.joined(other._layout, "The datasets must have compatible elements")
    return layout


class Sources(Base):
    @classmethod
    def from_tensors(cls, tensors: Any, name: str | None = None) -> Dataset:
        """A dataset of one element."""
        layout = Layout.of(element := normalised(tensors))
        return cls._made("TensorDataset", [layout.encode(element)], layout, name)

    @classmethod
    def from_tensor_slices(cls, tensors: Any, name: str | None = None) -> Dataset:
        """A dataset of the slices along the first axis of a tensor, or of each in some tuples and dicts."""
        whole = Layout.of(element := normalised(tensors))
        layout, flat = whole.unbatched(), whole.encode(element, batched=True)
        if not flat:
            raise ValueError("from_tensor_slices needs at least one tensor.")
        if len(sizes := {x.shape[0] for x in flat} - {None}) > 1:
            raise ValueError(f"The tensors must have one size on their first axes, but have {sorted(sizes)}.")  # type: ignore[type-var]
        return cls._made("TensorSliceDataset", [flat], layout, name)

    @classmethod
    def from_generator(
        cls,
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """A dataset of what `generator(*args)` yields. It is called anew for each iteration, with `args` as arrays.

        Give `output_signature`, a nest of specs, or else `output_types` and perhaps `output_shapes`.
        """
        if not callable(generator):
            raise TypeError(f"generator must be a function that returns an iterable, not {generator!r}.")
        layout = Layout(signature_of(output_types, output_shapes, output_signature))
        arguments = [convert_to_tensor(x) for x in (() if args is None else args)]
        op = sources.Generated.op  # type: ignore[attr-defined]
        return cls._made(op, [arguments], layout, name, generator=generator, read=element_reader(layout))

    @classmethod
    def range(cls, *args: Any, **kwargs: Any) -> Dataset:
        """The numbers of Python's `range`. The keywords are `output_type`, by default int64, and `name`."""
        dtype, name = kwargs.pop("output_type", dtypes.int64), kwargs.pop("name", None)
        if kwargs:
            raise TypeError(f"Dataset.range has no keywords {sorted(kwargs)}.")
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes from 1 to 3 numbers, not {len(args)}.")
        bounds = (0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]
        return cls._made("RangeDataset", list(map(count, bounds)), Layout(TensorSpec([], dtype)), name)

    @classmethod
    def counter(cls, start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Counts from `start` for ever."""
        first, step = convert_to_tensor(start, dtype), convert_to_tensor(step, dtype)
        return cls.range(2**63 - 1, name=name).map(lambda index: first + raw.Cast(index, DstT=first.dtype) * step)

    @classmethod
    def random(
        cls, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> Dataset:
        """Endless random 32-bit words as int64. Each iteration gives the same, unless `rerandomize_each_iteration`."""
        inputs, anew = [*seeds(seed), raw.DummySeedGenerator()], bool(rerandomize_each_iteration)
        return cls._made("RandomDatasetV2", inputs, _INT64, name, rerandomize_each_iteration=anew)

    @classmethod
    def list_files(
        cls, file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The names of the files that match any of some patterns. They are shuffled unless `shuffle` is false."""
        patterns = convert_to_tensor(nest.map_structure(as_text, file_pattern), dtypes.string)
        found = raw.MatchingFiles(patterns)
        size = raw.Size(found, out_type=dtypes.int64)
        raw.Assert(size > 0, ["No files matched pattern:", patterns], summarize=16)
        names = cls.from_tensor_slices(found, name)
        return names if shuffle is not None and not shuffle else names.shuffle(raw.Maximum(size, 1), seed, name=name)

    @classmethod
    def zip(cls, *args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Reads several datasets in step, until one ends. The elements have the structure that holds the datasets."""
        if bool(args) == (datasets is not None):
            raise TypeError("Give the datasets to Dataset.zip either by position or as `datasets`.")
        structure = datasets if datasets is not None else args[0] if len(args) == 1 else args
        if isinstance(structure, list):
            raise TypeError("Dataset.zip takes datasets in tuples and dicts, not in a list.")
        if not all(isinstance(x, Base) for x in nest.flatten(structure)):
            raise TypeError(f"Dataset.zip takes datasets, in tuples and dicts, not {structure!r}.")
        layout = Layout(nest.map_structure(operator.attrgetter("element_spec"), structure))
        return cls._made("ZipDataset", [[x._variant_tensor for x in nest.flatten(structure)]], layout, name)

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """The elements of this dataset, and then those of another."""
        return self._then(
            "ConcatenateDataset", dataset._variant_tensor, layout=_common_layout([self, dataset]), name=name
        )

    @classmethod
    def choose_from_datasets(
        cls, datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Takes each element from the dataset whose index is next in `choice_dataset`.

        Choosing one that has ended is the end if `stop_on_empty_dataset`, and is otherwise skipped.
        """
        layout = _common_layout(datasets)
        if not isinstance(choice_dataset, Base) or not _INT64.spec.is_compatible_with(choice_dataset._layout.leaves[0]):
            raise TypeError(f"choice_dataset must be a dataset of int64 scalars, not {choice_dataset!r}.")
        inputs = [choice_dataset._variant_tensor, [x._variant_tensor for x in datasets]]
        return cls._made("DirectedInterleaveDataset", inputs, layout, stop_on_empty_dataset=stop_on_empty_dataset)

    @classmethod
    def sample_from_datasets(
        cls,
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Takes each element from a random one of the datasets. `weights` is a vector, or a dataset of vectors."""
        _common_layout(datasets)

        def choice(weights: Tensor, seed: Tensor) -> Tensor:
            return tf.random.stateless_categorical(raw.Log(weights)[None], 1, seed)[0, 0]

        if not isinstance(weights, Base):
            datasets, weights = _weighted(datasets, weights)
            if len(datasets) == 1:
                return datasets[0]
        pairs = cls.random(seed, rerandomize_each_iteration).batch(2, drop_remainder=True)
        if isinstance(weights, Base):
            choices = cls.zip(weights, pairs).map(choice)
        else:
            choices = pairs.map(lambda seed: choice(weights, seed))
        return cls.choose_from_datasets(datasets, choices, stop_on_empty_dataset)


def as_text(name: Any) -> Any:
    """A path as a string. Anything else is left as it is."""
    return os.fspath(name) if isinstance(name, os.PathLike) else name


def _weighted(datasets: Sequence[Dataset], weights: Any) -> tuple[Sequence[Dataset], Tensor]:
    """The datasets that may be chosen, and their weights. One that never is would keep the others from ending."""
    vector = convert_to_tensor([1.0] * len(datasets) if weights is None else weights)
    if not vector.shape.is_compatible_with([len(datasets)]):
        raise ValueError(f"There are {len(datasets)} datasets, but weights has shape {vector.shape}.")
    if vector.dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"weights must be float32 or float64, not {vector.dtype.name}.")
    if (known := static_value(vector)) is None:
        return datasets, vector
    if not (known > 0).any():
        raise ValueError("At least one of the weights must be positive.")
    return [x for x, weight in zip(datasets, known) if weight > 0], convert_to_tensor(known[known > 0])
