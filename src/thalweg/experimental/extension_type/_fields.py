"""What the annotation of an ExtensionType's field admits, and how a value is converted to it."""

from __future__ import annotations

import reprlib
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.type_spec import TypeSpec

# Takes a value, its path for messages, and whether specs stand for the tensors. It raises TypeError for a misfit.
Converter = Callable[[Any, str, bool], Any]

_PLAIN = (int, float, bool, str, bytes, type(None))
_CONVERSIONS: dict[Any, Callable[[Any], Any]] = {Tensor: convert_to_tensor, TensorShape: as_shape, DType: as_dtype}


class ImmutableDict(Mapping[Any, Any]):
    """What a field holds for a mapping."""

    def __init__(self, items: Any = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"ImmutableDict({self._items})"


def with_mappings(value: Any, cls: type) -> Any:
    """A field's value with each of its mappings as a `cls`."""
    if isinstance(value, Mapping):
        return cls({key: with_mappings(item, cls) for key, item in value.items()})
    return tuple([with_mappings(item, cls) for item in value]) if isinstance(value, tuple) else value


def _misfit(path: str, wanted: Any, value: Any) -> TypeError:
    return TypeError(f"{path} must be {wanted}, but is {reprlib.repr(value)}.")


def _holds_tensors(cls: Any) -> bool:
    return cls is Tensor or (isinstance(cls, type) and hasattr(cls, "__tf_flatten__"))


def _leaf(cls: type) -> Converter:
    holds_tensors = _holds_tensors(cls)

    def convert(value: Any, path: str, for_spec: bool) -> Any:
        if for_spec and holds_tensors:
            if isinstance(value, TypeSpec) and issubclass(value.value_type, cls):
                return value
            raise _misfit(path, f"the spec of a {cls.__name__}", value)
        if isinstance(value, cls):
            return value
        if cls not in _CONVERSIONS:
            raise _misfit(path, f"of type {cls.__name__}", value)
        try:
            return _CONVERSIONS[cls](value)
        except (TypeError, ValueError) as problem:
            raise _misfit(path, f"convertible to a {cls.__name__}", value) from problem

    return convert


def _tuple(items: Sequence[Converter], repeats: bool) -> Converter:
    def convert(value: Any, path: str, for_spec: bool) -> Any:
        if not isinstance(value, Sequence) or not (repeats or len(value) == len(items)):
            raise _misfit(path, "a sequence" if repeats else f"a sequence of length {len(items)}", value)
        return tuple([items[0 if repeats else i](x, f"{path}[{i}]", for_spec) for i, x in enumerate(value)])

    return convert


def _mapping(keys: Converter, items: Converter) -> Converter:
    def convert(value: Any, path: str, for_spec: bool) -> Any:
        if not isinstance(value, Mapping):
            raise _misfit(path, "a mapping", value)
        return ImmutableDict(
            {
                keys(key, f"A key of {path}", for_spec): items(x, f"{path}[{key!r}]", for_spec)
                for key, x in value.items()
            }
        )

    return convert


def _union(annotation: Any, options: Sequence[Converter]) -> Converter:
    composites = tuple(cls for cls in typing.get_args(annotation) if _holds_tensors(cls) and cls is not Tensor)

    def convert(value: Any, path: str, for_spec: bool) -> Any:
        if isinstance(value, composites) and not for_spec:  # an earlier Tensor would try to make it dense
            return value
        for option in options:
            try:
                return option(value, path, for_spec)
            except TypeError:
                continue
        raise _misfit(path, f"a {annotation}", value)

    return convert


def converter(annotation: Any, as_key: bool = False) -> Converter:
    """What converts values for a field. Raises TypeError if no field can have this annotation."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _union(annotation, [converter(part, as_key) for part in parts])
    if origin is tuple:
        repeats = parts[1:] == (...,)
        return _tuple([converter(part, as_key) for part in (parts[:1] if repeats else parts)], repeats)
    if origin is Mapping and parts:
        return _mapping(converter(parts[0], as_key=True), converter(parts[1], as_key))
    if annotation is None or any(annotation is cls for cls in (*_PLAIN, DType)):
        return _leaf(annotation or type(None))
    if annotation is TensorShape or _holds_tensors(annotation):
        if as_key:
            raise TypeError(f"The keys of a field's mapping can't be of type {annotation.__name__}.")
        return _leaf(annotation)
    raise TypeError(
        f"A field can't be annotated with {annotation!r}. Use int, float, bool, str, bytes, None, tf.DType, "
        "tf.TensorShape, tf.Tensor or a composite tensor's class; or a Tuple, Mapping or Union of those."
    )
