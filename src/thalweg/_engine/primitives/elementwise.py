"""Primitives that work element by element. Operands broadcast, and have one dtype."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.primitives.graph import Kind, Node, NumpyType, Primitive, Typed, Value

BOOL = np.dtype(bool)


def _elementwise(name: str, numpy: Callable[..., Any], result: NumpyType | None = None, on_sizes: Any = None) -> Any:
    def rule(*operands: Node) -> Typed:
        dtype = operands[0].dtype
        assert all(x.dtype == dtype for x in operands), f"{name} of mixed dtypes: {operands}"
        return result or dtype, sizes.broadcast(*(x.shape for x in operands))

    return Primitive(name, numpy, rule, Kind.ELEMENTWISE, on_sizes=on_sizes)


def _special(name: str) -> Callable[[Value], Value]:
    # SciPy takes longer to import than the rest of the package, so it waits for its first use.
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x).astype(x.dtype)


add = _elementwise("add", np.add, on_sizes=np.add)
subtract = _elementwise("subtract", np.subtract, on_sizes=np.subtract)
multiply = _elementwise("multiply", np.multiply, on_sizes=np.multiply)
divide = _elementwise("divide", np.true_divide)  # not for integers
# An integer divisor of zero gives zero; raw ops check for it first.
floor_divide = _elementwise("floor_divide", np.floor_divide, on_sizes=np.floor_divide)
floor_mod = _elementwise("floor_mod", np.mod, on_sizes=np.mod)
power = _elementwise("power", np.power)
maximum = _elementwise("maximum", np.maximum, on_sizes=np.frompyfunc(sizes.larger, 2, 1))  # NaN wins
minimum = _elementwise("minimum", np.minimum, on_sizes=np.frompyfunc(sizes.smaller, 2, 1))
negative = _elementwise("negative", np.negative, on_sizes=np.negative)
absolute = _elementwise("absolute", np.absolute)  # not for complex numbers

floor = _elementwise("floor", np.floor)
ceil = _elementwise("ceil", np.ceil)
rint = _elementwise("rint", np.rint)
sqrt = _elementwise("sqrt", np.sqrt)
exp = _elementwise("exp", np.exp)
expm1 = _elementwise("expm1", np.expm1)
log = _elementwise("log", np.log)
log1p = _elementwise("log1p", np.log1p)
tanh = _elementwise("tanh", np.tanh)
sin = _elementwise("sin", np.sin)
cos = _elementwise("cos", np.cos)
erf = _elementwise("erf", _special("erf"))
erfc = _elementwise("erfc", _special("erfc"))

equal = _elementwise("equal", np.equal, BOOL)
not_equal = _elementwise("not_equal", np.not_equal, BOOL)
less = _elementwise("less", np.less, BOOL)
less_equal = _elementwise("less_equal", np.less_equal, BOOL)

# For integers and booleans. A shift by the width or more shifts everything out.
bitwise_and = _elementwise("bitwise_and", np.bitwise_and)
bitwise_or = _elementwise("bitwise_or", np.bitwise_or)
bitwise_xor = _elementwise("bitwise_xor", np.bitwise_xor)
invert = _elementwise("invert", np.invert)
shift_left = _elementwise("shift_left", np.left_shift)
shift_right = _elementwise("shift_right", np.right_shift)


def _select_rule(condition: Node, x: Node, y: Node) -> Typed:
    assert condition.dtype == BOOL and x.dtype == y.dtype, f"select of {condition}, {x} and {y}"
    return x.dtype, sizes.broadcast(condition.shape, x.shape, y.shape)


def _retyped(x: Node, dtype: NumpyType) -> Typed:
    return dtype, x.shape


def _cast(x: Value, dtype: NumpyType) -> Value:
    return (x.real if x.dtype.kind == "c" and dtype.kind not in "cb" else x).astype(dtype)


# Gives a view a buffer of its own.
COPY = _elementwise("copy", lambda x: arrays.copy(np.asarray(x)))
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
