"""`tf.linalg`, with TensorFlow 1's names."""

from typing import Any

from thalweg import linalg as _v2
from thalweg._engine.core.tensor import Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either

__getattr__, __dir__ = share(__name__, "thalweg.linalg")

transpose = _v2.matrix_transpose


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Like `tf.norm`. `keep_dims` is an older name for `keepdims`."""
    return _v2.norm(tensor, ord, axis, either(keepdims=keepdims, keep_dims=keep_dims), name)
