"""Exchanging tensors with other array libraries through DLPack."""

from typing import Any

import numpy as np

from thalweg._engine.core.conversion import constant
from thalweg._engine.core.tensor import Tensor
from thalweg._listing import listing

__dir__ = listing(__name__)


class _Capsule:
    """Presents a bare capsule as the exporter that NumPy asks for."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


def to_dlpack(tf_tensor: Tensor) -> Any:
    """A DLPack capsule that holds a copy of the tensor."""
    return tf_tensor.__dlpack__()


def from_dlpack(dlcapsule: Any) -> Tensor:
    """A tensor copied from a DLPack capsule, or from an object that exports one."""
    return constant(np.from_dlpack(dlcapsule if hasattr(dlcapsule, "__dlpack__") else _Capsule(dlcapsule)))
