"""Element types, with TensorFlow's names and enum values."""

from __future__ import annotations

import builtins
import importlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from thalweg._engine.base.trace_type import TraceType

_BY_KEY: dict[Any, DType] = {}


class DType(TraceType):
    """The type of a tensor's elements. There is one instance of each, so the engine compares with `is`."""

    name: str = ""
    as_datatype_enum: int = 0
    size: int = 0  # of an element, in bytes
    kind: str  # NumPy's letters (b, i, u, f, c), plus S for strings and O for handles
    is_quantized: builtins.bool = False  # such elements are held as plain integers, but are not `is_integer`
    _library = "numpy"  # the module that has its scalar type

    def __new__(cls, type_enum: Any, handle_data: None = None) -> DType:
        if handle_data is not None:
            raise TypeError(f"Thalweg's dtypes carry no handle_data, so it must be None, not {handle_data!r}.")
        return as_dtype(type_enum)

    @classmethod
    def experimental_type_proto(cls) -> Any:
        """The message class SerializedDType."""
        schemas = importlib.import_module("thalweg._engine.formats.schemas")  # protobuf is slow to import
        return schemas.message("SerializedDType")

    @classmethod
    def experimental_from_proto(cls, proto: Any) -> DType:
        """The dtype for a SerializedDType."""
        return as_dtype(proto.datatype)

    def experimental_as_proto(self) -> Any:
        """The dtype as a SerializedDType."""
        return self.experimental_type_proto()(datatype=self.as_datatype_enum)

    def placeholder_value(self, placeholder_context: Any) -> DType:
        """The dtype itself: a function is traced for each one."""
        return self

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the arrays that hold such elements."""
        if self.kind in "SO":
            return np.dtype(object)
        # ml_dtypes takes longer to import than NumPy does, so it waits until one of its types is used.
        return np.dtype(getattr(importlib.import_module(self._library), self.name.removeprefix("q")))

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
        return self.kind in "iu" and not self.is_quantized

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.kind == "u" and not self.is_quantized

    @property
    def is_floating(self) -> builtins.bool:
        return self.kind == "f"

    @property
    def is_complex(self) -> builtins.bool:
        return self.kind == "c"

    @property
    def is_numeric(self) -> builtins.bool:
        return self in NUMBERS or self.is_quantized

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.kind != "O"

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The intensities of black and of white in an image of this type."""
        if self in FLOATS or self.is_bool:
            return 0, 1
        if self in INTEGERS:
            return 0, self.max
        raise ValueError(f"Images don't have the type {self.name}, so it has no limits.")

    def _range(self) -> Any:
        if self.is_integer or self.is_floating:
            return getattr(importlib.import_module(self._library), "iinfo" if self.is_integer else "finfo")(self.numpy)
        raise TypeError(f"{self.name} has no smallest or largest value.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` names this type."""
        return self is as_dtype(other)

    def is_subtype_of(self, other: Any) -> builtins.bool:
        """As a type of traced argument, a dtype stands only for itself."""
        return self == other

    def most_specific_common_supertype(self, types: Iterable[Any]) -> DType | None:
        """This dtype if all the others are the same, or else None."""
        return self if all(self == other for other in types) else None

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


def _from_ml_dtypes(name: str, enum: int, size: int = 1) -> DType:
    dtype = _define(name, enum, name.removeprefix("b")[0], size)
    dtype._library = "ml_dtypes"
    return dtype


def _quantized(name: str, enum: int, size: int) -> DType:
    dtype = _define(name, enum, name[1], size)
    dtype.is_quantized = True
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
bfloat16 = _from_ml_dtypes("bfloat16", 14, 2)
uint16 = _define("uint16", 17, "u", 2)
complex128 = _define("complex128", 18, "c", 16)
float16 = half = _define("float16", 19, "f", 2, "half")
resource = _define("resource", 20, "O", 0)
variant = _define("variant", 21, "O", 0)
uint32 = _define("uint32", 22, "u", 4)
uint64 = _define("uint64", 23, "u", 8)

qint8 = _quantized("qint8", 11, 1)
quint8 = _quantized("quint8", 12, 1)
qint32 = _quantized("qint32", 13, 4)
qint16 = _quantized("qint16", 15, 2)
quint16 = _quantized("quint16", 16, 2)

# These can be cast, stored and rearranged, but have no arithmetic.
float8_e5m2 = _from_ml_dtypes("float8_e5m2", 24)
float8_e4m3fn = _from_ml_dtypes("float8_e4m3fn", 25)
float8_e4m3fnuz = _from_ml_dtypes("float8_e4m3fnuz", 26)
float8_e4m3b11fnuz = _from_ml_dtypes("float8_e4m3b11fnuz", 27)
float8_e5m2fnuz = _from_ml_dtypes("float8_e5m2fnuz", 28)
int4 = _from_ml_dtypes("int4", 29)
uint4 = _from_ml_dtypes("uint4", 30)
int2 = _from_ml_dtypes("int2", 31)
uint2 = _from_ml_dtypes("uint2", 32)
float4_e2m1fn = _from_ml_dtypes("float4_e2m1fn", 33)

FLOATS = frozenset({float16, bfloat16, float32, float64})
COMPLEX = frozenset({complex64, complex128})
INTEGERS = frozenset({int8, int16, int32, int64, uint8, uint16, uint32, uint64})
INDICES = frozenset({int32, int64})
INEXACT = FLOATS | COMPLEX
REALS = FLOATS | INTEGERS
NUMBERS = REALS | COMPLEX
QUANTIZED = frozenset({qint8, quint8, qint16, quint16, qint32})
TINY_FLOATS = frozenset(
    {float4_e2m1fn, float8_e4m3b11fnuz, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz}
)
TINY_INTEGERS = frozenset({int2, int4, uint2, uint4})
