"""Iterators that live in a Graph, and the older way of describing elements."""

from __future__ import annotations

from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import pruning, raw
from thalweg._engine.core.context import context
from thalweg._engine.core.spec import TensorSpec, TypeSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.data._elements import Layout, leaves_of
from thalweg.data._functions import call
from thalweg.data._optional import Optional, OptionalSpec


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtype of each component of an element."""
    return nest.map_structure(lambda spec: getattr(spec, "dtype", spec), dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The shape of each component of an element."""
    return nest.map_structure(lambda spec: getattr(spec, "shape", spec), dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """Tensor or SparseTensor for each component of an element, or the spec of one that is neither."""

    def class_of(spec: Any) -> Any:
        return spec.value_type if isinstance(spec, TensorSpec | tf.SparseTensorSpec) else spec

    return nest.map_structure(class_of, dataset_or_iterator.element_spec)


def _described(types: Any, shapes: Any, classes: Any) -> Layout:
    leaves, structure = nest.split(types)

    def each(given: Any, role: str) -> list[Any]:
        return [None] * len(leaves) if given is None else leaves_of(types, given, role)

    def spec(dtype: Any, shape: Any, cls: Any) -> Any:
        if isinstance(cls, TypeSpec):
            return cls
        return (tf.SparseTensorSpec if cls is tf.SparseTensor else TensorSpec)(TensorShape(shape), dtype)

    return Layout(
        nest.join(structure, list(map(spec, leaves, each(shapes, "output_shapes"), each(classes, "classes"))))
    )


class Described:
    """The parts of `element_spec`, one by one."""

    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)


class Iterator(Described):
    """A position in a dataset, which each Session keeps for itself."""

    def __init__(
        self, iterator_resource: Tensor, initializer: Any, output_types: Any, output_shapes: Any, output_classes: Any
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self._layout = _described(output_types, output_shapes, output_classes)

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """An iterator that `make_initializer` can point at any dataset with such elements."""
        attrs = _described(output_types, output_shapes, output_classes).attrs
        handle = raw.IteratorV2(shared_name=shared_name or "", container="", **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Whichever iterator has the `string_handle()` that is fed."""
        attrs = _described(output_types, output_shapes, output_classes).attrs
        handle = raw.IteratorFromStringHandleV2(tf.convert_to_tensor(string_handle, dtypes.string), **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @property
    def element_spec(self) -> Any:
        """The spec of an element."""
        return self._layout.spec

    @property
    def initializer(self) -> Any:
        """The op that goes to the first element."""
        if self._initializer is None:
            raise ValueError("This iterator has no initializer. Use make_initializer.")
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Any:
        """An op that goes to the first element of a dataset."""
        own, other = self._layout, dataset._layout
        if own.structure != other.structure or not all(
            a.is_compatible_with(b) for a, b in zip(own.leaves, other.leaves)
        ):
            raise TypeError(f"The iterator's elements are {own.spec!r}, but the dataset's are {other.spec!r}.")
        return raw.MakeIterator(dataset._variant_tensor, self._iterator_resource, name=name)

    def get_next(self, name: str | None = None) -> Any:
        """Tensors that are the next element in each run. After the last, a run raises OutOfRangeError."""
        return self._layout.decode(raw.IteratorGetNext(self._iterator_resource, name=name, **self._layout.attrs))

    def get_next_as_optional(self) -> Optional:
        """The next element in an Optional, which is empty at the end."""
        variant = raw.IteratorGetNextAsOptional(self._iterator_resource, **self._layout.attrs)
        return Optional._of(variant, OptionalSpec(self._layout))

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string that stands for the iterator, for `from_string_handle`."""
        return raw.IteratorToStringHandle(self._iterator_resource, name=name)


def _description(dataset: Any) -> tuple[Any, Any, Any]:
    return get_output_types(dataset), get_output_shapes(dataset), get_output_classes(dataset)


def make_one_shot_iterator(dataset: Any) -> Any:
    """An iterator that needs no initializer, so its dataset can't depend on a placeholder or a variable."""
    if context.graph is None:
        return iter(dataset)
    variant = dataset._variant_tensor
    if isinstance(variant, EagerTensor):
        variant = raw.Const(value=variant._array, dtype=dtypes.variant)
    advice = "Use make_initializable_iterator."
    if any(x.bound.op.state and "Var" in x.type for x in pruning.needed_operations(variant.graph, [], [variant])):
        raise ValueError(f"A one-shot iterator's dataset can't use a variable. {advice}")
    try:
        factory = pruning.prune(variant.graph, [], [variant], name="make_dataset")
    except errors.InvalidArgumentError as problem:
        raise ValueError(
            f"A one-shot iterator's dataset can't use the placeholder {problem.op.name}. {advice}"
        ) from None
    return Iterator(call("OneShotIterator", [], dataset._layout, dataset_factory=factory), None, *_description(dataset))


def make_initializable_iterator(dataset: Any, shared_name: str | None = None) -> Iterator:
    """An iterator whose `initializer` must be run first, and again for each pass."""
    if context.graph is None:
        raise RuntimeError("An initializable iterator needs a Graph. Eagerly, use iter(dataset).")
    types, shapes, classes = _description(dataset)
    iterator = Iterator.from_structure(types, shapes, shared_name, classes)
    iterator._initializer = iterator.make_initializer(dataset)
    return iterator
