"""Primitives that work element by element. Operands broadcast, and have one dtype."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.primitives.graph import Kind, Node, NumpyType, Primitive, Typed, Value

BOOL = np.dtype(bool)
_WHOLES = {np.dtype(f"f{size}"): np.dtype(f"c{2 * size}") for size in (4, 8)}
_PARTS = {whole: part for part, whole in _WHOLES.items()}


def define(
    name: str, numpy: Callable[..., Any], result: Mapping[Any, Any] | NumpyType | None = None, on_sizes: Any = None
) -> Any:
    """An elementwise primitive. `result` is its dtype, or maps the operands' dtype to it where the two differ."""

    def rule(*operands: Node) -> Typed:
        dtype = operands[0].dtype
        assert all(x.dtype == dtype for x in operands), f"{name} of mixed dtypes: {operands}"
        typed = result.get(dtype, dtype) if isinstance(result, Mapping) else result or dtype
        return typed, sizes.broadcast(*(x.shape for x in operands))

    return Primitive(name, numpy, rule, Kind.ELEMENTWISE, on_sizes=on_sizes)


add = define("add", np.add, on_sizes=np.add)
subtract = define("subtract", np.subtract, on_sizes=np.subtract)
multiply = define("multiply", np.multiply, on_sizes=np.multiply)
divide = define("divide", np.true_divide)  # not for integers
# An integer divisor of zero gives zero; raw ops check for it first.
floor_divide = define("floor_divide", np.floor_divide, on_sizes=np.floor_divide)
floor_mod = define("floor_mod", np.mod, on_sizes=np.mod)
truncate_mod = define("truncate_mod", np.fmod)
power = define("power", np.power)
maximum = define("maximum", np.maximum, on_sizes=np.frompyfunc(sizes.larger, 2, 1))  # NaN wins
minimum = define("minimum", np.minimum, on_sizes=np.frompyfunc(sizes.smaller, 2, 1))
negative = define("negative", np.negative, on_sizes=np.negative)
absolute = define("absolute", np.absolute, _PARTS)

floor = define("floor", np.floor)
ceil = define("ceil", np.ceil)
rint = define("rint", np.rint)
sqrt = define("sqrt", np.sqrt)
exp = define("exp", np.exp)
expm1 = define("expm1", np.expm1)
log = define("log", np.log)
log1p = define("log1p", np.log1p)
tanh = define("tanh", np.tanh)
sin = define("sin", np.sin)
cos = define("cos", np.cos)
tan = define("tan", np.tan)
asin = define("asin", np.arcsin)
acos = define("acos", np.arccos)
atan = define("atan", np.arctan)
atan2 = define("atan2", np.arctan2)
sinh = define("sinh", np.sinh)
cosh = define("cosh", np.cosh)
asinh = define("asinh", np.arcsinh)
acosh = define("acosh", np.arccosh)
atanh = define("atanh", np.arctanh)


def _make_complex(real: Value, imag: Value) -> Value:
    result = np.empty(np.broadcast(real, imag).shape, _WHOLES[real.dtype])
    result.real, result.imag = real, imag
    return result


make_complex = define("make_complex", _make_complex, _WHOLES)
real = define("real", np.real, _PARTS)
imag = define("imag", np.imag, _PARTS)
CONJ = define("conj", np.conj)

equal = define("equal", np.equal, BOOL)
not_equal = define("not_equal", np.not_equal, BOOL)
less = define("less", np.less, BOOL)
less_equal = define("less_equal", np.less_equal, BOOL)

# For integers and booleans. A shift by the width or more shifts everything out.
bitwise_and = define("bitwise_and", np.bitwise_and)
bitwise_or = define("bitwise_or", np.bitwise_or)
bitwise_xor = define("bitwise_xor", np.bitwise_xor)
invert = define("invert", np.invert)
count_ones = define("count_ones", np.bitwise_count, np.dtype(np.uint8))  # for unsigned integers
shift_left = define("shift_left", np.left_shift)
shift_right = define("shift_right", np.right_shift)


def _select_rule(condition: Node, x: Node, y: Node) -> Typed:
    assert condition.dtype == BOOL and x.dtype == y.dtype, f"select of {condition}, {x} and {y}"
    return x.dtype, sizes.broadcast(condition.shape, x.shape, y.shape)


def _retyped(x: Node, dtype: NumpyType) -> Typed:
    return dtype, x.shape


def _cast(x: Value, dtype: NumpyType) -> Value:
    return (x.real if x.dtype.kind == "c" and dtype.kind not in "cb" else x).astype(dtype)


# Gives a view a buffer of its own.
COPY = define("copy", lambda x: arrays.copy(np.asarray(x)))
# The same values, but the compiler doesn't know it: work on the result is neither merged nor fused with earlier work.
barrier = Primitive("barrier", lambda x: x, lambda x: (x.dtype, x.shape))
select = Primitive("select", np.where, _select_rule, Kind.ELEMENTWISE)
CAST = Primitive("cast", _cast, _retyped, Kind.ELEMENTWISE, on_sizes=lambda x, dtype: x)
BITCAST = Primitive("bitcast", lambda x, dtype: x.view(dtype), _retyped, Kind.ELEMENTWISE)


def cast(x: Value, dtype: Any) -> Value:
    """Converts to a NumPy dtype. Floats become integers by truncation."""
    return x if x.dtype == dtype else CAST(x, dtype=np.dtype(dtype))


def bitcast(x: Value, dtype: Any) -> Value:
    """Reads each element's bits as a NumPy dtype of the same width."""
    dtype = np.dtype(dtype)
    assert dtype.itemsize == x.dtype.itemsize
    return x if x.dtype == dtype else BITCAST(x, dtype=dtype)


def conj(x: Value) -> Value:
    """The conjugate of complex numbers; others unchanged."""
    return CONJ(x) if x.dtype.kind == "c" else x


def is_float(x: Value) -> bool:
    """Whether the elements are real floating-point numbers. To NumPy, bfloat16 is of kind V."""
    return x.dtype.kind in "fV"


def widened(x: Value) -> Value:
    """Half-precision values as float32, for sums; others unchanged."""
    return cast(x, np.float32) if x.dtype.itemsize == 2 and is_float(x) else x


def _install_operators() -> None:
    def swapped(primitive: Primitive) -> Callable[[Node, Value], Node]:
        return lambda x, y: primitive(y, x)

    def method(primitive: Primitive) -> Callable[..., Node]:
        return lambda *operands: primitive(*operands)

    binary = {
        "add": add, "sub": subtract, "mul": multiply, "truediv": divide, "floordiv": floor_divide, "mod": floor_mod,
        "and": bitwise_and, "or": bitwise_or, "xor": bitwise_xor, "lshift": shift_left, "rshift": shift_right,
    }  # fmt: skip
    for name, primitive in (binary | {"lt": less, "le": less_equal, "neg": negative, "invert": invert}).items():
        setattr(Node, f"__{name}__", method(primitive))
    for name, primitive in ({f"r{name}": p for name, p in binary.items()} | {"gt": less, "ge": less_equal}).items():
        setattr(Node, f"__{name}__", swapped(primitive))


_install_operators()
