"""A call's arguments: what of them a trace depends on, and whether they fit an existing trace.

A *pattern* is a nest of arguments with a TypeSpec in place of each tensor or composite, and a `Weak` in place of each
object that can be held weakly.
"""

from __future__ import annotations

import inspect
import itertools
import reprlib
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, dtypes, nest
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import (
    CompositeSpec,
    TensorSpec,
    TypeSpec,
    is_composite,
    shapes_fit,
    type_spec_from_value,
    without_shapes,
)
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor
from thalweg._engine.primitives.graph import QUIET
from thalweg._engine.tracing.protocol import ProtocolSpec, has_trace_type

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_BY_VALUE = frozenset({int, bool, str, bytes, type(None), DType, frozenset})
_NUMPY_DTYPES = {dtype.numpy: dtype for dtype in map(as_dtype, map(np.dtype, "?bhilqBHILQefdFD"))}
_SHALLOW = 8  # deeper nests are left to `nest`, which knows what to do about one that contains itself


def bind(signature: inspect.Signature, args: Any, kwargs: Any) -> Arguments:
    """The one spelling of a call: defaults filled in, and by position wherever that is allowed."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.args, bound.kwargs


def positional_names(signature: inspect.Signature) -> list[str]:
    """The names of the parameters that can be given by position, before any `*args`."""
    return [name for name, p in signature.parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def named(signature: inspect.Signature, arguments: Arguments) -> Iterator[tuple[str, Any]]:
    """Each of a bound call's arguments after its name, in the order in which they flatten."""
    names = positional_names(signature)
    rest = next((name for name, p in signature.parameters.items() if p.kind is p.VAR_POSITIONAL), "args")
    for index, value in enumerate(arguments[0]):
        yield names[index] if index < len(names) else f"{rest}_{index - len(names)}", value
    yield from sorted(arguments[1].items())


def _is_method(value: Any) -> bool:
    """Bound methods are made afresh at each look-up, so they are known by their two halves."""
    return hasattr(type(value), "__func__") and hasattr(type(value), "__self__")


class Weak:
    """An argument that a trace depends on, but must not keep alive."""

    def __init__(self, value: Any, on_death: Callable[[Any], Any] | None = None) -> None:
        self.get = (weakref.WeakMethod if _is_method(value) else weakref.ref)(value, on_death)

    def __repr__(self) -> str:
        return "<an object that no longer exists>" if self.get() is None else repr(self.get())


def weakened(leaf: Any, on_death: Callable[[Any], Any] | None = None) -> Any:
    """A leaf as a pattern holds it."""
    try:
        return leaf if type(leaf) in _BY_VALUE or isinstance(leaf, TypeSpec) else Weak(leaf, on_death)
    except TypeError:
        return leaf


def strengthened(leaf: Any) -> Any:
    """The argument that a pattern's leaf stands for."""
    return leaf.get() if type(leaf) is Weak else leaf


def value_key(leaf: Any) -> Hashable:
    """What must be equal for two Python values to share a trace. A key is only valid while its value is alive."""
    cls: Any = type(leaf)
    if cls in _BY_VALUE:
        return cls, leaf
    if isinstance(leaf, float):
        return cls, leaf.hex()  # tells 0.0 from -0.0, and finds NaN again
    if _is_method(leaf):
        return cls, id(leaf.__func__), id(leaf.__self__)
    if isinstance(leaf, Operand) or cls.__eq__ is object.__eq__:
        return cls, id(leaf)
    try:
        hash(leaf)
    except TypeError:
        raise TypeError(
            f"A tf.function can't take {reprlib.repr(leaf)}: a {cls.__name__} can't be hashed, so there is no telling "
            "when it changes. Pass a tuple, list, dict or frozenset, or give the class a __hash__."
        ) from None
    return cls, weakref.ref(leaf) if cls.__weakrefoffset__ else leaf


