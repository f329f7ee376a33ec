"""Dense and sparse tensors to and from strings."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.sparse_tensor import SparseTensor, assembled, parts_of
from thalweg._engine.core.tensor import Tensor


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A string scalar that holds the tensor as a TensorProto."""
    return raw.SerializeTensor(tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The inverse of `serialize_tensor`. `out_type` must be the dtype that was stored."""
    return raw.ParseTensor(serialized, out_type=out_type, name=name)


def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """Three strings or variants, which hold the indices, the values and the dense shape."""
    return raw.SerializeSparse(*parts_of(sp_input), out_type=out_type, name=name)


def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """A matrix with what `serialize_sparse` gives for each row of the first axis."""
    return raw.SerializeManySparse(*parts_of(sp_input), out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Stacks serialised sparse tensors, each axis taking its largest size. `rank` is the result's, if it is known."""
    indices, values, shape = raw.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return assembled([indices, values, shape])
