"""Element types, with TensorFlow's names and enum values."""

from __future__ import annotations

import builtins
import importlib
from functools import cached_property
from typing import Any

import numpy as np

_BY_KEY: dict[Any, DType] = {}


class DType:
    """The type of a tensor's elements. There is one instance of each, so the engine compares with `is`."""

    name: str
    as_datatype_enum: int
    size: int
    kind: str  # NumPy's letters (b, i, u, f, c), plus S for strings and O for handles

    def __new__(cls, type_enum: Any) -> DType:
        return as_dtype(type_enum)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the arrays that hold such elements."""
        if self.name == "bfloat16":  # ml_dtypes takes longer to import than NumPy does
            return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
        return np.dtype(object if self.kind in "SO" else self.name)

    @property
    def as_numpy_dtype(self) -> Any:
        return self.numpy.type

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return as_dtype(f"float{4 * self.size}") if self.is_complex else self

    @property
    def is_bool(self) -> builtins.bool:
        return self.kind == "b"

    @property
    def is_integer(self) -> builtins.bool:
        return self.kind in "iu"

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.kind == "u"

    @property
    def is_floating(self) -> builtins.bool:
        return self.kind == "f"

    @property
    def is_complex(self) -> builtins.bool:
        return self.kind == "c"

    @property
    def is_numeric(self) -> builtins.bool:
        return self.kind in "iufc"

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.kind != "O"

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    def _range(self) -> Any:
        if self.is_integer:
            return np.iinfo(self.numpy)
        if self.is_floating:
            return (importlib.import_module("ml_dtypes") if self is bfloat16 else np).finfo(self.numpy)
        raise TypeError(f"{self.name} has no smallest or largest value.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` names this type."""
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, name, enum value, NumPy dtype or Python type."""
    if isinstance(type_value, DType):
        return type_value
    try:
        return _BY_KEY[type_value]
    except (KeyError, TypeError):
        pass
    if type_value is not None and not isinstance(type_value, str | int):
        try:
            numpy_dtype = np.dtype(type_value)
        except (TypeError, ValueError):
            pass
        else:
            found = string if numpy_dtype.kind in "OSUT" else _BY_KEY.get(numpy_dtype.name)
            if found is not None:
                if numpy_dtype.kind not in "SUT":  # those come in endless lengths
                    _BY_KEY[numpy_dtype] = found
                return found
    raise TypeError(f"{type_value!r} is not a data type that Thalweg supports.")


def _define(name: str, enum: int, kind: str, size: int, *aliases: Any) -> DType:
    dtype = object.__new__(DType)
    dtype.name, dtype.as_datatype_enum, dtype.kind, dtype.size = name, enum, kind, size
    _BY_KEY.update(dict.fromkeys((name, enum, *aliases), dtype))
    return dtype


float32 = _define("float32", 1, "f", 4, "float", float)
float64 = double = _define("float64", 2, "f", 8, "double")
int32 = _define("int32", 3, "i", 4)
uint8 = _define("uint8", 4, "u", 1)
int16 = _define("int16", 5, "i", 2)
int8 = _define("int8", 6, "i", 1)
string = _define("string", 7, "S", 0)
complex64 = _define("complex64", 8, "c", 8)
int64 = _define("int64", 9, "i", 8)
bool = _define("bool", 10, "b", 1)
bfloat16 = _define("bfloat16", 14, "f", 2)
uint16 = _define("uint16", 17, "u", 2)
complex128 = _define("complex128", 18, "c", 16)
float16 = half = _define("float16", 19, "f", 2, "half")
resource = _define("resource", 20, "O", 0)
variant = _define("variant", 21, "O", 0)
uint32 = _define("uint32", 22, "u", 4)
uint64 = _define("uint64", 23, "u", 8)

FLOATS = frozenset({float16, bfloat16, float32, float64})
COMPLEX = frozenset({complex64, complex128})
INTEGERS = frozenset({int8, int16, int32, int64, uint8, uint16, uint32, uint64})
INDICES = frozenset({int32, int64})
INEXACT = FLOATS | COMPLEX
REALS = FLOATS | INTEGERS
NUMBERS = REALS | COMPLEX
