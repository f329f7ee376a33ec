"""Iterators over datasets, eagerly and in functions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import raw
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.functional.lists.optionals import Maybe
from thalweg._engine.ops.variants import boxed
from thalweg._engine.pipelines import iterators
from thalweg.data._elements import HolderSpec, Layout
from thalweg.data._optional import Optional, OptionalSpec

_STATE = "_STATE"  # the name under which a checkpoint holds it


class IteratorSpec(HolderSpec):
    """Describes the iterators whose elements have this spec."""

    _component_specs = (TensorSpec([], dtypes.resource),)

    @property
    def value_type(self) -> type:
        return Iterator

    def _to_components(self, value: Iterator) -> tuple[Tensor]:
        return (value._iterator_resource,)

    def _from_components(self, components: tuple[Tensor]) -> Iterator:
        return Iterator._of(components[0], self)


class Iterator(CompositeTensor, Trackable):
    """A position in a dataset, from `iter(dataset)`. It can be passed to a tf.function, and saved in a checkpoint."""

    _saveable_name = "ITERATOR"
    _iterator_resource: Tensor
    _type_spec: IteratorSpec
    _layout: Layout
    _cursor: Any  # what the handle holds, if it is eager

    def __init__(self) -> None:
        if type(self) is Iterator:
            raise TypeError("Make an Iterator with iter(dataset).")

    @staticmethod
    def _of(handle: Tensor, spec: IteratorSpec) -> Iterator:
        made = object.__new__(Iterator)
        made._iterator_resource, made._type_spec, made._layout = handle, spec, spec._layout
        made._cursor = handle._array.item() if type(handle) is EagerTensor else None
        return made

    @staticmethod
    def _over(variant: Tensor, layout: Layout) -> Iterator:
        handle = raw.AnonymousIteratorV3(**(layout.attrs if context.graph else {}))
        raw.MakeIterator(variant, handle)
        return Iterator._of(handle, IteratorSpec(layout))

    @property
    def element_spec(self) -> Any:
        """The spec of an element."""
        return self._layout.spec

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        if context.graph is not None or self._cursor is None:
            return self.get_next()
        if (element := self._cursor.element()) is None:
            raise StopIteration
        return self._layout.from_arrays(element)

    next = __next__

    def get_next(self) -> Any:
        """The next element. Raises OutOfRangeError at the end."""
        if context.graph is not None or self._cursor is None:
            return self._layout.decode(raw.IteratorGetNext(self._iterator_resource, **self._layout.attrs))
        if (element := self._cursor.element()) is None:
            raise iterators.end_of_sequence()
        return self._layout.from_arrays(element)

    def get_next_as_optional(self) -> Optional:
        """The next element in an Optional, which is empty at the end."""
        if context.graph is not None or self._cursor is None:
            variant = raw.IteratorGetNextAsOptional(self._iterator_resource, **self._layout.attrs)
        else:
            variant = EagerTensor(boxed(Maybe.of(self._cursor.element())), dtypes.variant)
        return Optional._of(variant, OptionalSpec(self._layout))

    def _resource(self) -> iterators.Cursor:
        if context.graph is not None or self._cursor is None:
            raise errors.UnimplementedError(None, None, "An iterator can only be saved or restored eagerly.")
        return self._cursor

    def _serialize_to_tensors(self) -> dict[str, Tensor]:
        return {_STATE: EagerTensor(np.array(self._resource().save(), object), dtypes.string)}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        state = convert_to_tensor(restored_tensors[_STATE])
        if state.dtype is not dtypes.string or state.shape.rank:
            message = "This is not the state of one of Thalweg's iterators. Those of TensorFlow keep other state."
            raise errors.FailedPreconditionError(None, None, message)
        self._resource().restore(state.numpy())


def _shown(array: Array) -> Any:
    """An array for the caller, who can't change it, so that it needn't be copied."""
    if not array.ndim:
        return array[()]
    view = array.view()
    view.flags.writeable = False
    return view


class NumpyIterator(Trackable):
    """An iterator whose elements hold NumPy arrays, from `dataset.as_numpy_iterator()`."""

    _saveable_name = Iterator._saveable_name

    def __init__(self, dataset: Any) -> None:
        self._iterator = iter(dataset)

    def __iter__(self) -> NumpyIterator:
        return self

    def __next__(self) -> Any:
        def plain(value: Any) -> Any:
            if type(value) is EagerTensor:
                return _shown(value._array)
            return value.numpy() if hasattr(value, "numpy") else value

        element = next(self._iterator)
        return plain(element) if type(element) is EagerTensor else nest.map_structure(plain, element)

    next = __next__

    def save(self) -> Any:
        """The state, for `restore`."""
        return self._serialize_to_tensors()

    def restore(self, state: Any) -> None:
        """Goes to where a state was saved, by an iterator over an equal dataset."""
        self._restore_from_tensors(state)

    def _serialize_to_tensors(self) -> dict[str, Tensor]:
        return self._iterator._serialize_to_tensors()

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        self._iterator._restore_from_tensors(restored_tensors)
