"""How the package was built. It has no C++ library, so there are no headers or flags to compile against."""


def get_build_info() -> dict[str, bool]:
    """Which accelerators' libraries it uses."""
    return {"is_cuda_build": False, "is_rocm_build": False, "is_tensorrt_build": False}
