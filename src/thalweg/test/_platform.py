"""What a test can rely on here."""

import platform
from typing import Any

from thalweg import config, sysconfig

_MACHINES = {"x86": ("x86", "amd64", "i686"), "aarch64": ("aarch64", "arm64")}  # those that we generate code for


def is_built_with_cuda() -> bool:
    """Whether ops can run on NVIDIA's GPUs."""
    return sysconfig.get_build_info()["is_cuda_build"]


def is_built_with_rocm() -> bool:
    """Whether ops can run on AMD's GPUs."""
    return sysconfig.get_build_info()["is_rocm_build"]


def is_built_with_gpu_support() -> bool:
    """Whether ops can run on GPUs of any make."""
    return is_built_with_cuda() or is_built_with_rocm()


def is_built_with_xla() -> bool:
    """False: `jit_compile=True` works, but uses Thalweg's own compiler."""
    return False


def is_cpu_target_available(target: str) -> bool:
    """Whether code is generated for this architecture, such as "x86" or "aarch64". It only is for the host's."""
    return platform.machine().lower().startswith(_MACHINES.get(target, ()))


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether there is a GPU to run ops on."""
    return bool(config.get_visible_devices("GPU"))


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string."""
    return config.list_logical_devices("GPU")[0].name if is_gpu_available() else ""
