"""`tf.strings`, with TensorFlow 1's names and order of arguments, and its sparse results."""

from typing import Any

import thalweg as tf
from thalweg import strings as _v2
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either

__getattr__, __dir__ = share(__name__, "thalweg.strings")


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Each string's length, in the unit BYTE or UTF8_CHAR."""
    return _v2.length(input, unit, name)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Up to `len` units of each string from `pos` on."""
    return _v2.substr(input, pos, len, unit, name)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Joins along the axes, or along all."""
    axis = either(axis=axis, reduction_indices=reduction_indices)
    return _v2.reduce_join(inputs, axis, either(False, keepdims=keepdims, keep_dims=keep_dims), separator, name)


def to_number(string_tensor: Any = None, out_type: Any = tf.float32, name: str | None = None, input: Any = None) -> Any:
    """The number that each string spells."""
    return _v2.to_number(either(string_tensor=string_tensor, input=input), out_type, name)


def to_hash_bucket(
    string_tensor: Any = None, num_buckets: Any = None, name: str | None = None, input: Any = None
) -> Tensor:
    """Each string's bucket, by MurmurHash64A."""
    return _v2.to_hash_bucket(either(string_tensor=string_tensor, input=input), num_buckets, name)


def _wants_sparse(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', not {result_type!r}.")
    return result_type == "SparseTensor"


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """The pieces between the separators. A scalar counts as a vector of one string."""
    input = either(input=input, source=source)
    if not isinstance(input, tf.RaggedTensor) and (input := tf.convert_to_tensor(input, tf.string)).shape.rank == 0:
        input = input[None]
    if _wants_sparse(result_type) and isinstance(input, Tensor) and input.shape.rank in (1, None):
        return tf.SparseTensor(*raw.StringSplitV2(input, "" if sep is None else sep, maxsplit=maxsplit, name=name))
    pieces = _v2.split(input, sep, maxsplit, name)
    return pieces.to_sparse() if _wants_sparse(result_type) else pieces
