"""Functions on a tensor's value as a whole: its dtype, its identity, and what is known of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices, map_values
from thalweg._engine.core.tensor import EagerTensor, Operand, SymbolicTensor, Tensor, static_value


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Converts to another dtype. Floats become integers by truncation, and complex numbers keep their real part."""
    dtype = dtypes.as_dtype(dtype)
    if isinstance(x, IndexedSlices):
        return map_values(x, lambda values: cast(values, dtype, name))
    # Python floats go straight to the target: by way of float32 they would lose digits.
    x = convert_to_tensor(x, dtype_hint=dtype if dtype in dtypes.INEXACT else None)
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype, name=name)


def lone_element(x: Any) -> Any:
    """The element of an eager vector or a list that has just one, which a few of TensorFlow's ops take for a scalar."""
    if isinstance(x, EagerTensor):
        return x[0] if x.shape == (1,) else x
    return x[0] if type(x) in (list, tuple) and len(x) == 1 else x


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """Reads the same bytes as another dtype. A narrower one adds a last axis, and a wider one uses it up."""
    return raw.Bitcast(input, type=type, name=name)


def identity(input: Any, name: str | None = None) -> Tensor:
    """A new tensor with the same value. For a variable, its current value."""
    return map_values(input, lambda values: raw.Identity(values, name=name))


def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    """`identity` of each tensor in a list, as one op."""
    return raw.IdentityN(input, name=name)


def guarantee_const(input: Any, name: str | None = None) -> Tensor:
    """The same value, marked as one that won't change."""
    return raw.GuaranteeConst(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The same value, which gradients treat as a constant."""
    return raw.StopGradient(input, name=name)


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor or a variable, or says with `is_tensor_like` that it stands for one."""
    return isinstance(x, Operand) or bool(getattr(x, "is_tensor_like", False))


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether it is a tensor of a graph, which has no value yet."""
    return isinstance(tensor, SymbolicTensor)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's NumPy value, or None if only running the graph would tell. What is not a tensor is returned as it is.

    With `partial`, an integer tensor of which some elements are known gives an object array with None for the others.
    """
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    if (value := static_value(tensor)) is not None:
        return value.copy()[()]
    if partial and isinstance(tensor, SymbolicTensor) and tensor._known is not None:
        return np.frompyfunc(lambda size: None if size is UNKNOWN else size, 1, 1)(tensor._known)
    return None


def Assert(condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None) -> Any:
    """Raises InvalidArgumentError unless the condition holds, showing `summarize` elements of each item of `data`."""
    return raw.Assert(raw.Reshape(condition, []), list(data), summarize=summarize, name=name)
