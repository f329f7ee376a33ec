"""The methods of Dataset that gather elements into batches, and take those apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensorSpec
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import shape_held_by
from thalweg.data._base import Base, DatasetSpec
from thalweg.data._elements import Layout, leaves_of
from thalweg.data._functions import converted, count, determinism, trace, trace_scalar

if TYPE_CHECKING:
    from thalweg.data._dataset import Dataset


def _flag(value: Any) -> Tensor:
    return convert_to_tensor(value, dtypes.bool)


def _static_size(size: Tensor, drop_remainder: Tensor) -> int | None:
    """The size of every batch, if that is known."""
    known = static_value(size) if static_value(drop_remainder) else None
    return int(known) if known is not None and not known.ndim and known > 0 else None


def _padded_shape(given: Any, spec: TensorSpec) -> Tensor:
    if not isinstance(given, Tensor):
        sizes = given if isinstance(given, list | tuple | TensorShape) else [given]
        if isinstance(sizes, TensorShape) and sizes.rank is None:
            raise ValueError("Elements of unknown rank need padded_shapes.")
        given = [count(size, -1) for size in sizes] or convert_to_tensor([], dtypes.int64)
    vector = count(given)
    if not vector.shape.is_compatible_with([None]):
        raise ValueError(f"A padded shape must be a vector, but has shape {vector.shape}.")
    shape = as_shape(shape_held_by(vector))
    if None not in (shape.rank, spec.shape.rank) and (
        shape.rank != spec.shape.rank or any(None not in (a, b) and a < b for a, b in zip(shape, spec.shape))  # type: ignore[operator]
    ):
        raise ValueError(f"Elements of shape {spec.shape} can't be padded to {shape}.")
    return vector


def _padding(given: Any, spec: TensorSpec) -> Tensor:
    if given is None:
        given = spec.dtype.numpy.type(0) if spec.dtype.kind not in "SO" else ""
    value = convert_to_tensor(given, dtype_hint=spec.dtype)
    if value.dtype is not spec.dtype:
        raise TypeError(f"A padding value is {value.dtype.name}, but its elements are {spec.dtype.name}.")
    if not value.shape.is_compatible_with([]):
        raise ValueError(f"A padding value must be a scalar, but has shape {value.shape}.")
    return value


class Batches(Base):
    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks consecutive elements. The last batch may be smaller, unless `drop_remainder`."""
        size, drop = count(batch_size), _flag(drop_remainder)
        layout = self._layout.batched(_static_size(size, drop))
        if num_parallel_calls is None:
            return self._then("BatchDatasetV2", size, drop, layout=layout, name=name)
        inputs, order = (size, count(num_parallel_calls), drop), determinism(deterministic)
        return self._then("ParallelBatchDataset", *inputs, layout=layout, name=name, deterministic=order)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Like `batch`, with each component padded to a shape, in which None is the largest size in the batch.

        The padding is zero or the empty string by default. One scalar may serve all the components.
        """
        own, size, drop = self._layout, count(batch_size), _flag(drop_remainder)
        if not own.is_dense:
            raise TypeError(f"padded_batch takes dense tensors, not {own.spec!r}.")
        given = own.shapes if padded_shapes is None else leaves_of(own.spec, padded_shapes, "padded_shapes")
        shapes = list(map(_padded_shape, given, own.leaves))
        each = isinstance(padding_values, tuple | dict)
        values = leaves_of(own.spec, padding_values, "padding_values") if each else [padding_values] * len(shapes)
        padded = own.with_leaves([TensorSpec(shape_held_by(x), dtype) for x, dtype in zip(shapes, own.dtypes)])
        inputs = size, shapes, list(map(_padding, values, own.leaves)), drop
        return self._then("PaddedBatchDatasetV2", *inputs, layout=padded.batched(_static_size(size, drop)), name=name)

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """Like `batch`, but a component whose shape isn't all known becomes a RaggedTensor."""

        def ragged(spec: Any) -> Any:
            if not isinstance(spec, TensorSpec) or spec.shape.rank is None or spec.shape.is_fully_defined():
                return spec
            last_unknown = max(axis for axis, size in enumerate(spec.shape) if size is None)
            return tf.RaggedTensorSpec(spec.shape, spec.dtype, last_unknown, row_splits_dtype)

        own = self._layout
        layout = own.with_leaves(list(map(ragged, own.leaves)))

        def as_ragged(old: Any, new: Any, value: Any) -> Any:
            if new is old or not new.ragged_rank:
                return value
            return tf.RaggedTensor.from_tensor(value, ragged_rank=new.ragged_rank, row_splits_dtype=row_splits_dtype)

        def encoded(element: Any) -> tuple[Tensor, ...]:
            return tuple(layout.encode(list(map(as_ragged, own.leaves, layout.leaves, nest.flatten(element)))))

        return self._recoded(encoded, layout).batch(batch_size, drop_remainder, name=name)

    def _recoded(self, encode: Callable[[Any], Any], layout: Layout) -> Dataset:
        """The dataset whose flat tensors a function gives for each whole element."""
        traced = trace(encode, Layout((self.element_spec,)), "encode")
        flat = self._then(
            "MapDataset", traced.captured, layout=traced.layout, f=traced.graph, preserve_cardinality=True
        )
        return self._of(flat._variant_tensor, layout)

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: str | None = None) -> Dataset:
        """Gathers dense tensors of differing shapes into SparseTensors, each of whose rows has `row_shape`."""
        if not isinstance(spec := self.element_spec, TensorSpec):
            raise TypeError(f"sparse_batch takes elements that are one dense tensor, not {spec!r}.")
        shape = count(
            [-1 if x is None else x for x in row_shape]
            if isinstance(row_shape, TensorShape | list | tuple)
            else row_shape
        )
        layout = Layout(SparseTensorSpec(TensorShape([None]).concatenate(shape_held_by(shape)), spec.dtype))
        return self._then("DenseToSparseBatchDataset", count(batch_size), shape, layout=layout, name=name)

    def _sliceable(self) -> Any:
        """The same elements, encoded so that their flat tensors can be sliced."""
        if (own := self._layout).is_dense:
            return self
        return self._recoded(lambda element: tuple(own.encode(element, batched=True)), own)

    def unbatch(self, name: str | None = None) -> Dataset:
        """The slices of each element along its first axis."""
        layout = self._layout.unbatched()
        if len(sizes := {shape[0] for shape in self._layout.shapes} - {None}) > 1:
            raise ValueError(f"The components must have one size on their first axes, but have {sizes}.")
        return self._sliceable()._then("UnbatchDataset", layout=layout, name=name)

    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: str | None = None) -> Dataset:
        """Like `unbatch` and then `batch`. Given a vector, it cycles through those sizes."""
        sizes, drop, rows = count(batch_size), _flag(drop_remainder), self._layout.unbatched()
        known = static_value(sizes)
        size = int(known.flat[0]) if known is not None and len(set(known.flat)) == 1 and known.flat[0] > 0 else None
        before = {shape[0] for shape in self._layout.shapes}
        divides = size and len(before) == 1 and None not in before and before.pop() % size == 0
        layout = rows.batched(size if divides or static_value(drop) else None)
        return self._sliceable()._then("RebatchDatasetV2", sizes, drop, layout=layout, name=name)

    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: str | None = None
    ) -> Dataset:
        """Windows of `size` elements that are `stride` apart, one for every `shift` elements.

        A window has the structure of an element, with a dataset in the place of each component.
        """
        own = self._layout
        if len(own.dtypes) != len(own.leaves):
            raise TypeError(f"window needs each component to be one tensor, unlike those of {own.spec!r}.")
        inputs = count(size), count(size if shift is None else shift), count(stride), _flag(drop_remainder)
        return self._then(
            "WindowDataset", *inputs, layout=own.with_leaves(list(map(DatasetSpec, own.leaves))), name=name
        )

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[..., Any],
        window_size: Any = None,
        window_size_func: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Gathers the elements that have one int64 key into windows, and gives those of `reduce_func(key, window)`.

        A window is full at `window_size` elements, or at `window_size_func(key)`.
        """
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Give either window_size or window_size_func.")
        key_of, key = converted(key_func, "key_func"), TensorSpec([], dtypes.int64)
        size_of = converted(window_size_func or (lambda key: window_size), "window_size_func")
        keys = trace_scalar(lambda *x: _as_key(key_of(*x)), self._layout, "key_func", dtypes.int64)
        sizes = trace_scalar(lambda key: _as_key(size_of(key)), Layout(key), "window_size_func", dtypes.int64)
        reduced = trace(reduce_func, Layout((key, self._type_spec)), "reduce_func")
        return self._then(
            "GroupByWindowDataset",
            *(traced.captured for traced in (keys, reduced, sizes)),
            layout=inner_layout(reduced.layout, "reduce_func"),
            name=name,
            key_func=keys.graph,
            reduce_func=reduced.graph,
            window_size_func=sizes.graph,
        )

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Batches elements of similar lengths together, so that little padding is needed.

        Each boundary is the least length of the next bucket, so there is one more batch size than boundaries. With
        `pad_to_bucket_boundary`, unknown sizes are padded to the bucket's greatest length, and the last bucket is an
        error.
        """
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("bucket_batch_sizes must have one more item than bucket_boundaries.")
        own, length_of = self._layout, converted(element_length_func, "element_length_func")
        boundaries, sizes = count([*bucket_boundaries, 2**63 - 1]), count(bucket_batch_sizes)

        def bucket(*element: Any) -> Tensor:
            length = raw.Cast(length_of(*element), DstT=dtypes.int64)
            return raw.Sum(raw.Cast(boundaries <= length, DstT=dtypes.int64), 0)

        def to_boundary(key: Tensor) -> Any:
            problem = "With pad_to_bucket_boundary, each element must be shorter than the last boundary."
            raw.Assert(key < len(bucket_boundaries), [problem])
            given = own.shapes if padded_shapes is None else leaves_of(own.spec, padded_shapes, "padded_shapes")
            shapes = [[boundaries[key] - 1 if size in (None, -1) else size for size in shape] for shape in given]
            return nest.join(own.structure, shapes)

        def batched(key: Tensor, window: Dataset) -> Dataset:
            if no_padding:
                return window.batch(sizes[key], drop_remainder)
            shapes = to_boundary(key) if pad_to_bucket_boundary else padded_shapes
            return window.padded_batch(sizes[key], shapes, padding_values, drop_remainder)

        return self.group_by_window(bucket, batched, window_size_func=lambda key: sizes[key], name=name)


def _as_key(value: Any) -> Tensor:
    return convert_to_tensor(value, dtype_hint=dtypes.int64)


def inner_layout(returned: Layout, role: str) -> Layout:
    """The layout of the elements of the dataset that a function returns."""
    if not isinstance(returned.spec, DatasetSpec):
        raise TypeError(f"{role} must return a dataset, but returns {returned.spec!r}.")
    return returned.spec._layout
