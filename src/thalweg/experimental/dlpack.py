"""Exchanging tensors with other array libraries through DLPack."""

import importlib
from typing import Any

import numpy as np

from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.gpu import NoGpu
from thalweg._engine.core import placement
from thalweg._engine.core.conversion import constant
from thalweg._engine.core.tensor import GpuTensor, Tensor
from thalweg._engine.formats.dlpack import Capsule, is_on_gpu
from thalweg._listing import listing

__dir__ = listing(__name__)


def to_dlpack(tf_tensor: Tensor) -> Any:
    """A DLPack capsule that holds a copy of the tensor."""
    return tf_tensor.__dlpack__()


def from_dlpack(dlcapsule: Any) -> Tensor:
    """A tensor copied from a DLPack capsule, or from an object that exports one."""
    exporter = dlcapsule if hasattr(dlcapsule, "__dlpack__") else Capsule(dlcapsule)
    if not is_on_gpu(dlcapsule):
        return constant(np.from_dlpack(exporter))
    if isinstance(problem := placement.probe(), NoGpu):
        raise ValueError(f"This array is on a GPU, which can't be used. {problem}")
    value = importlib.import_module("thalweg._engine.targets.cuda.dlpack").imported(exporter.__dlpack__())
    return GpuTensor(value, as_dtype(value.dtype))
