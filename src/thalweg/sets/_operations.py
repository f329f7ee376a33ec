"""Each set is a row of a dense or sparse tensor. Results are sparse, with each row's members in order."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled, is_sparse, parts_of
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.sets import MEMBERS


def _as_sets(x: Any) -> Any:
    x = as_sparse(x) if is_sparse(x) else convert_to_tensor(x)
    if x.dtype not in MEMBERS:
        raise TypeError(f"A set can't hold {x.dtype.name}, only {', '.join(sorted(t.name for t in MEMBERS))}.")
    return x


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    a, b = _as_sets(a), _as_sets(b)
    if a.dtype is not b.dtype:
        raise TypeError(f"Both sets must have one dtype, not {a.dtype.name} and {b.dtype.name}. Use tf.cast.")
    if is_sparse(a) and not is_sparse(b):
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    kinds = "To".join("Sparse" if is_sparse(x) else "Dense" for x in (a, b))
    inputs = [part for x in (a, b) for part in (parts_of(x) if is_sparse(x) else [x])]
    op = getattr(raw, f"{kinds}SetOperation")
    return assembled(op(*inputs, set_operation=operation, validate_indices=validate_indices))


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members of either set. All axes but the last must be equal."""
    return _combine(a, b, "union", validate_indices)


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members of both sets. All axes but the last must be equal."""
    return _combine(a, b, "intersection", validate_indices)


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """The members of `a` that `b` lacks, or without `aminusb` the reverse. All axes but the last must be equal."""
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


def size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values in each row of a SparseTensor."""
    a = _as_sets(as_sparse(a, "a"))
    sizes = raw.SetSize(*parts_of(a), validate_indices=validate_indices)
    sizes.set_shape(a.shape[:-1])
    return sizes
