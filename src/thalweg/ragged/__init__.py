"""Tensors whose rows may differ in length."""

from thalweg._listing import listing
from thalweg.ragged import _operators
from thalweg.ragged._arrays import (
    ragged_range as range,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
    stack,
    stack_dynamic_partitions,
)
from thalweg.ragged._constant import constant
from thalweg.ragged._elementwise import map_flat_values
from thalweg.ragged._features import cross, cross_hashed
from thalweg.ragged._indexing import boolean_mask
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import RaggedTensor

__dir__ = listing(__name__, "RaggedTensor", "RaggedTensorSpec")  # these are public only at the top level


__all__ = [
    "RaggedTensor",
    "RaggedTensorSpec",
    "boolean_mask",
    "constant",
    "cross",
    "cross_hashed",
    "map_flat_values",
    "range",
    "row_splits_to_segment_ids",
    "segment_ids_to_row_splits",
    "stack",
    "stack_dynamic_partitions",
]
