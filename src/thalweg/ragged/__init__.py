"""Tensors whose rows may differ in length."""

from thalweg.ragged._constant import constant
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import RaggedTensor

__all__ = ["RaggedTensor", "RaggedTensorSpec", "constant"]
