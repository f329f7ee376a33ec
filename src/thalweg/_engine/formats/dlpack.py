"""DLPack's capsules, of the kind that has no version."""

import ctypes
from typing import Any

HOST, CUDA = 1, 2
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Capsule:
    """Presents a bare capsule as the exporter that NumPy asks for."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


def place_of(capsule: Any) -> Any:
    """The kind and the number of the device, as two integers in the capsule's own memory."""
    return (ctypes.c_int32 * 2).from_address(_contents(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p))


def is_on_gpu(source: Any) -> bool:
    """Whether an exporter or a capsule has its memory on an NVIDIA GPU."""
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()[0] == CUDA
    try:
        return place_of(source)[0] == CUDA
    except ValueError:  # NumPy will say what is wrong with it
        return False