def family_key(leaf: Any) -> Hashable:
    """All that a trace depends on in a value or a spec, but for shapes."""
    if isinstance(leaf, TensorSpec):
        return leaf._dtype, leaf._name
    if not isinstance(leaf, TypeSpec):
        return value_key(leaf)
    if not isinstance(leaf, CompositeSpec):  # a user's, which has its own idea of subtypes
        return id(type(leaf))
    parts, structure = leaf._split()
    try:
        hash(structure)
    except TypeError:
        raise TypeError(f"The metadata from {leaf.value_type.__name__}.__tf_flatten__ must be hashable.") from None
    return without_shapes(structure), *map(family_key, parts)


def _is_array(leaf: Any) -> bool:
    return hasattr(type(leaf), "__array__") and not (isinstance(leaf, Operand) or hasattr(leaf, "__tf_tensor__"))


def _tensor_if_array(leaf: Any) -> Any:
    if not _is_array(leaf):
        return leaf
    with entered(None):
        return convert_to_tensor(np.asarray(leaf))


def describe(leaves: Iterable[Any]) -> tuple[list[Any], list[Tensor]]:
    """The leaves with specs in place of tensors, arrays and composites; and the tensors that those hold."""
    described, tensors = [], []
    for leaf in leaves:
        if has_trace_type(leaf):
            leaf = ProtocolSpec.of(leaf)
        elif isinstance(leaf, Tensor) or is_composite(leaf) or _is_array(leaf):
            leaf = nest.map_structure(_tensor_if_array, leaf, expand_composites=True)
            tensors += [x for x in nest.flatten(leaf, expand_composites=True) if isinstance(x, Tensor)]
            leaf = type_spec_from_value(leaf)
        described.append(leaf)
    return described, tensors


def tensor_specs(pattern: Any) -> list[TensorSpec]:
    """One spec for each tensor in the values that fit a pattern."""
    parts = (part for leaf in nest.flatten(pattern) if isinstance(leaf, TypeSpec) for part in leaf._split()[0])
    return [part for part in parts if isinstance(part, TensorSpec)]


def scan(values: Iterable[Any], key: list[Any], tensors: list[Any], depth: int = 0) -> None:
    """Appends what tells these values apart from others to `key`, and their tensors, in nest order, to `tensors`.

    This is all that a call with known arguments pays for, so the common types come first.
    """
    for x in values:
        cls = type(x)
        if cls is EagerTensor:
            key += x._dtype, x._array.shape
            tensors.append(x)
        elif cls in _BY_VALUE:
            key += cls, x
        elif cls is np.ndarray and (dtype := _NUMPY_DTYPES.get(x.dtype)):
            key += dtype, x.shape
            tensors.append(EagerTensor(arrays.copy(x), dtype))  # a result or a variable may keep it
        elif (cls is list or cls is tuple) and depth < _SHALLOW:
            key += cls, len(x)
            scan(x, key, tensors, depth + 1)
        elif cls is dict and depth < _SHALLOW:
            key += cls, (names := tuple(sorted(x)))
            scan([x[name] for name in names], key, tensors, depth + 1)
        elif isinstance(x, Tensor):
            key += x._dtype, x.shape._dims
            tensors.append(x)
        elif nest.is_nested(x) or is_composite(x):
            leaves, structure = nest.split(x, expand_composites=True)
            key.append(structure)
            scan(leaves, key, tensors)
        elif isinstance(x, TypeSpec):
            raise ValueError(f"A tf.function must be called with values, not {x}. get_concrete_function takes specs.")
        elif has_trace_type(x):
            key.append(ProtocolSpec.of(x))
        elif _is_array(x):
            scan((_tensor_if_array(x),), key, tensors)
        else:
            key.append(value_key(x))


class _Mismatch(Exception):
    """Its arguments are what is wrong, and then each step of the path to it, from the inside out."""


def match(expected: Any, given: Any, name: str) -> list[Tensor]:
    """The tensors in `given`, one for each that the pattern describes. Raises TypeError if anything doesn't fit."""
    return match_each((expected,), (given,), (name,))


