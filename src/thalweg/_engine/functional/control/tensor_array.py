"""`tf.TensorArray`: a TensorList, and what is known of it while tracing."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec, TypeSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor, static_value
from thalweg._engine.ops.shapes import checked_below


class _Facts(NamedTuple):
    dtype: DType
    element_shape: TensorShape
    dynamic_size: bool
    infer_shape: bool
    size: int | None


def _int32(value: Any) -> Tensor:
    tensor = convert_to_tensor(value, dtype_hint=dtypes.int32)
    return raw.Cast(tensor, DstT=dtypes.int32) if tensor.dtype is dtypes.int64 else tensor


class TensorArray:
    """A list of tensors that loops can fill, and that gradients pass through.

    Each write returns the array to go on with. Elements that were never written read as zeros.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        """Makes an array of `size` elements, or wraps the list `flow`.

        With `dynamic_size`, writing past the end makes it longer. With `infer_shape`, all elements have one shape.
        An element can be read any number of times, whatever `clear_after_read` says.
        """
        if handle is not None:
            raise ValueError("TensorArray doesn't support `handle`. Pass the list as `flow`.")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs a size or a flow, and not both.")
        self._facts = _Facts(as_dtype(dtype), as_shape(element_shape), bool(dynamic_size), bool(infer_shape), None)
        if flow is None:
            known = static_value(size := _int32(size))
            flow = raw.TensorListReserve(self._pattern(), size, element_dtype=self.dtype, name=name)
            self._facts = self._facts._replace(size=None if known is None or dynamic_size else int(known))
        self._flow: Tensor = flow

    def __tf_flatten__(self) -> tuple[_Facts, tuple[Tensor]]:
        return self._facts, (self._flow,)

    @classmethod
    def __tf_unflatten__(cls, facts: _Facts, components: tuple[Tensor]) -> TensorArray:
        array = object.__new__(cls)
        array._facts, (array._flow,) = facts, components
        return array

    def __tf_spec__(self) -> TensorArraySpec:
        return TensorArraySpec(self.element_shape, self.dtype, self.dynamic_size, self._facts.infer_shape)

    def __tf_join__(self, others: Sequence[TensorArray]) -> TensorArray:
        """This array, claiming only what holds for the others too: those of other branches, or of later turns."""
        facts = [x._facts for x in (self, *others)]
        if any(x.dtype is not self.dtype for x in facts):
            raise TypeError(f"A TensorArray can't have more than one of the dtypes {[x.dtype.name for x in facts]}.")
        # An array that infers its shape, and has none yet, holds nothing.
        shapes = [x.element_shape for x in facts if x.element_shape.rank is not None or not x.infer_shape]
        joined = self._facts._replace(
            element_shape=functools.reduce(TensorShape.most_specific_compatible_shape, shapes or [self.element_shape]),
            size=facts[0].size if len({x.size for x in facts}) == 1 else None,
        )
        return self.__tf_unflatten__(joined, (self._flow,))

    @property
    def dtype(self) -> DType:
        return self._facts.dtype

    @property
    def element_shape(self) -> TensorShape:
        return self._facts.element_shape

    @property
    def dynamic_size(self) -> bool:
        return self._facts.dynamic_size

    @property
    def flow(self) -> Tensor:
        """The variant tensor that holds the list."""
        return self._flow

    @property
    def handle(self) -> None:
        return None

    def _pattern(self) -> Tensor:
        dims = self.element_shape._dims
        return convert_to_tensor(np.array(-1 if dims is None else [-1 if n is None else n for n in dims], np.int32))

    def _value(self, value: Any) -> Tensor:
        return convert_to_tensor(value, self.dtype)

    def _shape_with(self, shape: TensorShape) -> TensorShape:
        if not self.element_shape.is_compatible_with(shape):
            raise ValueError(
                f"This TensorArray's elements have shape {self.element_shape}, so it can't take one of shape {shape}. "
                "To mix shapes, make it with infer_shape=False and an element_shape that allows them."
            )
        return self.element_shape.merge_with(shape) if self._facts.infer_shape else self.element_shape

    def _next(self, flow: Tensor, **changes: Any) -> TensorArray:
        facts = self._facts._replace(**changes)
        if context.graph is None and isinstance(self._flow, EagerTensor):
            self._facts, self._flow = facts, flow  # eager programs often drop what `write` returns
            return self
        return self.__tf_unflatten__(facts, (flow,))

    def identity(self) -> TensorArray:
        """An array with the same elements."""
        return self._next(raw.Identity(self._flow))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements, as an int32 scalar."""
        known = self._facts.size
        return raw.TensorListLength(self._flow, name=name) if known is None else convert_to_tensor(known, name=name)

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """One element."""
        return raw.TensorListGetItem(self._flow, _int32(index), self._pattern(), element_dtype=self.dtype, name=name)

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with one element set."""
        shape, grow = self._shape_with((value := self._value(value)).shape), self.dynamic_size
        flow = raw.TensorListSetItem(self._flow, _int32(index), value, resize_if_index_out_of_bounds=grow, name=name)
        return self._next(flow, element_shape=shape)

    def stack(self, name: str | None = None) -> Tensor:
        """All elements, along a new first axis."""
        count = -1 if self._facts.size is None else self._facts.size
        pattern = self._pattern()
        if context.graph is None and self.element_shape.rank is None and not int(self.size()):
            pattern = convert_to_tensor([], dtypes.int32)
        return raw.TensorListStack(self._flow, pattern, element_dtype=self.dtype, num_elements=count, name=name)

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """The array of the value's rows."""
        shape = self._shape_with((value := self._value(value)).shape.with_rank_at_least(1)[1:])
        flow = raw.TensorListFromTensor(value, self._pattern(), name=name)
        return self._next(flow, element_shape=shape, size=None if self.dynamic_size else value.shape[0])

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements at a vector of indices, stacked."""
        return raw.TensorListGather(self._flow, _int32(indices), self._pattern(), element_dtype=self.dtype, name=name)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with the value's rows at a vector of indices."""
        shape = self._shape_with((value := self._value(value)).shape.with_rank_at_least(1)[1:])
        flow, indices = self._flow, _int32(indices)
        end = raw.Maximum(self.size(), raw.Maximum(raw.Max(indices, 0), -1) + 1)
        if self.dynamic_size:
            flow = raw.TensorListResize(flow, end)
        elif static_value(indices) is None:  # the minimum tells the lowering that no room is needed
            indices = raw.Minimum(checked_below(indices, self.size()), self.size() - 1)
        flow = raw.TensorListScatterIntoExistingList(flow, value, indices, name=name)
        known = static_value(end)
        return self._next(flow, element_shape=shape, size=None if known is None or self.dynamic_size else int(known))

    def concat(self, name: str | None = None) -> Tensor:
        """All elements, joined along their first axis."""
        leading = convert_to_tensor([], dtypes.int64)
        return raw.TensorListConcatV2(self._flow, self._pattern(), leading, element_dtype=self.dtype, name=name)[0]

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """The array of the value's pieces, which have these lengths along its first axis."""
        value, lengths = self._value(value), raw.Cast(lengths, DstT=dtypes.int64)
        known = static_value(lengths)
        each = int(known.flat[0]) if known is not None and len(np.unique(known)) == 1 else None
        shape = self._shape_with(TensorShape([each]) + value.shape.with_rank_at_least(1)[1:])
        flow = raw.TensorListSplit(value, self._pattern(), lengths, name=name)
        return self._next(flow, element_shape=shape, size=None if self.dynamic_size else lengths.shape[0])

    def close(self, name: str | None = None) -> None:
        """Does nothing: the elements are freed with the array."""

    def __repr__(self) -> str:
        return f"<tf.TensorArray dtype={self.dtype.name} element_shape={self.element_shape}>"


