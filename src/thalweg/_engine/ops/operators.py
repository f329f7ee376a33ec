"""Gives tensors and variables their Python operators. `tf.math` shares the functions behind them."""

import functools
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype, from_array, to_array
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.tensor import OPERATORS, Operand, Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops import arithmetic, bitwise, complex_numbers, matmul, slicing, variable_slices

Binary = Callable[..., Tensor]  # takes x, y and an optional name
_number = functools.lru_cache(256, typed=True)(to_array)  # not for zeros: it would take -0.0 for 0.0


def paired(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Both operands as tensors. A list, number or array takes the other's dtype; a lone tensor is never cast."""
    if type(y) in (float, int) and isinstance(x, Tensor):
        return x, from_array(*(_number if y else to_array)(y, x._dtype))
    if type(x) in (float, int) and isinstance(y, Tensor):
        return from_array(*(_number if x else to_array)(x, y._dtype)), y
    if not isinstance(x, Tensor):
        follows = isinstance(y, Operand) and not isinstance(x, Operand)
        x = convert_to_tensor(x, y._dtype if follows else first_dtype(x) or first_dtype(y))
    if not isinstance(y, Tensor):
        y = convert_to_tensor(y, None if isinstance(y, Operand) else x._dtype)
    return x, y


def as_fractions(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """The operands of a true division: integers become floats."""
    x, y = paired(x, y)
    if x._dtype is not y._dtype or not x._dtype.is_numeric:
        raise TypeError(f"Division needs numbers of one dtype, not {x._dtype.name} and {y._dtype.name}. Use tf.cast.")
    if x._dtype.is_integer:
        dtype = dtypes.float32 if x._dtype.size <= 2 else dtypes.float64
        return raw.Cast(x, DstT=dtype), raw.Cast(y, DstT=dtype)
    return x, y


def _quick(op: RawOp, convert: Callable[[Any, Any], Any] = paired, general: Binary | None = None) -> Binary:
    """Tries the op's shortcut on the operands as they come, and again once they are converted."""
    converted = op.shortcut(general)
    return op.shortcut(lambda x, y, name: converted(*convert(x, y), name))


def _add_or_join(x: Tensor, y: Tensor, name: str | None) -> Tensor:
    return (raw.Add if x._dtype is dtypes.string else raw.AddV2)(x, y, name=name)


add = _quick(arithmetic.add, general=_add_or_join)
subtract = _quick(arithmetic.subtract)
multiply = _quick(arithmetic.multiply)
divide = _quick(arithmetic.divide, as_fractions)
floor_divide = _quick(arithmetic.floor_divide)
floor_mod = _quick(arithmetic.floor_mod)
power = _quick(arithmetic.power)


def logical_xor(x: Any, y: Any, name: str | None = None) -> Tensor:
    """True where exactly one operand is. TensorFlow has no raw op for it."""
    return raw.LogicalAnd(raw.LogicalOr(x, y), raw.LogicalNot(raw.LogicalAnd(x, y)), name=name)


def _logical_or_bitwise(on_booleans: Binary, on_integers: Binary) -> Binary:
    def operator(x: Any, y: Any) -> Tensor:
        x, y = paired(x, y)
        return (on_booleans if x._dtype is dtypes.bool else on_integers)(x, y)

    return operator


_REFLECTING: dict[str, Binary] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "truediv": divide,
    "floordiv": floor_divide,
    "mod": floor_mod,
    "pow": lambda x, y: power(x, y),  # so that the third argument of `pow` is refused, not taken for a name
    "matmul": lambda x, y: matmul.multiply(*paired(x, y)),
    "and": _logical_or_bitwise(bitwise.logical_and, bitwise.bitwise_and),
    "or": _logical_or_bitwise(bitwise.logical_or, bitwise.bitwise_or),
    "xor": _logical_or_bitwise(logical_xor, bitwise.bitwise_xor),
}
METHODS: dict[str, Callable[..., Any]] = {
    **_REFLECTING,
    **{f"r{name}": (lambda y, x, f=f: f(x, y)) for name, f in _REFLECTING.items()},
    "neg": lambda x: raw.Neg(x),
    "abs": lambda x: complex_numbers.magnitude(convert_to_tensor(x)),
    "invert": lambda x: (raw.LogicalNot if x._dtype is dtypes.bool else raw.Invert)(x),
    "eq": lambda x, y: y is not None and raw.Equal(*paired(x, y), incompatible_shape_error=False),
    "ne": lambda x, y: y is None or raw.NotEqual(*paired(x, y), incompatible_shape_error=False),
    "lt": lambda x, y: raw.Less(*paired(x, y)),
    "le": lambda x, y: raw.LessEqual(*paired(x, y)),
    "gt": lambda x, y: raw.Greater(*paired(x, y)),
    "ge": lambda x, y: raw.GreaterEqual(*paired(x, y)),
    "getitem": slicing.getitem,
}

for _name in OPERATORS:
    setattr(Operand, _name, METHODS[_name.strip("_")])
Variable.__getitem__ = variable_slices.getitem
