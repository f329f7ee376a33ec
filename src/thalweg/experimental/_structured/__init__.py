"""StructuredTensor: a tensor of records."""

from thalweg.experimental._structured import _functions
from thalweg.experimental._structured._tensor import StructuredTensor

__all__ = ["StructuredTensor"]
