"""TensorFlow's rules for turning Python and NumPy values into tensors."""

from __future__ import annotations

import numbers
import reprlib
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.tensor import EagerTensor, GpuTensor, Operand, SymbolicTensor, Tensor
from thalweg._engine.primitives.graph import QUIET

_MAX_RANK = 32
# What a Python value of each kind may become: a float is never silently truncated.
_MAY_BECOME = {"b": "biufc", "i": "iufc", "u": "iufc", "f": "fc", "c": "c", "S": "S"}
_SCALAR_KINDS = {bool: "b", int: "i", float: "f"}
_DEFAULTS = {"b": dtypes.bool, "i": dtypes.int32, "f": dtypes.float32}
_PLAIN = frozenset({*_SCALAR_KINDS, list, tuple})  # looking for an attribute that isn't there is slow
_NEVER_TENSORS = frozenset({*_SCALAR_KINDS, str, bytes, np.ndarray})
_SEQUENCES = (list, tuple)
_WIDE_FLOATS = (dtypes.float32, dtypes.float64)
_INT32 = range(-(2**31), 2**31)
_converters: list[tuple[int, tuple[type, ...], Any]] = []  # that users have registered, by priority


def _is_numpy(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic))


def _is_foreign_array(value: Any) -> bool:
    """Whether it is another library's array, such as a DataFrame or a PIL image. Those convert as NumPy's do."""
    kind = type(value)
    return not isinstance(value, Operand) and (hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"))


def _refuse(value: Any, dtype: DType) -> Exception:
    problem = ValueError if _is_numpy(value) else TypeError
    return problem(f"Can't convert {reprlib.repr(value)} to a tensor of dtype {dtype.name}.")


def _strings(value: Any) -> Array:
    array = np.array(value, object)
    for index, item in enumerate(array.flat):
        if not isinstance(item, str | bytes):
            advice = "A tensor's elements are all numbers, all booleans or all strings."
            if item is None:
                advice = (
                    "If that is an unknown size, use tf.shape(x) in place of x.shape. "
                    "If it is a gradient, its source is not watched, or the target doesn't depend on it."
                )
            raise ValueError(
                f"Can't convert {reprlib.repr(value)} to a tensor: it holds {reprlib.repr(item)}. {advice}"
            )
        array.flat[index] = item.encode() if isinstance(item, str) else bytes(item)
    return array


def _unboxed(array: Array, dtype: DType) -> Array:
    """An object array in the dtype, if it holds numbers. NumPy makes one for integers beyond 64 bits."""
    if not all(isinstance(item, numbers.Real) for item in array.flat):
        return array
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy)


def _first_leaf(value: Any) -> Any:
    for _ in range(_MAX_RANK):
        if not (isinstance(value, _SEQUENCES) and value):
            break
        value = value[0]
    return value


def _default_dtype(value: Any, array: Array) -> DType:
    """Arrays keep their dtype. Python numbers and lists get 32 bits if they fit, unless a NumPy float comes first."""
    found, first = as_dtype(array.dtype), getattr(_first_leaf(value), "dtype", None)
    if hasattr(value, "dtype"):
        return found
    if not array.size:
        return dtypes.float32
    if isinstance(first, np.dtype) and found.is_floating and as_dtype(first).is_floating:
        return as_dtype(first)
    if found.is_integer and array.min() >= _INT32.start and array.max() < _INT32.stop:
        return dtypes.int32
    if found is dtypes.float64 and np.abs(array[np.isfinite(array)]).max(initial=0) <= np.finfo(np.float32).max:
        return dtypes.float32
    return found


def to_array(value: Any, dtype: DType | None = None, hint: DType | None = None) -> tuple[Array, DType]:
    """A fresh array for a value that holds no tensor, and its dtype: `dtype`, or `hint` if the value allows."""
    kind = _SCALAR_KINDS.get(type(value))
    if kind is not None:
        target = dtype or (hint if hint and hint.kind in _MAY_BECOME[kind] else _DEFAULTS[kind])
        limit = 2**31 if target.size >= 4 else 2**7  # below this, a number fits any type of that width
        if target.kind in _MAY_BECOME[kind] and -limit < value < limit and (value >= 0 or target.kind != "u"):
            return np.array(value, target.numpy), target
    if type(value) in _SEQUENCES:  # shapes, axes and the like, which most calls have
        kinds, target = set(map(type, value)), dtype or hint or dtypes.int32
        if kinds == {int} and target in dtypes.INDICES and min(value) in _INT32 and max(value) in _INT32:
            return np.array(value, target.numpy), target
        target = dtype or hint or dtypes.float32
        if kinds == {float} and target in _WIDE_FLOATS and sum(map(abs, value)) < 2**127:
            return np.array(value, target.numpy), target
    elif _is_numpy(value) and value.dtype.kind in "biufc":
        target = as_dtype(value.dtype)
        if target is (dtype or hint or target):
            return arrays.copy(np.asarray(value), target.numpy), target
    elif not _is_numpy(value) and _is_foreign_array(value):
        value = np.asarray(value)
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        value, hint = value.as_list(), hint or (None if value.rank else dtypes.int32)
    try:
        array = np.array(value, object) if isinstance(_first_leaf(value), str | bytes) else np.asarray(value)
    except ValueError:
        raise ValueError(f"Can't convert {reprlib.repr(value)} to a tensor: it is not rectangular.") from None
    from_numpy, wanted = _is_numpy(value), dtype or hint
    if array.dtype == object and wanted and wanted.kind in ("biufc" if from_numpy else "f"):
        array = _unboxed(array, wanted)
    if array.dtype.kind in "OSUT":
        array = _strings(value)
        if dtype not in (None, dtypes.string):
            raise _refuse(value, dtype)
        return array, dtypes.string
    allowed = "biufcS" if not array.size else "biufc" if from_numpy else _MAY_BECOME[as_dtype(array.dtype).kind]
    if dtype is None:
        fits = hint is not None and hint.kind in (_MAY_BECOME[as_dtype(array.dtype).kind] if array.size else allowed)
        dtype = hint if hint and fits else _default_dtype(value, array)
    elif dtype.kind not in allowed:
        raise _refuse(value, dtype)
    wanted_part = array.real if array.dtype.kind == "c" and dtype.kind in "iuf" else array
    result = QUIET.copy().run(arrays.copy, wanted_part, dtype.numpy)
    if dtype.is_integer and not from_numpy and not np.array_equal(result, array):
        if dtype is hint:
            return to_array(value)
        raise ValueError(f"{reprlib.repr(value)} is out of range for {dtype.name}.")
    return result, dtype