class TensorArraySpec(TypeSpec):
    """Describes TensorArrays of any size."""

    _component_specs = (TensorSpec([], dtypes.variant),)

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._facts = _Facts(as_dtype(dtype), as_shape(element_shape), bool(dynamic_size), bool(infer_shape), None)

    @staticmethod
    def from_value(value: TensorArray) -> TensorArraySpec:
        """The narrowest spec of an array."""
        if not isinstance(value, TensorArray):
            raise TypeError(f"Expected a TensorArray, but got a {type(value).__name__}.")
        return value.__tf_spec__()

    @property
    def value_type(self) -> type:
        return TensorArray

    def _serialize(self) -> tuple[Any, ...]:
        return self._facts.element_shape, self._facts.dtype, self._facts.dynamic_size, self._facts.infer_shape

    def _to_components(self, value: TensorArray) -> tuple[Tensor]:
        return (value.flow,)

    def _from_components(self, components: tuple[Tensor]) -> TensorArray:
        return TensorArray.__tf_unflatten__(self._facts, components)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some array could fit both, whatever their `infer_shape`."""
        if not isinstance(spec := self._spec_of(other), TensorArraySpec):
            return False
        return super().is_compatible_with(self._deserialize((*spec._serialize()[:3], self._facts.infer_shape)))
