"""The parts of ragged tensors that TensorFlow calls experimental."""

from thalweg.ragged._partition import RowPartition

__all__ = ["RowPartition"]