def from_array(array: Array, dtype: DType, name: str | None = None) -> Tensor:
    """A tensor that takes over an array: an eager one, or a constant in the current graph."""
    if context.graph is None:
        return (GpuTensor if context.on_gpu and not array.dtype.hasobject else EagerTensor)(array, dtype)
    return raw.Const(value=array, dtype=dtype, name=name)


def first_dtype(value: Any, depth: int = 0) -> DType | None:
    """The dtype of the first tensor or variable in nested lists, if there is one."""
    if isinstance(value, Operand):
        return value._dtype
    if isinstance(value, (list, tuple)):
        if depth > _MAX_RANK:
            raise ValueError(f"Can't convert lists nested more than {_MAX_RANK} deep to a tensor.")
        if not _NEVER_TENSORS.issuperset(map(type, value)):
            return next((found for item in value if (found := first_dtype(item, depth + 1))), None)
    elif depth and hasattr(type(value), "__tf_tensor__") and hasattr(value, "dtype"):
        return as_dtype(value.dtype)  # by way of NumPy, a list of these would lose its gradients
    return None


def register_tensor_conversion_function(base_type: Any, conversion_func: Any, priority: int = 100) -> None:
    """Makes `conversion_func(value, dtype=, name=, as_ref=)` convert the instances of a class or a tuple of them.

    Functions with lower priorities are tried first. One may return NotImplemented, to leave the value to the next.
    """
    classes = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(cls, type) for cls in classes) or not callable(conversion_func):
        raise TypeError(f"Expected classes and a function, but got {base_type!r} and {conversion_func!r}.")
    if any(issubclass(cls, (int, float, np.ndarray, np.generic, Tensor)) for cls in classes):
        raise TypeError(f"The conversion of numbers, arrays and tensors can't be replaced, as for {base_type!r}.")
    _converters.append((priority, classes, conversion_func))
    _converters.sort(key=lambda entry: entry[0])


def _by_converter(value: Any, dtype: DType | None, name: str | None) -> Tensor | None:
    for _, classes, convert in _converters:
        if isinstance(value, classes):
            if isinstance(result := convert(value, dtype=dtype, name=name, as_ref=False), Tensor):
                return result
            if result is not NotImplemented:
                raise RuntimeError(f"{convert!r} must return a tensor or NotImplemented, but returned {result!r}.")
    return None


def _packed(value: Any, dtype: DType, casts: bool, name: str | None = None) -> Tensor:
    """Nested lists that hold tensors, as one tensor."""
    if isinstance(value, Operand):
        return raw.Cast(value, DstT=dtype) if casts and value._dtype is not dtype else convert_to_tensor(value, dtype)
    if first_dtype(value) is None:
        return convert_to_tensor(value, dtype)
    return raw.Pack([_packed(item, dtype, casts) for item in value], name=name)


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """A tensor for a tensor, variable, array, scalar or nested list of those.

    It never casts a lone tensor. As in TensorFlow, those in a list are cast if the first is not of the given `dtype`.
    """
    if dtype is not None:
        dtype = as_dtype(dtype)
    if not isinstance(value, Tensor):
        if type(value) not in _PLAIN and hasattr(type(value), "__tf_tensor__"):
            value = value.__tf_tensor__(dtype, name)
        elif _converters and (converted := _by_converter(value, dtype, name)) is not None:
            value = converted
        elif type(value) not in _SCALAR_KINDS and (found := first_dtype(value)) is not None:
            value = _packed(value, dtype or found, dtype not in (None, found), name)
        else:
            array, dtype = to_array(value, dtype, dtype_hint and as_dtype(dtype_hint))
            return from_array(array, dtype, name)
    if dtype is not None and value._dtype is not dtype:
        raise ValueError(f"Expected a tensor of dtype {dtype.name}, but got one of {value._dtype.name}. Use tf.cast.")
    return value


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """A tensor holding a copy of the value. With `shape`, the value is reshaped, or repeated if it is one element."""
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(value, Operand):
        if dtype not in (None, value._dtype):
            raise _refuse(value, dtype)
        if isinstance(value, EagerTensor) and shape is None and context.graph is None:
            return value  # so that tapes still follow it
        if isinstance(value, SymbolicTensor):
            raise TypeError(f"{value!r} has no value to make a constant of. Use tf.convert_to_tensor.")
        array, dtype = value._value("a constant"), value._dtype
    else:
        array, dtype = to_array(value, dtype or first_dtype(value))
    if shape is not None:
        target = TensorShape(shape)
        if array.size not in (1, target.num_elements()) or not target.is_fully_defined():
            raise TypeError(f"A constant of shape {target} can't be made from {array.size} elements.")
        dims: Any = target.as_list()
        array = np.broadcast_to(array.reshape(()), dims) if array.size == 1 else array.reshape(dims)
    return from_array(array, dtype, name)
