"""Elementwise arithmetic on operands that broadcast together and have one dtype."""

from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import map_values
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import operators


def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x + y`. Strings are joined."""
    return operators.add(x, y, name)


def subtract(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x - y`."""
    return operators.subtract(x, y, name)


def multiply(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x * y`."""
    return operators.multiply(x, y, name)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`. Integers of up to 16 bits give float32, and wider ones float64."""
    return operators.divide(x, y, name)


def floordiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x // y`: the quotient, rounded down."""
    return operators.floor_divide(x, y, name)


def floormod(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x % y`: the remainder, with the sign of `y`."""
    return operators.floor_mod(x, y, name)


def pow(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x ** y`. An integer exponent must not be negative."""
    return operators.power(x, y, name)


truediv, mod = divide, floormod


def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, but 0 wherever `y` is 0."""
    return raw.DivNoNan(*operators.as_fractions(x, y), name=name)


def realdiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, for floats and complex numbers only."""
    return raw.RealDiv(x, y, name=name)


def multiply_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x * y`, but 0 wherever `y` is 0, even if `x` is NaN or infinite."""
    return raw.MulNoNan(x, y, name=name)


def xlogy(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x * log(y)`, but 0 wherever `x` is 0."""
    return raw.Xlogy(x, y, name=name)


def maximum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The larger of each pair, or NaN if either is. In a tie, `x` gets the gradient."""
    return raw.Maximum(x, y, name=name)


def minimum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The smaller of each pair, or NaN if either is. In a tie, `x` gets the gradient."""
    return raw.Minimum(x, y, name=name)


def squared_difference(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`(x - y) ** 2`."""
    return raw.SquaredDifference(x, y, name=name)


def add_n(inputs: Iterable[Any], name: str | None = None) -> Tensor:
    """The sum of tensors that all have the same shape."""
    terms = list(inputs) if isinstance(inputs, Iterable) else []
    if not terms:
        raise ValueError("add_n needs a list of one or more tensors.")
    return raw.AddN(terms, name=name)


def truncatediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The quotient, rounded towards zero."""
    return raw.TruncateDiv(x, y, name=name)


def truncatemod(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The remainder, with the sign of `x`."""
    return raw.TruncateMod(x, y, name=name)


def xlog1py(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x * log1p(y)`, but 0 wherever `x` is 0."""
    return raw.Xlog1py(x, y, name=name)


def xdivy(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, but 0 wherever `x` is 0."""
    return raw.Xdivy(x, y, name=name)


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), between -pi and pi."""
    return raw.Atan2(y, x, name=name)


def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The float next to `x1`, in the direction of `x2`."""
    return raw.NextAfter(x1, x2, name=name)


def accumulate_n(inputs: Iterable[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Tensor:
    """Like `add_n`, and checks the shape and dtype if they are given."""
    total = add_n(inputs, name)
    if tensor_dtype is not None and total.dtype is not as_dtype(tensor_dtype):
        raise TypeError(f"The inputs have dtype {total.dtype.name}, but tensor_dtype is {tensor_dtype!r}.")
    total.set_shape(shape)
    return total


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """`scalar * x`. IndexedSlices stay sparse."""
    x = map_values(x, convert_to_tensor)
    scalar = convert_to_tensor(scalar, x.dtype)
    if scalar.shape.rank:
        raise ValueError(f"scalar_mul needs a scalar, but got a tensor of shape {scalar.shape}.")
    return map_values(x, lambda values: operators.multiply(scalar, values, name))


def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Tensor:
    """The polynomial at `x`, by Horner's rule. `coeffs` lists tensors, with that of the highest power first."""
    if not isinstance(coeffs, list | tuple):
        raise ValueError(f"coeffs must be a list, not {type(coeffs).__name__}.")
    x = convert_to_tensor(x)
    if not coeffs:
        return raw.ZerosLike(x, name=name)
    total = convert_to_tensor(coeffs[0], dtype_hint=x.dtype)
    for coefficient in coeffs[1:]:
        total = operators.add(total * x, coefficient, name)
    return total