def match_call(name: str, signature: inspect.Signature, pattern: Arguments, call: Arguments) -> list[Tensor]:
    """Like `match`, for all the arguments of a call that `bind` has spelled."""
    expected, given = list(named(signature, pattern)), list(named(signature, call))
    names, found = [label for label, _ in expected], [label for label, _ in given]
    if names != found:
        raise TypeError(f"{name} is traced for the arguments {names}, but got {found}.")
    return match_each([x for _, x in expected], [x for _, x in given], names)


def match_each(patterns: Iterable[Any], values: Iterable[Any], names: Iterable[str]) -> list[Tensor]:
    """Like `match`, for as many arguments as there are values."""
    tensors: list[Tensor] = []
    for expected, given, name in zip(patterns, values, names):
        try:
            _match(expected, given, tensors)
        except _Mismatch as mismatch:
            problem, *steps = mismatch.args
            raise TypeError(f"{name}{''.join(f'[{step!r}]' for step in reversed(steps))} {problem}.") from None
    return tensors


def _match(expected: Any, given: Any, tensors: list[Tensor]) -> None:
    if isinstance(expected, TensorSpec):
        tensor = given if type(given) is EagerTensor else _as_tensor(given, expected)
        if tensor._dtype is not expected._dtype or not _shape_fits(expected, tensor):
            raise _Mismatch(f"must be like {expected}, but is {TensorSpec.from_tensor(tensor)}")
        tensors.append(tensor)
    elif (children := _children(expected, given)) is not None:
        for step, ours, theirs in children:
            try:
                _match(ours, theirs, tensors)
            except _Mismatch as mismatch:
                raise _Mismatch(*mismatch.args, step) from None
    elif expected is not given and not _equal(strengthened(expected), given):
        raise _Mismatch(f"must be like {expected!r}, as when the function was traced, but is {given!r}")


def _shape_fits(spec: TensorSpec, tensor: Tensor) -> bool:
    wanted = spec._shape._dims
    if type(tensor) is not EagerTensor or wanted is None:
        return spec._shape.is_compatible_with(tensor.shape)
    shape = tensor._array.shape
    if len(shape) != len(wanted):
        return False
    for size, actual in zip(wanted, shape):  # noqa: SIM110  (a loop is faster)
        if size is not None and size != actual:
            return False
    return True


def _as_tensor(given: Any, spec: TensorSpec) -> Tensor:
    dtype = spec._dtype
    if type(given) is np.ndarray and given.dtype.kind == dtype.kind and dtype is not dtypes.string:
        return EagerTensor(QUIET.copy().run(arrays.copy, given, dtype.numpy), dtype)
    try:
        return convert_to_tensor(given, dtype_hint=dtype)
    except (TypeError, ValueError):
        raise _Mismatch(f"must be a tensor like {spec}, but is {reprlib.repr(given)}") from None


def _children(expected: Any, given: Any) -> Iterable[tuple[Any, Any, Any]] | None:
    """If both are containers of one form: each step into them, with what it leads to in each."""
    if isinstance(expected, list | tuple):
        alike = isinstance(given, list | tuple) and len(expected) == len(given)
        return zip(range(len(given)), expected, given) if alike else None
    if isinstance(expected, dict | Mapping):
        alike = isinstance(given, dict | Mapping) and expected.keys() == given.keys()
        return [(key, expected[key], given[key]) for key in sorted(expected)] if alike else None
    if isinstance(expected, CompositeSpec):
        (ours, structure), (theirs, found) = expected._split(), nest.split(given, expand_composites=True)
    elif isinstance(expected, TypeSpec):
        fits = expected.is_compatible_with(given)
        return zip(itertools.count(), expected._split()[0], expected._parts_of(given)) if fits else None
    elif nest.is_nested(expected):
        (ours, structure), (theirs, found) = nest.split(expected), nest.split(given)
    else:
        return None
    return zip(range(len(ours)), ours, theirs) if shapes_fit(structure, found) else None


def _equal(a: Any, b: Any) -> bool:
    elementwise = any(nest.is_nested(x) or hasattr(x, "__array__") or hasattr(x, "__tf_tensor__") for x in (a, b))
    return a is b or (not elementwise and a == b)
