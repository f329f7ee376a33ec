"""Array functions whose arguments have other names, places or meanings in TensorFlow 1."""

from collections.abc import Callable
from typing import Any

import thalweg as v2
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import from_array
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.operators import paired
from thalweg.compat.v1._arguments import either
from thalweg.compat.v1.initializers import filled


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const", verify_shape: bool = False) -> Any:
    """Like `tf.constant`, but if the value has too few elements for the shape, its last one fills the rest."""
    if shape is None or isinstance(value, Tensor):
        return v2.constant(value, dtype, shape, name)
    return from_array(*filled(value, dtype and dtypes.as_dtype(dtype), shape, verify_shape), name)


def convert_to_tensor(
    value: Any, dtype: Any = None, name: str | None = None, preferred_dtype: Any = None, dtype_hint: Any = None
) -> Tensor:
    """`tf.convert_to_tensor`."""
    return v2.convert_to_tensor(value, dtype, either(dtype_hint=dtype_hint, preferred_dtype=preferred_dtype), name)


def shape(input: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """`tf.shape`."""
    return v2.shape(input, out_type, name)


def size(input: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """`tf.size`."""
    return v2.size(input, out_type, name)


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    """`tf.squeeze`."""
    return v2.squeeze(input, either(axis=axis, squeeze_dims=squeeze_dims), name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """`tf.expand_dims`."""
    if (axis := either(axis=axis, dim=dim)) is None:
        raise ValueError("expand_dims needs an axis.")
    return v2.expand_dims(input, axis, name)


def transpose(a: Any, perm: Any = None, name: str = "transpose", conjugate: bool = False) -> Tensor:
    """`tf.transpose`."""
    return v2.transpose(a, perm, conjugate, name)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    """`tf.pad`."""
    return v2.pad(tensor, paddings, mode, constant_values, name)


def zeros_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    """`tf.zeros_like`."""
    return v2.zeros_like(tensor, dtype, name)


def ones_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    """`tf.ones_like`."""
    return v2.ones_like(tensor, dtype, name)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """`tf.gather`."""
    return v2.gather(params, indices, validate_indices, axis, batch_dims, name)


def gather_nd(params: Any, indices: Any, name: str | None = None, batch_dims: int = 0) -> Tensor:
    """`tf.gather_nd`."""
    return v2.gather_nd(params, indices, batch_dims=batch_dims, name=name)


def boolean_mask(tensor: Any, mask: Any, name: str = "boolean_mask", axis: Any = None) -> Tensor:
    """`tf.boolean_mask`."""
    return v2.boolean_mask(tensor, mask, axis, name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Like `tf.where`, but `x` and `y` have one shape, and a condition that is a vector chooses whole rows."""
    if x is None or y is None:
        return v2.where(condition, x, y, name)
    return raw.Select(condition, x, y, name=name)


def _casting(dtype: dtypes.DType, default_name: str) -> Callable[..., Tensor]:
    def cast(x: Any, name: str = default_name) -> Tensor:
        return v2.cast(x, dtype, name)

    cast.__doc__ = f"`tf.cast` to {dtype.name}."
    return cast


to_float = _casting(dtypes.float32, "ToFloat")
to_double = _casting(dtypes.float64, "ToDouble")
to_int32 = _casting(dtypes.int32, "ToInt32")
to_int64 = _casting(dtypes.int64, "ToInt64")
to_bfloat16 = _casting(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _casting(dtypes.complex64, "ToComplex64")
to_complex128 = _casting(dtypes.complex128, "ToComplex128")


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divides as Python 2 did: the quotient of integers is rounded down."""
    x, y = paired(x, y)
    return (v2.math.floordiv if x.dtype.is_integer else v2.realdiv)(x, y, name)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """As `tf.reverse_sequence`."""
    axes = either(seq_axis=seq_axis, seq_dim=seq_dim), either(batch_axis=batch_axis, batch_dim=batch_dim)
    return v2.reverse_sequence(input, seq_lengths, *axes, name)


def space_to_batch(
    input: Any, paddings: Any, block_size: int | None = None, name: str | None = None, block_shape: int | None = None
) -> Tensor:
    """`tf.space_to_batch` for images and square blocks."""
    return raw.SpaceToBatch(
        input, paddings, block_size=either(block_size=block_size, block_shape=block_shape), name=name
    )


def batch_to_space(
    input: Any, crops: Any, block_size: int | None = None, name: str | None = None, block_shape: int | None = None
) -> Tensor:
    """`tf.batch_to_space` for images and square blocks."""
    return raw.BatchToSpace(input, crops, block_size=either(block_size=block_size, block_shape=block_shape), name=name)


def space_to_depth(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """`tf.nn.space_to_depth`."""
    return v2.nn.space_to_depth(input, block_size, data_format, name)


def depth_to_space(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """`tf.nn.depth_to_space`."""
    return v2.nn.depth_to_space(input, block_size, data_format, name)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """`tf.gather`, with all axes of the indices but the last as batch axes."""
    if (rank := (indices := v2.convert_to_tensor(indices)).shape.rank) is None:
        raise ValueError("batch_gather needs indices of a known rank.")
    return v2.gather(params, indices, batch_dims=rank - 1, name=name)


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> Any:
    """`out`, the elements of `x` that aren't in `y`, and `idx`, their places in `x`."""
    return raw.ListDiff(x, y, out_idx=index_dtype, name=name)


def arg_max(input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """`tf.argmax`."""
    return v2.argmax(input, dimension, output_type, name)


def arg_min(input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """`tf.argmin`."""
    return v2.argmin(input, dimension, output_type, name)


def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """`tf.numpy_function`."""
    return v2.numpy_function(func, inp, Tout, stateful, name)
