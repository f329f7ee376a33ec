"""The parts of ragged tensors that TensorFlow calls experimental."""

from thalweg.ragged._partition import RowPartition
from thalweg.ragged._shape import DynamicRaggedShape

__all__ = ["DynamicRaggedShape", "RowPartition"]
