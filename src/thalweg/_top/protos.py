"""Arrays to and from TensorProtos."""

import math
from typing import Any

import numpy as np

from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.core.conversion import to_array
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import decode_tensor, encode_tensor


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> Any:
    """A TensorProto for an array, scalar or nested list. If `shape` holds more values, the last one is repeated.

    With `verify_shape` the values must have that shape. With `allow_broadcast` there must be one, or just enough.
    """
    if verify_shape and allow_broadcast:
        raise ValueError("verify_shape and allow_broadcast can't both be set.")
    if isinstance(values, schemas.message("TensorProto")):
        return values
    if values is None:
        raise ValueError("None can't be made into a TensorProto.")
    array, dtype = to_array(values, None if dtype is None else as_dtype(dtype))
    sizes = array.shape if shape is None else tuple(map(int, shape))
    if (verify_shape and sizes != array.shape) or (allow_broadcast and array.size not in (1, math.prod(sizes))):
        raise TypeError(f"Values of shape {array.shape} don't fit the shape {sizes}.")
    if array.size > math.prod(sizes) and not allow_broadcast:
        raise ValueError(f"There are {array.size} values, which is too many for the shape {sizes}.")
    return encode_tensor(array, sizes, dtype)


def make_ndarray(tensor: Any) -> np.ndarray:
    """A new array with the value of a TensorProto."""
    return decode_tensor(tensor)
