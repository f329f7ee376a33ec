"""Static shapes, whose rank and sizes may be unknown."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex, overload

from thalweg._engine.base.trace_type import TraceType

Dims = tuple[int | None, ...]


def _on_sizes(operation: Callable[[int, int], Any], gives_size: bool = True) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        try:
            size = _as_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        result = None if self.value is None or size is None else operation(self.value, size)
        return Dimension(result) if gives_size else result

    return method


class Dimension:
    """One size, as `TensorShape.dims` gives it. Its `value` is None when unknown, as are results from it."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = _as_size(value)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("An unknown dimension can't be used as an integer.")
        return self.value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        try:
            size = _as_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        return size is not None and size == self.value

    __add__ = __radd__ = _on_sizes(operator.add)
    __mul__ = __rmul__ = _on_sizes(operator.mul)
    __sub__, __rsub__ = _on_sizes(operator.sub), _on_sizes(lambda a, b: b - a)
    __floordiv__, __rfloordiv__ = _on_sizes(operator.floordiv), _on_sizes(lambda a, b: b // a)
    __mod__, __rmod__ = _on_sizes(operator.mod), _on_sizes(lambda a, b: b % a)
    __lt__, __le__ = _on_sizes(operator.lt, False), _on_sizes(operator.le, False)
    __gt__, __ge__ = _on_sizes(operator.gt, False), _on_sizes(operator.ge, False)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether the two could be the same size."""
        return TensorShape([self]).is_compatible_with([other])

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raises ValueError unless the two could be the same size."""
        self.merge_with(other)

    def merge_with(self, other: Any) -> Dimension:
        """Whichever of the two is known. Raises ValueError if they differ."""
        return Dimension(TensorShape([self]).merge_with([other])[0])

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return str(self.value)


def _as_size(value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, Dimension):
        return value.value
    try:
        size = int(operator.index(value))
    except TypeError:
        raise TypeError(f"A dimension must be an integer or None, but got {value!r}.") from None
    if size < 0:
        raise ValueError(f"A dimension can't be negative, but got {size}. Use None for an unknown size.")
    return size


def _as_dims(value: Any) -> Dims | None:
    if isinstance(value, TensorShape):
        return value._dims
    if value is None:
        return None
    try:
        sizes = iter(value)
    except TypeError:  # a TensorShapeProto, or a lone size, which stands for a vector
        return _encodings().decode_shape(value)._dims if hasattr(value, "unknown_rank") else (_as_size(value),)
    return tuple([size if type(size) is int and size >= 0 else _as_size(size) for size in sizes])


def as_shape(shape: Any) -> TensorShape:
    """`shape` as a TensorShape, without copying one."""
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def _encodings() -> Any:
    return importlib.import_module("thalweg._engine.formats.values")  # protobuf is slow to import


class TensorShape(TraceType):
    """What is known of a tensor's shape. `TensorShape(None)` has unknown rank; a size of None is unknown."""

    __slots__ = ("_dims",)

    _dims: Dims | None

    def __init__(self, dims: Any) -> None:
        self._dims = _as_dims(dims)

    @classmethod
    def of(cls, dims: Dims | None) -> TensorShape:
        """Wraps a tuple that is already known to hold only non-negative Python ints and None."""
        shape = object.__new__(cls)
        shape._dims = dims
        return shape

    @property
    def rank(self) -> int | None:
        """The number of dimensions, or None if unknown."""
        return None if self._dims is None else len(self._dims)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """The sizes as Dimension objects, or None if the rank is unknown."""
        return None if self._dims is None else [Dimension(size) for size in self._dims]

    def _ranked(self, action: str) -> Dims:
        if self._dims is None:
            raise ValueError(f"Can't {action} a shape of unknown rank.")
        return self._dims

    def as_list(self) -> list[int | None]:
        """The sizes. Raises ValueError if the rank is unknown."""
        return list(self._ranked("list the sizes of"))

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self._dims is not None and None not in self._dims

    def num_elements(self) -> int | None:
        """The product of the sizes, or None unless all are known."""
        return math.prod(self._dims) if self.is_fully_defined() else None  # type: ignore[arg-type]

    def concatenate(self, other: Any) -> TensorShape:
        """This shape's dimensions followed by those of `other`."""
        theirs = _as_dims(other)
        return TensorShape.of(None if self._dims is None or theirs is None else self._dims + theirs)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both shapes."""
        ours, theirs = self._dims, _as_dims(other)
        if ours is None or theirs is None or ours == theirs:
            return True
        return len(ours) == len(theirs) and all(a is None or b is None or a == b for a, b in zip(ours, theirs))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether `other` is a TensorShape that admits every tensor that this one does."""
        if not isinstance(other, TensorShape):
            return False
        ours, theirs = self._dims, other._dims
        if theirs is None:
            return True
        return ours is not None and len(ours) == len(theirs) and all(b is None or a == b for a, b in zip(ours, theirs))

    def merge_with(self, other: Any) -> TensorShape:
        """All that either shape knows. Raises ValueError if they disagree."""
        other = as_shape(other)
        if self._dims is None:
            return other
        if other._dims is None:
            return self
        self.assert_is_compatible_with(other)
        return TensorShape.of(tuple([b if a is None else a for a, b in zip(self._dims, other._dims)]))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Only what both shapes agree on."""
        ours, theirs = self._dims, _as_dims(other)
        if ours is None or theirs is None or len(ours) != len(theirs):
            return TensorShape.of(None)
        return TensorShape.of(tuple([a if a == b else None for a, b in zip(ours, theirs)]))

    def most_specific_common_supertype(self, others: Iterable[Any]) -> TensorShape | None:
        """What this shape and all of `others` agree on, or None if one of them is not a TensorShape."""
        common = self
        for other in others:
            if not isinstance(other, TensorShape):
                return None
            common = common.most_specific_compatible_shape(other)
        return common

    def with_rank(self, rank: int | None) -> TensorShape:
        """This shape, known to have `rank`. Raises ValueError if it has another."""
        if rank is None:
            return self
        if self._dims is None:
            if rank < 0:
                raise ValueError(f"A rank can't be negative, but got {rank}.")
            return TensorShape.of((None,) * rank)
        self.assert_has_rank(rank)
        return self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if its rank is known to be below `rank`."""
        if self._dims is not None and len(self._dims) < rank:
            raise ValueError(f"Expected a rank of at least {rank}, but got shape {self}.")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if its rank is known to be above `rank`."""
        if self._dims is not None and len(self._dims) > rank:
            raise ValueError(f"Expected a rank of at most {rank}, but got shape {self}.")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raises ValueError if the rank is known and is not `rank`."""
        if self._dims is not None and len(self._dims) != rank:
            raise ValueError(f"Expected rank {rank}, but got shape {self}.")

    def assert_same_rank(self, other: Any) -> None:
        """Raises ValueError if both ranks are known and differ."""
        other = as_shape(other)
        if self._dims is not None and other._dims is not None and len(self._dims) != len(other._dims):
            raise ValueError(f"The ranks of {self} and {other} differ.")

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raises ValueError if no tensor could have both shapes."""
        other = as_shape(other)
        if not self.is_compatible_with(other):
            raise ValueError(f"Shape {self} is incompatible with shape {other}.")

    def assert_is_fully_defined(self) -> None:
        """Raises ValueError if the rank or a size is unknown."""
        if not self.is_fully_defined():
            raise ValueError(f"Every size must be known, but got shape {self}.")

    def as_proto(self) -> Any:
        """The shape as a TensorShapeProto."""
        return _encodings().encode_shape(self)

    experimental_as_proto = as_proto

    @classmethod
    def experimental_from_proto(cls, proto: Any) -> TensorShape:
        """The shape for a TensorShapeProto."""
        return cls(proto)

    @classmethod
    def experimental_type_proto(cls) -> Any:
        """The message class TensorShapeProto."""
        return type(cls(None).as_proto())

    def placeholder_value(self, placeholder_context: Any) -> TensorShape:
        """The shape itself: a function is traced for each one."""
        return self

    @overload
    def __getitem__(self, key: SupportsIndex) -> int | None: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | TensorShape | None:
        dims = self._dims
        if not isinstance(key, slice):
            return None if dims is None else dims[key]
        if dims is not None:
            return TensorShape.of(dims[key])
        if key.step is not None:
            raise ValueError("Can't slice a shape of unknown rank with a step.")
        start = 0 if key.start is None else operator.index(key.start)
        stop = -1 if key.stop is None else operator.index(key.stop)
        # Like TensorFlow, trust that the rank reaches a bound counted from the front.
        return TensorShape.of(None if start < 0 or stop < 0 else (None,) * (stop - start))

    def __len__(self) -> int:
        return len(self._ranked("take the length of"))

    def __iter__(self) -> Iterator[int | None]:
        return iter(self._ranked("iterate over"))

    def __bool__(self) -> bool:
        return self._dims is not None

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return as_shape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == _as_dims(other)
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._dims)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)
