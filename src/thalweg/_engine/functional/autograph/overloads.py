"""Python's builtins, for symbolic tensors too. Each is the builtin itself for any other arguments."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.functional.autograph import iterables
from thalweg._engine.functional.autograph.rewrite import FRAME, RUNTIME
from thalweg._engine.functional.autograph.values import is_symbolic, truth
from thalweg._engine.functional.control.cond import cond
from thalweg._engine.functional.control.tensor_array import TensorArray


def not_(value: Any) -> Any:
    """The operator `not`."""
    if not is_symbolic(value):
        return not value
    return raw.LogicalNot(value if value.dtype is dtypes.bool else truth(value))


def _len(*args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], TensorArray):
        return args[0].size()
    return iterables.length(*args) if len(args) == 1 and is_symbolic(args[0]) else len(*args, **kwargs)


def _range(*args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) > 3 or not any(map(is_symbolic, args)):
        return range(*args, **kwargs)
    found = [x.dtype for x in args if is_symbolic(x)]
    if not all(dtype.is_integer for dtype in found):
        raise TypeError("range() needs integer tensors. Use tf.range for others.")
    dtype = dtypes.int64 if any(dtype.size > 4 for dtype in found) else dtypes.int32
    bounds = (0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]
    start, stop, step = (_cast(x, dtype) if is_symbolic(x) else convert_to_tensor(x, dtype) for x in bounds)
    # Python's range is empty where the Range op would fail.
    if is_symbolic(bounds[2]):
        stop = raw.SelectV2(step > 0, raw.Maximum(start, stop), raw.Minimum(start, stop))
    else:
        stop = (raw.Maximum if bounds[2] > 0 else raw.Minimum)(start, stop)
    return raw.Range(start, stop, step)


def _cast(x: Any, dtype: DType) -> Any:
    if x.dtype is dtypes.string:
        return raw.StringToNumber(x, out_type=dtype)
    return convert_to_tensor(x) if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def _unary(builtin: Callable[..., Any], on_tensor: Callable[[Any], Any]) -> Callable[..., Any]:
    def overload(*args: Any, **kwargs: Any) -> Any:
        return on_tensor(*args) if len(args) == 1 and not kwargs and is_symbolic(*args) else builtin(*args, **kwargs)

    return overload


def _vector(x: Any, builtin: Any) -> Any:
    if x.shape.rank not in (1, None):
        raise ValueError(
            f"{builtin.__name__}() needs a vector, not a tensor of shape {x.shape}. Use tf.reduce_{builtin.__name__}."
        )
    return x


def _extreme(builtin: Callable[..., Any], pairwise: str, reduction: str) -> Callable[..., Any]:
    def overload(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not args:
            return builtin(*args, **kwargs)
        if len(args) == 1 and is_symbolic(args[0]):
            return getattr(raw, reduction)(_vector(args[0], builtin), 0)
        items = list(args[0] if len(args) == 1 else args)
        if not any(map(is_symbolic, items)):
            return builtin(items)
        return functools.reduce(getattr(raw, pairwise), [convert_to_tensor(x, first_dtype(items)) for x in items])

    return overload


def _quantifier(builtin: Callable[..., Any], decisive: bool, pairwise: str, reduction: str) -> Callable[..., Any]:
    def overload(iterable: Any, /) -> Any:
        if is_symbolic(iterable):
            return getattr(raw, reduction)(_cast(_vector(iterable, builtin), dtypes.bool), 0)
        tensors = []
        for item in map(truth, iterable):
            if item is decisive:
                return decisive
            if is_symbolic(item):
                tensors.append(item)
        return functools.reduce(getattr(raw, pairwise), tensors) if tensors else not decisive

    return overload


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (source := iterables.source_for(iterable)) is None:
        return enumerate(iterable, start)
    return iterables.Combined(iterables.Enumerated(source, start), lambda: enumerate(iterable, start))


def _zip(*items: Any, strict: bool = False) -> Any:
    sources: list[Any] = [] if strict else list(map(iterables.source_for, items))
    if not sources or None in sources:
        return zip(*items, strict=strict)
    return iterables.Combined(iterables.Zipped(sources), lambda: zip(*items))


def _next(iterator: Any, *default: Any) -> Any:
    if default and context.graph is not None and hasattr(iterator, "get_next_as_optional"):
        optional = iterator.get_next_as_optional()
        return cond(optional.has_value(), optional.get_value, lambda: default[0])
    return next(iterator, *default)


def _locals(*args: Any) -> Any:
    if args:
        return vars(*args)
    return {name: value for name, value in sys._getframe(1).f_locals.items() if name not in (FRAME, RUNTIME)}


# `abs` needs nothing here, as it may return any type. `print` runs while tracing, as in TensorFlow.
OVERLOADS: dict[int, Callable[..., Any]] = {
    id(len): _len,
    id(range): _range,
    id(int): _unary(int, lambda x: _cast(x, dtypes.int32)),
    id(float): _unary(float, lambda x: _cast(x, dtypes.float32)),
    id(bool): _unary(bool, truth),
    id(min): _extreme(min, "Minimum", "Min"),
    id(max): _extreme(max, "Maximum", "Max"),
    id(any): _quantifier(any, True, "LogicalOr", "Any"),
    id(all): _quantifier(all, False, "LogicalAnd", "All"),
    id(enumerate): _enumerate,
    id(next): _next,
    id(zip): _zip,
    id(locals): _locals,
    id(vars): _locals,
}
