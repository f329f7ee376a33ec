"""How the package was built. It has no C++ library, so there are no headers or flags to compile against."""

from thalweg._engine.core.placement import has_cuda
from thalweg._listing import listing

__dir__ = listing(__name__)


def get_build_info() -> dict[str, bool]:
    """Which accelerators' libraries it uses."""
    return {"is_cuda_build": has_cuda(), "is_rocm_build": False, "is_tensorrt_build": False}
