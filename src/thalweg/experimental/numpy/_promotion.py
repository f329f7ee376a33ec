"""NumPy's dtype rules, and turning values into tensors by them.

Python numbers, and lists of them, are weak: they take the dtype of the arrays beside them if that is of their kind or
a wider kind. So `float32_tensor + 1.5` is float32, but `int32_tensor + 1.5` is float64.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core.conversion import first_dtype, from_array
from thalweg._engine.core.tensor import Operand, Tensor

settings = SimpleNamespace(prefer_float32=False, promote_operators=False)
_WEAK = {bool: dtypes.bool, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}  # narrowest first
_HALVED = {float: dtypes.float32, complex: dtypes.complex64}


def to_dtype(dtype: Any) -> DType:
    """The DType as NumPy reads the argument, so that `float`, and None, mean float64."""
    if isinstance(dtype, DType):
        return dtype
    return as_dtype(dtype if dtype in ("bfloat16", "string") else np.dtype(dtype))


def _kinds(value: Any) -> set[Any]:
    """The DTypes of the arrays, and the types of the Python numbers, in a value or in nested lists."""
    if isinstance(value, Operand):
        return {value.dtype}
    if type(value) in _WEAK:
        return {type(value)}
    if isinstance(value, list | tuple):
        types = set(map(type, value))
        return types if types <= _WEAK.keys() else set().union(*map(_kinds, value))
    return {as_dtype(value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype)}


@functools.cache
def _joined(kinds: frozenset[Any], prefer_float32: bool) -> DType:
    strong = [kind for kind in kinds if isinstance(kind, DType)]
    if odd := [dtype for dtype in strong if dtype not in dtypes.NUMBERS and dtype is not dtypes.bool]:
        if len(kinds) > 1:
            raise TypeError(f"{odd[0].name} can't be promoted together with another dtype.")
        return odd[0]
    found = as_dtype(np.result_type(*(dtype.numpy for dtype in strong))) if strong else dtypes.bool
    weak = next((kind for kind in reversed(_WEAK) if kind in kinds), bool)
    if found.is_complex or weak is bool or (weak is int and not found.is_bool) or (weak is float and found.is_floating):
        return found
    wanted = _HALVED[weak] if weak in _HALVED and (prefer_float32 or found.is_floating) else _WEAK[weak]
    return as_dtype(np.promote_types(found.numpy, wanted.numpy))


def common_dtype(*values: Any) -> DType:
    """The dtype in which values are combined."""
    kinds = _kinds(values)
    return _joined(frozenset(kinds), settings.prefer_float32) if kinds else dtypes.float64


def inexact_dtype(*values: Any) -> DType:
    """Like `common_dtype`, but float64 in place of booleans and integers."""
    dtype = common_dtype(*values)
    return dtype if dtype in dtypes.INEXACT else dtypes.float64


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """The value as a tensor, cast to `dtype` if that is given."""
    if isinstance(a, Tensor) and (dtype is None or dtype is a._dtype):
        return a
    if isinstance(a, Operand) or hasattr(type(a), "__tf_tensor__"):
        return asarray(tf.convert_to_tensor(a), dtype) if not isinstance(a, Tensor) else tf.cast(a, to_dtype(dtype))
    if dtype is None:
        dtype = dtypes.uint64 if type(a) is int and a >= 2**63 else common_dtype(a)
    dtype = to_dtype(dtype)
    if first_dtype(a) is not None:
        return tf.stack([asarray(item, dtype) for item in a])
    if dtype is dtypes.string:
        return tf.convert_to_tensor(a, dtype)
    with np.errstate(all="ignore"):
        return from_array(np.array(a, dtype.numpy, order="C"), dtype)


def promoted(*values: Any) -> list[Tensor]:
    """The values as tensors of their common dtype."""
    dtype = common_dtype(*values)
    return [asarray(value, dtype) for value in values]


def inexact(*values: Any) -> list[Tensor]:
    """The values as tensors of a common float or complex dtype."""
    dtype = inexact_dtype(*values)
    return [asarray(value, dtype) for value in values]


def comparable(x: Any, y: Any) -> list[Tensor]:
    """Like `promoted`, but a Python integer needn't fit the other's dtype, since the result is only true or false."""
    try:
        return promoted(x, y)
    except OverflowError:
        return promoted(asarray(x), asarray(y))


def divisible(x: Any, y: Any) -> list[Tensor]:
    """The operands of a true division. As with `tf.truediv`, integers of up to 16 bits become float32."""
    dtype = common_dtype(x, y)
    if dtype not in dtypes.INEXACT:
        dtype = dtypes.float32 if dtype.is_integer and dtype.size <= 2 else dtypes.float64
    return [asarray(x, dtype), asarray(y, dtype)]


def widened(function: Callable[..., Tensor], *operands: Tensor, unless: Any = dtypes.NUMBERS) -> Tensor:
    """Calls a function that lacks booleans, or all exact dtypes outside `unless`, by way of int64.

    Casting back makes a sum of booleans their "or", and wraps integers as their own arithmetic would.
    """
    dtype = operands[0].dtype
    if dtype in unless or not (dtype.is_bool or dtype.is_integer):
        return function(*operands)
    return tf.cast(function(*(tf.cast(x, dtypes.int64) for x in operands)), dtype)


def refuse(**options: Any) -> None:
    """Raises for the first of these options that is not None."""
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"tf.experimental.numpy doesn't support the option {name}={value!r}.")


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that arithmetic on these values and dtypes would give."""
    described = DType | np.dtype | type | str
    return common_dtype(
        *(SimpleNamespace(dtype=to_dtype(x)) if isinstance(x, described) else x for x in arrays_and_dtypes)
    )


def promote_types(type1: Any, type2: Any) -> np.dtype[Any]:
    """The narrowest NumPy dtype that holds the values of both dtypes."""
    return np.promote_types(to_dtype(type1).numpy, to_dtype(type2).numpy)


def issubdtype(arg1: Any, arg2: Any) -> bool:
    """Whether the first dtype is the second, or belongs to that family of dtypes."""
    return np.issubdtype(*(x.numpy if isinstance(x, DType) else x for x in (arg1, arg2)))


def finfo(dtype: Any) -> Any:
    """The range and precision of a float dtype."""
    return np.finfo(to_dtype(dtype).numpy)
