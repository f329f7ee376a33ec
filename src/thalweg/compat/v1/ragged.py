"""`tf.ragged`, with what Sessions need."""

from typing import Any

import numpy as np

from thalweg import ragged as _v2
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.context import entered, name_scope
from thalweg.compat import v1 as _v1
from thalweg.compat._sharing import share
from thalweg.ragged._value import RaggedTensorValue as RaggedTensorValue, value_of as _value_of

__getattr__, __dir__ = share(__name__, "thalweg.ragged")


def constant_value(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    row_splits_dtype: Any = "int64",
) -> Any:
    """Like `constant`, but gives a RaggedTensorValue or an array. The dtype defaults to NumPy's choice."""
    scalars = nest.flatten(pylist)
    if dtype is None and not (scalars and isinstance(scalars[0], str | bytes)):
        dtype = np.result_type(*{np.asarray(x).dtype for x in scalars} or [float])
    with entered(None):
        tensor = _v2.constant(pylist, dtype, ragged_rank, inner_shape, None, row_splits_dtype)
    return _value_of([x.numpy() for x in nest.flatten(tensor, expand_composites=True)])


def placeholder(dtype: Any, ragged_rank: int, value_shape: Any = None, name: str | None = None) -> Any:
    """A RaggedTensor to be fed. `value_shape` is the shape of each of its flat values."""
    if ragged_rank == 0:
        return _v1.placeholder(dtype, value_shape, name)
    with name_scope(name or "RaggedPlaceholder"):
        flat = _v1.placeholder(dtype, TensorShape([None]).concatenate(value_shape), "flat_values")
        nested = [_v1.placeholder(dtypes.int64, [None], f"row_splits_{i}") for i in range(ragged_rank)]
        return _v2.RaggedTensor.from_nested_row_splits(flat, nested, validate=False)
